"""Which time a state or a summary is filed under, when any one clock may be wrong.

The hub follows its wall clock only while some sensor agrees with it. Otherwise it counts on, by the
monotonic clock, from the last time that one did. Until the first agreement it has only the wall
clock, so what it files then is marked as disputed, and is moved if that clock proves wrong.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from math import inf

from edge_daemon.host.clock import Clock
from edge_daemon.hub.history.buffer import MAX_UNWRITTEN, HistoryBuffer
from edge_daemon.hub.history.stored_room import LAST_HEARD_LAG_S, StoredRoom
from edge_daemon.messages.freshness import AGREEING_S, GAP_INTERVALS, Freshness, lifetime_s
from edge_daemon.messages.state import State
from edge_daemon.messages.status import Heartbeat
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import Payload


@dataclass(slots=True)
class _SensorClock:
    # How far ahead it is. Small changes are ignored, so that states and summaries move alike.
    error_s: int = 0
    former_error_s: int = 0
    changed_at: float = -inf
    in_doubt: bool = False  # its last message was old, or the first from another clock
    states: Freshness = field(default_factory=Freshness)
    heartbeats: Freshness = field(default_factory=Freshness)
    # The span that its present unbroken run of states has covered, and the end of the run before.
    counted_from: int = 0
    counted_until: int | None = None
    earlier_until: float = -inf

    def break_run(self) -> None:
        if self.counted_until is not None:
            self.earlier_until, self.counted_until = self.counted_until, None

    def may_have_told_of(self, begin: float, end: float) -> bool:
        """Whether its states may cover any of that span."""
        if begin < self.earlier_until:
            return True
        until = self.counted_until
        return until is not None and begin < until and end > self.counted_from


class Filing:
    """The site calls it under its own lock."""

    def __init__(self, clock: Clock, buffer: HistoryBuffer) -> None:
        self._clock = clock
        self._buffer = buffer
        self._sensors: defaultdict[str, _SensorClock] = defaultdict(_SensorClock)
        self._offset = clock.wall() - clock.monotonic()
        self._unconfirmed_offsets = [self._offset]
        # Summaries from the future, or from a clock in doubt. They wait for its next reading.
        self._waiting: defaultdict[str, list[Summary]] = defaultdict(list)
        self._waiting_count = 0
        # None until a sensor agrees with the wall clock; then how slow it had been, if it was off.
        self.corrections_s: list[int] | None = None

    def now(self) -> float:
        monotonic = self._clock.monotonic()
        if self.corrections_s is None:
            self._offset = self._clock.wall() - monotonic
            if abs(self._offset - self._unconfirmed_offsets[-1]) > AGREEING_S:
                self._unconfirmed_offsets.append(self._offset)
        return monotonic + self._offset

    def clock_error_s(self, room: str) -> int:
        return self._sensors[room].error_s if room in self._sensors else 0

    def remember(self, stored: StoredRoom) -> None:
        """From an earlier run, for the summaries that the broker has kept since."""
        if stored.room not in self._sensors:
            sensor = self._sensors[stored.room]
            sensor.error_s = stored.clock_error_s
            sensor.earlier_until = (stored.last_heard or 0) + LAST_HEARD_LAG_S

    def lose_broker(self) -> None:
        for sensor in self._sensors.values():
            sensor.break_run()

    def take(self, room: str, message: Payload, interval_s: float) -> None:
        """One that the broker did not have retained."""
        match message:
            case State():
                self._take_state(room, message, interval_s)
            case Heartbeat():
                self._read_clock(room, self._sensors[room].heartbeats, message.time)
            case Summary():
                filed = not self._sensors[room].in_doubt and self._file(room, message, interval_s)
                if not filed and self._waiting_count < MAX_UNWRITTEN:
                    self._waiting[room].append(message)
                    self._waiting_count += 1

    def finish(self) -> None:
        """The hub is stopping, so no more will be learnt about any clock."""
        for room in list(self._waiting):
            self._file_waiting(room)

    def _take_state(self, room: str, state: State, interval_s: float) -> None:
        sensor = self._sensors[room]
        if not self._read_clock(room, sensor.states, state.time):
            return
        begin, end = sensor.counted_until, round(state.time) - sensor.error_s
        sensor.counted_until = end
        if begin is None:  # the first state only starts the count: nobody was listening before it
            sensor.counted_from = end
            return
        if not -AGREEING_S <= end - begin <= GAP_INTERVALS * interval_s:
            sensor.earlier_until = begin
            begin = sensor.counted_from = end - round(interval_s)
        self._buffer.add_state(room, state, begin, end, self._disputed(sensor.error_s))

    def _file(self, room: str, summary: Summary, interval_s: float | None) -> bool:
        sensor, now, slack_s = self._sensors[room], self.now(), lifetime_s(interval_s)
        errors_s = [sensor.error_s, 0]
        # A sensor whose clock steps ends its period at once, in the time of its former clock.
        just_stepped = now - sensor.changed_at <= slack_s
        if just_stepped and abs(summary.end - sensor.former_error_s - now) <= slack_s:
            errors_s = [sensor.former_error_s]
        for error_s in errors_s:
            if summary.end - error_s < now + slack_s:
                told = sensor.may_have_told_of(summary.start - error_s, summary.end - error_s)
                self._buffer.add_summary(room, summary, error_s, self._disputed(error_s), told)
                return True
        return False

    def _file_waiting(self, room: str) -> None:
        for summary in self._waiting.pop(room, ()):
            self._waiting_count -= 1
            self._file(room, summary, None)

    def _read_clock(self, room: str, freshness: Freshness, sent: float) -> bool:
        """Whether a message that says it was `sent` then describes the present."""
        if abs(sent - self._clock.wall()) <= AGREEING_S:
            self._follow_wall_clock()
        now, sensor = self.now(), self._sensors[room]
        sensor.in_doubt = not freshness.take(sent, now)
        if sensor.in_doubt:
            return False
        error_s = round(freshness.clock_error_s)
        if abs(error_s - sensor.error_s) > AGREEING_S:
            sensor.former_error_s, sensor.error_s, sensor.changed_at = sensor.error_s, error_s, now
        if self.corrections_s is not None:
            self._file_waiting(room)
        return True

    def _follow_wall_clock(self) -> None:
        self._offset = self._clock.wall() - self._clock.monotonic()
        if self.corrections_s is None:
            steps_s = (round(self._offset - earlier) for earlier in self._unconfirmed_offsets)
            self.corrections_s = [step_s for step_s in steps_s if abs(step_s) > AGREEING_S]
            for sensor in self._sensors.values():
                if explains(self.corrections_s, sensor.error_s):
                    sensor.error_s = 0

    def _disputed(self, error_s: int) -> int | None:
        return error_s if error_s and self.corrections_s is None else None


def explains(corrections_s: list[int], error_s: int) -> bool:
    """Whether a sensor seemed this far ahead only because the hub's own clock was wrong."""
    return any(abs(error_s - correction_s) <= AGREEING_S for correction_s in corrections_s)
