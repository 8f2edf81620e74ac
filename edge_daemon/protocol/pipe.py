"""All that passes between a sensor and an ear."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.ear.source import Source
from edge_daemon.host.stopwatch import EAR_STAGES
from edge_daemon.protocol.count import PACKED_BYTES, Count

# The sensor's only request: hear one window. Closing the pipe ends the ear.
LISTEN = b"\0"
# A microphone that sends nothing for this long is lost.
STALL_S = 3.0
# A sound server keeps what a process that stood still this long missed, and passes it off as new.
PAUSE_S = 1.5
MAX_GREETING_BYTES = 65_536
SOURCE_FILES = sorted(Path(__file__).parents[1].glob("ear/*.py"))
_RECORD = struct.Struct(f"<BHI{len(EAR_STAGES)}H{PACKED_BYTES}s")
_TICKS_PER_S = 100_000
RECORD_BYTES = _RECORD.size


@dataclass(frozen=True)
class Assignment:
    """All that an ear is told."""

    microphone: MicrophoneSettings
    sampling: Sampling
    model: Path | None = None
    # In place of the microphone: makes a source that starts at the window with this number.
    recording: Callable[[int], Source] | None = None
    first_window: int = 0


@dataclass(frozen=True)
class Greeting:
    """An ear's only text, sent before it hears anything, on a socket that it then closes."""

    device: str = ""
    rate: int = 0
    channels: int = 0
    sound_server: str = ""  # the path of its socket
    card: str = ""  # the path of its stream
    problem: str = ""
    status: int = 0  # to exit with, if trying again would not mend the problem


class Outcome(IntEnum):
    """A comment says what the record's `detail` is."""

    COUNTED = 0
    NO_SIGNAL = 1
    OVERFLOW = 2
    MICROPHONE_FAILED = 3  # PortAudio's error number
    MICROPHONE_STALLED = 4
    RECORDING_ENDED = 5
    RECORDING_DAMAGED = 6
    SWAPPABLE = 7
    UNSEALED = 8
    BUG = 9  # 1000 times a place in SOURCE_FILES, plus a line


class Fault(Exception):
    """An ear's failures have numbers, since a message could quote samples."""

    def __init__(self, outcome: Outcome, detail: int = 0) -> None:
        self.outcome, self.detail = outcome, detail


@dataclass(frozen=True)
class Record:
    """An ear's only output once it listens: one for each window."""

    outcome: Outcome
    detail: int = 0
    played_s: float = 0  # of a recording
    stage_cpu_s: tuple[float, ...] = (0,) * len(EAR_STAGES)
    count: Count | None = None

    def pack(self) -> bytes:
        ticks = (min(round(spent * _TICKS_PER_S), 65_535) for spent in self.stage_cpu_s)
        count = self.count.pack() if self.count else b""
        return _RECORD.pack(self.outcome, self.detail, round(100 * self.played_s), *ticks, count)

    @classmethod
    def unpack(cls, packed: bytes) -> "Record":
        """Raises ValueError for anything that `pack` could not have made."""
        if len(packed) != RECORD_BYTES:
            raise ValueError("not one record")
        outcome, detail, played, *ticks, count = _RECORD.unpack(packed)
        if outcome != Outcome.COUNTED and any(count):
            raise ValueError("a count with a failure")
        spent = tuple(tick / _TICKS_PER_S for tick in ticks)
        heard = None if outcome else Count.unpack(count)
        return cls(Outcome(outcome), detail, played / 100, spent, heard)
