"""Turn a person's choice of microphone into settings that will find it again after a reboot."""

import re
from contextlib import suppress

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.ear.devices import SoundDevice, choose
from edge_daemon.errors import UsageError
from edge_daemon.protocol.failures import NoMicrophone


def pick(devices: list[SoundDevice], wanted: str) -> SoundDevice | None:
    """By its number from 1 or part of its name. With neither, the only USB one."""
    numbered = {str(number): device for number, device in enumerate(devices, 1)}
    if wanted in numbered:
        return numbered[wanted]
    if not wanted:
        usb = [device for device in devices if device.usb_port]
        if len(usb) > 1:
            raise UsageError("There are several USB microphones. Pass --microphone NUMBER.")
        return usb[0] if usb else None
    if not any(wanted.casefold() in device.name.casefold() for device in devices):
        return None
    try:
        return choose(devices, MicrophoneSettings(wanted))
    except NoMicrophone as error:
        raise UsageError(f"{error} Or give its number.") from None


def lasting_name(device: SoundDevice, devices: list[SoundDevice]) -> MicrophoneSettings:
    """Card numbers change between boots, so they are named only if nothing else tells it apart."""
    name = re.sub(r" ?\(hw:\d+,\d+\)$", "", device.name)
    for part in (None, name) if device.usb_port else (name,):
        with suppress(NoMicrophone):
            if choose(devices, settings := MicrophoneSettings(part, device.usb_port)) == device:
                return settings
    return MicrophoneSettings(device.name, device.usb_port)
