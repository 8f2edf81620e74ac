"""What the microphone and a file have in common."""

from dataclasses import dataclass

from edge_daemon.array_types import Floats

MIN_RATE = 8_000
MAX_RATE = 384_000


@dataclass(frozen=True)
class Format:
    rate: int
    channels: int


class AudioSource:
    format: Format

    def begin_window(self) -> Format:
        return self.format

    def read(self, into: Floats) -> int:
        """Fill (sample, channel) and return how many samples came; fewer only at a file's end."""
        raise NotImplementedError

    def end_window(self) -> None:
        """Called after every `begin_window`, even one that failed."""

    def release(self) -> None:
        """Let go of a device that is kept open between windows."""
