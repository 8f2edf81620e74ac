"""Which microphone a room has, and which of its channels carry the room."""

from dataclasses import dataclass
from typing import Annotated

from edge_daemon.config.reader import Between, InvalidSetting
from edge_daemon.errors import UsageError
from edge_daemon.limits import MAX_CHANNELS


@dataclass(frozen=True)
class MicrophoneSettings:
    device: str | None = None
    usb_port: str | None = None
    channels: Annotated[tuple[int, ...] | None, Between(1, MAX_CHANNELS)] = None

    def __post_init__(self) -> None:
        if self.channels and len(set(self.channels)) < len(self.channels):
            raise InvalidSetting("channels", "names a channel twice")

    @property
    def channels_to_open(self) -> int | None:
        """How many to ask of a device that would supply any number."""
        return max(self.channels) if self.channels else None

    def candidates(self, available: int) -> list[int]:
        """The channels that may carry the room, from 0, on an input that has so many."""
        wanted = self.channels or range(1, available + 1)
        if max(wanted) > available:
            raise UsageError(
                f"The config needs channel {max(wanted)}, but the input has only {available}. "
                "Correct microphone.channels."
            )
        return [channel - 1 for channel in wanted]
