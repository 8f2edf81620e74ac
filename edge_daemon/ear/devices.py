"""Find the microphone that the config names, among the machine's sound devices."""

import re
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.protocol.failures import NoMicrophone

SOUND_CARDS = Path("/sys/class/sound")
ASOUND = Path("/proc/asound")


@dataclass(frozen=True)
class SoundDevice:
    index: int | None  # PortAudio's; it has none for a card that is busy
    name: str
    channels: int
    usb_port: str | None
    is_default: bool

    def __str__(self) -> str:
        return f"'{self.name}'" + (f" (usb_port {self.usb_port})" if self.usb_port else "")


def card_address(name: str) -> tuple[int, int] | None:
    """(2, 0) for 'USB PnP Sound Device: Audio (hw:2,0)'; None for a plugin or a sound server."""
    address = re.search(r"\(hw:(\d+),(\d+)\)", name)
    return (int(address[1]), int(address[2])) if address else None


def usb_port_of(name: str) -> str | None:
    if not (address := card_address(name)):
        return None
    interface = (SOUND_CARDS / f"card{address[0]}" / "device").resolve().name
    port = re.fullmatch(r"(\d+-[\d.]+):\d+\.\d+", interface)
    return port[1] if port else None


def busy_cards(free: list[SoundDevice]) -> list[SoundDevice]:
    """PortAudio leaves out a card in use, so another room's could pass for the only match."""
    try:
        cards, pcms = ((ASOUND / file).read_text(errors="replace") for file in ("cards", "pcm"))
    except OSError:
        return []
    titles = dict(re.findall(r"(?m)^ *(\d+) \[.*\]: .*? - (.*)$", cards))
    listed = {card_address(device.name) for device in free}
    busy = []
    for card, number, pcm in re.findall(r"(?m)^0?(\d+)-0?(\d+): .*? : (.*?) :.* capture \d", pcms):
        title = titles.get(card, "")
        # As PortAudio would name it: without the words that repeat the card's.
        own = " ".join(dropwhile(title.split().__contains__, pcm.split())) or "-"
        if card_address(name := f"{title}: {own} (hw:{card},{number})") not in listed:
            busy.append(SoundDevice(None, name, 0, usb_port_of(name), False))
    return busy


def choose(devices: list[SoundDevice], settings: MicrophoneSettings) -> SoundDevice:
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
        # While the real default is busy, PortAudio offers the first card that is free.
        if not any(device.name in ("default", "pulse", "pipewire") for device in matches):
            matches = [device for device in devices if device.index is None][:1] or matches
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
