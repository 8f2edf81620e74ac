"""All that passes between a sensor and an ear."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.host.stopwatch import EAR_STAGES
from edge_daemon.protocol import failures
from edge_daemon.protocol.count import PACKED_BYTES, Count

# The sensor's requests: hear one window, or end at once. Closing the pipe also ends the ear.
LISTEN, STOP = b"\0", b"\1"
# A sound server keeps what a process missed while it stood still this long, and sends it as new.
PAUSE_S = 1.5
MAX_GREETING_BYTES = 65_536
# A record begins with 0 for a count, or with its failure's place in this list, from 1.
RECORDED_FAILURES = (
    failures.NoSignal,
    failures.Overflow,
    failures.MicrophoneFailed,
    failures.MicrophoneStalled,
    failures.EndOfInput,
    failures.DamagedRecording,
    failures.Swappable,
    failures.Unsealed,
    failures.EarBug,
)
_RECORD = struct.Struct(f"<BII{len(EAR_STAGES)}H{PACKED_BYTES}s")
_CPU_TICKS_PER_S, _MAX_CPU_TICKS = 100_000, 0xFFFF
_PLAYED_TICKS_PER_S = 100
RECORD_BYTES = _RECORD.size

# Called in the ear with a window's number. Returns an `AudioSource` that starts at that window.
OpenRecording = Callable[[int], Any]


@dataclass(frozen=True)
class Assignment:
    """All that an ear is told."""

    microphone: MicrophoneSettings
    sampling: Sampling
    model: Path | None = None
    recording: OpenRecording | None = None  # in place of the microphone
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
    exit_status: int = 0  # 0 if trying again may mend the problem


@dataclass(frozen=True)
class Record:
    """An ear's only output once it listens: one for each window."""

    result: Count | failures.HearingFailure
    played_s: float = 0  # of a recording
    stage_cpu_s: tuple[float, ...] = (0,) * len(EAR_STAGES)

    def pack(self) -> bytes:
        if isinstance(self.result, Count):
            kind, detail, count = 0, 0, self.result.pack()
        else:
            kind = RECORDED_FAILURES.index(type(self.result)) + 1
            detail, count = self.result.detail, b""
        played = round(self.played_s * _PLAYED_TICKS_PER_S)
        ticks = (min(round(s * _CPU_TICKS_PER_S), _MAX_CPU_TICKS) for s in self.stage_cpu_s)
        return _RECORD.pack(kind, detail, played, *ticks, count)

    @classmethod
    def unpack(cls, packed: bytes, source: str = "") -> "Record":
        """Raises ValueError for anything that `pack` could not have made.

        `source` names the microphone or the recording in a failure's message.
        """
        if len(packed) != RECORD_BYTES:
            raise ValueError("not one record")
        kind, detail, played, *ticks, count = _RECORD.unpack(packed)
        result: Count | failures.HearingFailure
        if kind == detail == 0:
            result = Count.unpack(count)
        elif 0 < kind <= len(RECORDED_FAILURES) and not any(count):
            result = RECORDED_FAILURES[kind - 1](source=source, detail=detail)
        else:
            raise ValueError("neither a count nor a failure")
        stage_cpu_s = tuple(tick / _CPU_TICKS_PER_S for tick in ticks)
        return cls(result, played / _PLAYED_TICKS_PER_S, stage_cpu_s)
