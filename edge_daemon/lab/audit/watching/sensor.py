"""The sensor under watch: a sealed ear, and the real loop, tracker, publisher and recorder.

It runs as a program of its own, so that its memory and CPU time are a sensor's alone. It reads
a pickled `Script`, and writes a JSON line for each period.
"""

import json
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from math import inf
from pathlib import Path
from typing import Any, Self

from edge_daemon.array_types import Floats
from edge_daemon.config.room import Config
from edge_daemon.ear.source import AudioSource, Format
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import Clock, Stopped
from edge_daemon.host.stopwatch import Stopwatch
from edge_daemon.messages.state import Occupancy, State
from edge_daemon.monitor.activity import STAGES
from edge_daemon.mqtt.handler import Message
from edge_daemon.mqtt.session import Session
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.output import Report
from edge_daemon.protocol.count import Count
from edge_daemon.sensor.fork_server import ForkServer
from edge_daemon.sensor.playback import PlaybackEar
from edge_daemon.sensor.wiring import Wiring

# One resource record's worth, by the default intervals.
WINDOWS_A_PERIOD = 3
# Each room starts afresh every half hour, as in a working day: the empty one with its hold over.
_SPELL_WINDOWS, _HOLD_WINDOWS = 90, 60
_PATIENCE_S = 60
_REALLY_SLEPT_S = 0.002
# Only the wait between windows is longer than this.
_LONGEST_OTHER_WAIT_S = 10
_RECORD_BEFORE_WINDOW_S = 5


@dataclass(frozen=True)
class Tape:
    """Windows of raw float samples in one file, and the order in which they are heard."""

    path: Path
    format: Format
    window_bytes: int
    order: list[int]

    def __call__(self, first_window: int) -> "_TapeSource":
        return _TapeSource(self, first_window)


@dataclass(frozen=True)
class Script:
    config: Config
    tape: Tape
    busy: list[bool]  # for each period
    protected: bool


class _TapeSource(AudioSource):
    def __init__(self, tape: Tape, first_window: int) -> None:
        self.format = tape.format
        self._file = tape.path.open("rb", buffering=0)
        self._starts = (tape.window_bytes * place for place in tape.order[first_window:])

    def begin_window(self) -> Format:
        self._file.seek(next(self._starts))
        return self.format

    def read(self, into: Floats) -> int:
        self._file.readinto(into.data)
        return len(into)


class _HurriedClock(Clock):
    """Real time while the sensor works. Of each wait, all but the end is skipped."""

    def __init__(self, between_windows: Callable[[float], None]) -> None:
        super().__init__()
        self._between_windows = between_windows
        self._skipped_s = 0.0
        self.jumps: list[tuple[float, float]] = []  # the real time, and this clock's

    def monotonic(self) -> float:
        return super().monotonic() + self._skipped_s

    def wall(self) -> float:
        return super().wall() + self._skipped_s

    def sleep(self, seconds: float) -> None:
        until = self.monotonic() + seconds
        if seconds > _LONGEST_OTHER_WAIT_S:
            self._between_windows(until - _RECORD_BEFORE_WINDOW_S)
        if seconds > 0:
            self.jump_to(until - _REALLY_SLEPT_S)
            time.sleep(max(until - self.monotonic(), 0))

    def jump_to(self, moment: float) -> None:
        self._skipped_s += max(moment - self.monotonic(), 0)
        self.jumps.append((time.time(), self.monotonic()))


class _TwoRooms(Tracker):
    """A busy room's tracker and an empty one's. Time stands still for the one that is not heard.

    So periods can alternate at random, though occupancy is held for a quarter of an hour.
    """

    def __init__(self, make: Callable[[], Tracker], interval_s: float) -> None:
        self.busy = False
        self._make, self._interval_s = make, interval_s
        self._trackers, self._windows = [make(), make()], [0, 0]

    def talkers(self, count: Count) -> int:
        return self._trackers[self.busy].talkers(count)

    def update(self, count: Count, monotonic_s: float, *inputs: Any, **named: Any) -> Occupancy:
        room = self.busy
        if self._windows[room] >= _SPELL_WINDOWS + _HOLD_WINDOWS * (not self.busy):
            self._trackers[room], self._windows[room] = self._make(), 0
        for _ in range(1 if self.busy or self._windows[room] else _HOLD_WINDOWS):
            self._windows[room] += 1
            own_time_s = self._interval_s * self._windows[room]
            occupancy = self._trackers[room].update(count, own_time_s, *inputs, **named)
        return occupancy


class _HurriedSession(Session):
    """Acts as it would if a whole interval passed after each send, and says when one is done."""

    sent = threading.Event()

    def publish(self, messages: Sequence[Message]) -> None:
        super().publish(messages)
        self._answered_at = -inf
        self.sent.set()


class _UnpaddedState(State):
    def encode(self) -> bytes:
        return super().encode().rstrip()


class _UnpaddedReport(Report):
    @property
    def state(self) -> State | None:
        if (padded := super().state) is None:
            return None
        return _UnpaddedState(**{each.name: getattr(padded, each.name) for each in fields(padded)})


class _TellingStopwatch(Stopwatch):
    """Books the tracker's time as wiping, which is logged."""

    def stage(self, name: str) -> Self:
        return super().stage("wipe" if name == "track" else name)


class _Watched:
    """Without its protections, it sends unpadded messages at once, and logs the tracker's time."""

    def __init__(self, script: Script, fork_server: ForkServer) -> None:
        self._protected, self._busy = script.protected, iter(script.busy)
        self._occupied: list[bool | None] = []
        self._clock = _HurriedClock(self._between_windows)
        model = fork_server.model(script.config.model)
        wiring = Wiring(script.config, model, self._clock, session_type=_HurriedSession)
        self._publisher = wiring.publisher
        self._rooms = _TwoRooms(wiring.tracker, script.config.sampling.interval_s)
        self._rooms.busy = next(self._busy)
        self._loop = wiring.loop(PlaybackEar(fork_server, wiring, script.tape), self._publish)
        self._loop.tracker = self._rooms
        if not script.protected:
            self._loop.send_after_s = 0
            wiring.activity.stopwatch = _TellingStopwatch(STAGES)
        self._recorder = wiring.recorder(fork_server, self._clock)

    def run(self) -> None:
        self._publisher.start()
        deadline = time.monotonic() + _PATIENCE_S
        while not self._publisher.connected and time.monotonic() < deadline:
            time.sleep(0.01)
        self._clock.jump_to(0)
        self._loop.run()

    def _publish(self, report: Report) -> str:
        _HurriedSession.sent.clear()
        self._occupied.append(report.reading.occupancy.occupied if report.reading else None)
        return self._publisher.report(
            report if self._protected else _UnpaddedReport(**vars(report))
        )

    def _between_windows(self, idle_moment: float) -> None:
        if not _HurriedSession.sent.wait(_PATIENCE_S):
            raise HushcountError("The sensor under watch sent nothing to its broker.")
        if len(self._occupied) < WINDOWS_A_PERIOD:
            return
        self._clock.jump_to(idle_moment)
        (record,) = self._recorder.records()
        seen = {"record": record, "occupied": self._occupied[-1], "jumps": self._clock.jumps}
        print(json.dumps(seen), flush=True)
        self._occupied, self._clock.jumps = [], []
        if (busy := next(self._busy, None)) is None:
            raise Stopped
        self._rooms.busy = busy


def main() -> None:
    fork_server = ForkServer()
    _Watched(pickle.load(sys.stdin.buffer), fork_server).run()
    os._exit(0)
