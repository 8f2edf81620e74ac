"""Which microphone a room has, and which of its channels carry the room."""

from dataclasses import dataclass
from typing import Annotated

from edge_daemon.config.reader import Between
from edge_daemon.limits import MAX_CHANNELS


@dataclass(frozen=True)
class MicrophoneSettings:
    device: str | None = None
    usb_port: str | None = None
    channels: Annotated[tuple[int, ...] | None, Between(1, MAX_CHANNELS)] = None
