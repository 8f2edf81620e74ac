"""What the microphone and a file have in common, and the ways either can fail to hear."""

from dataclasses import dataclass
from typing import Protocol

from edge_daemon.array_types import Floats

MIN_RATE = 8_000
MAX_RATE = 384_000


@dataclass(frozen=True)
class Format:
    rate: int
    channels: int


class Source(Protocol):
    format: Format

    def begin_window(self) -> Format: ...

    def read(self, into: Floats) -> int:
        """Fill (sample, channel) and return how many samples came; fewer only at a file's end."""

    def end_window(self) -> None:
        """Called after every `begin_window`, even one that failed."""

    def release(self) -> None:
        """Let go of a device that is kept open between windows."""


class Deaf(Exception):
    reason: str


class NoMicrophone(Deaf):
    reason = "no_microphone"


class NoSignal(Deaf):
    reason = "no_signal"

    def __str__(self) -> str:
        return (
            "The input is digital silence, or only ticks, hum, stuck bits or broken samples. "
            "Check that the microphone is not muted or broken."
        )


class Overflow(Exception):
    """Samples were lost, so this window can't be trusted."""


class EndOfInput(Exception):
    """Less than the shortest window is left."""
