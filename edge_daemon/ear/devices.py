"""Find the microphone that the config names among those PortAudio sees now."""

import ctypes
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.ear.source import MIN_RATE, Format, NoMicrophone
from edge_daemon.errors import UsageError

SOUND_CARDS = Path("/sys/class/sound")
# Sound servers claim 32 channels or more, and would copy the real ones to fill them.
_MAX_REAL_CHANNELS = 18


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    format: Format
    usb_port: str | None
    is_default: bool

    def __str__(self) -> str:
        return f"'{self.name}'" + (f" (usb_port {self.usb_port})" if self.usb_port else "")


@cache
def portaudio() -> Any:
    try:
        import sounddevice
    except OSError:
        raise UsageError(
            "PortAudio is not installed, so no microphone can be opened. "
            "Install it: sudo apt install libportaudio2"
        ) from None
    except Exception as error:  # sounddevice's own error class is lost with the failed import
        raise NoMicrophone(f"PortAudio can't start: {error}. Check the sound system.") from None
    return sounddevice


def input_devices(rescan: bool = False) -> list[Device]:
    sounddevice = portaudio()
    try:
        if rescan:  # PortAudio's list is frozen until it starts again
            if sounddevice._initialized:
                sounddevice._terminate()
            sounddevice._initialize()
        found, default = sounddevice.query_devices(), sounddevice.default.device[0]
    except sounddevice.PortAudioError as error:
        raise NoMicrophone(f"PortAudio can't start: {error}. Check the sound system.") from None
    _unload_probed_plugins()
    return [
        Device(
            info["index"],
            info["name"],
            Format(
                max(int(info["default_samplerate"]), MIN_RATE),
                channels if channels <= _MAX_REAL_CHANNELS else 2,
            ),
            usb_port_of(info["name"]),
            info["index"] == default,
        )
        for info in found
        if (channels := info["max_input_channels"])
    ]


def _unload_probed_plugins() -> None:
    """PortAudio's scan loads every ALSA plugin, FFmpeg among them: over 10 MB of memory."""
    with suppress(OSError):
        ctypes.CDLL("libasound.so.2").snd_config_update_free_global()


def usb_port_of(name: str) -> str | None:
    """`1-1.2` for the ALSA card in 'USB PnP Sound Device: Audio (hw:2,0)'."""
    if not (card := re.search(r"\(hw:(\d+),\d+\)", name)):
        return None
    interface = (SOUND_CARDS / f"card{card[1]}" / "device").resolve().name
    port = re.fullmatch(r"(\d+-[\d.]+):\d+\.\d+", interface)
    return port[1] if port else None


def choose(devices: list[Device], settings: MicrophoneSettings) -> Device:
    matches = devices
    wanted = []
    if settings.usb_port:
        wanted.append(f"usb_port {settings.usb_port}")
        matches = [device for device in matches if device.usb_port == settings.usb_port]
    if settings.device:
        wanted.append(f"'{settings.device}'")
        part = settings.device.casefold()
        exact = [device for device in matches if device.name.casefold() == part]
        matches = exact or [device for device in matches if part in device.name.casefold()]
    if not wanted:
        wanted.append("the system's default")
        matches = [device for device in devices if device.is_default]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise NoMicrophone(
            f"Several microphones match {' and '.join(wanted)}: {', '.join(map(str, matches))}. "
            "Set microphone.usb_port, or more of the name."
        )
    raise NoMicrophone(
        f"No microphone matches {' and '.join(wanted)}. "
        f"Found: {', '.join(map(str, devices)) or 'none'}. "
        "Plug it in, or correct microphone.device."
    )
