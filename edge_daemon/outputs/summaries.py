"""One message for each quarter of an hour."""

from collections import defaultdict, deque
from dataclasses import dataclass, field, replace

from edge_daemon.host.clock import Clock
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import Basis, State
from edge_daemon.messages.status import LISTENING, NO_SIGNAL, STOPPED
from edge_daemon.messages.summary import Summary, quarter_end
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.handler import Message
from edge_daemon.outputs.output import Output, Report

# The wall clock has stepped if it moved by this much more, or less, than the monotonic one.
_CLOCK_STEP_S = 5
_STARTS_REMEMBERED = 7 * 96  # a week of quarters
# A window may end a little later than an interval after the one before it.
_LATE_S = 1


@dataclass
class _Period:
    start: float
    heard_s: float = 0
    known_s: float = 0
    occupied_s: float = 0
    in_use_s: defaultdict[Basis | None, float] = field(default_factory=lambda: defaultdict(float))
    participant_s: float = 0
    peak: int = 0
    peak_high: int = 0
    # While in use, and while people could be counted.
    counted_s: float = 0
    group_s: float = 0
    high_s: float = 0
    motion_only_s: float = 0
    motion_only_in_use_s: float = 0
    no_sign: bool = True

    def add(self, state: State, seconds: float) -> None:
        if seconds <= 0:
            return
        self.no_sign &= state.no_sign
        occupancy = state.occupancy
        if not state.heard:
            self.motion_only_s += seconds * (occupancy.occupied is not None)
            self.motion_only_in_use_s += seconds * bool(occupancy.in_use)
            return
        self.heard_s += seconds
        if occupancy.participants is not None:
            self.known_s += seconds
            self.occupied_s += seconds * bool(occupancy.occupied)
            self.participant_s += seconds * occupancy.participants
            self.peak = max(self.peak, occupancy.participants)
        if occupancy.in_use:
            self.in_use_s[occupancy.basis] += seconds
        if occupancy.in_use and occupancy.basis != Basis.PRESENCE:
            high = occupancy.participants_high or MAX_TALKERS
            self.peak_high = max(self.peak_high, high)
            self.counted_s += seconds
            self.group_s += seconds * (occupancy.participants or 1)
            self.high_s += seconds * high

    def summary(self, start: float, end: float) -> Summary:
        return replace(
            self._summary_of_heard(start, end),
            minutes_motion_only=_minutes(self.motion_only_s),
            minutes_motion_only_in_use=_minutes(self.motion_only_in_use_s),
        )

    def _summary_of_heard(self, start: float, end: float) -> Summary:
        if not self.known_s:
            return Summary(start, end, None, None, None, _minutes(self.heard_s), minutes_known=0)
        in_use_s = sum(self.in_use_s.values())
        return Summary(
            start,
            end,
            mean=round(self.participant_s / self.known_s, 2),
            peak=self.peak,
            minutes_occupied=_minutes(self.occupied_s),
            minutes_heard=_minutes(self.heard_s),
            minutes_in_use=_minutes(in_use_s),
            minutes_known=_minutes(self.known_s),
            peak_high=self.peak_high or (MAX_TALKERS if in_use_s else 0),
            minutes_seats=_minutes(self.in_use_s[Basis.SEATS]),
            minutes_voices=_minutes(self.in_use_s[Basis.VOICES]),
            minutes_presence=_minutes(self.in_use_s[Basis.PRESENCE]),
            mean_group=self._counted_mean(self.group_s),
            mean_high=self._counted_mean(self.high_s),
            no_sign=self.no_sign,
        )

    def _counted_mean(self, total: float) -> float | None:
        """To three places, so that a reader gets back the sum over a quarter's 900 seconds."""
        return round(total / self.counted_s, 3) if self.counted_s else None


class Summaries(Output):
    """A reading stands for the time since the one before it, up to one sampling interval."""

    def __init__(self, topics: Topics, interval_s: float, clock: Clock) -> None:
        self._topic = topics.of(Summary)
        self._interval_s = interval_s
        self._clock = clock
        self._last_wall, self._last_monotonic = clock.wall(), clock.monotonic()
        self._period = _Period(self._last_wall)
        self._starts: deque[int] = deque(maxlen=_STARTS_REMEMBERED)

    def on_report(self, report: Report) -> list[Message]:
        now, monotonic, state = report.time, self._clock.monotonic(), report.state
        since = now - (monotonic - self._last_monotonic)
        finished = []
        if abs(since - self._last_wall) > _CLOCK_STEP_S:
            # The wall clock stepped. Periods that it jumped over never happened.
            finished += self._finish(self._last_wall, next_start=since)
        self._last_wall, self._last_monotonic = now, monotonic

        heard_from = max(since, now - self._interval_s - _LATE_S)
        while True:
            end = quarter_end(self._period.start)
            if state:
                self._period.add(state, min(now, end) - max(heard_from, self._period.start))
            if now < end:
                break
            finished += self._finish(end, next_start=end)
        if report.reason == STOPPED:
            finished += self._finish(now, next_start=now)
        return finished

    def _finish(self, end: float, next_start: float) -> list[Message]:
        period, self._period = self._period, _Period(next_start)
        # Readers key on `start`, and a clock that stepped back passes the same one again.
        start = int(period.start)
        while start in self._starts:
            start += 1
        if min(end - period.start, end - start) < 1:
            return []
        self._starts.append(start)
        return [Message(self._topic, period.summary(start, end).encode(), qos=1, queued=True)]


class QuarterlyHearing:
    """The reason to show where live data is forbidden.

    A noise-gated microphone has a signal only while people talk. So whether there is one is
    settled by the first window. After that it changes only at the end of a quarter of an hour,
    by whether anything was heard in it, which the summary tells anyway.
    """

    def __init__(self) -> None:
        self._verdict: str | None = None
        self._quarter_end = 0.0
        self._heard = False

    def shown(self, report: Report) -> str:
        if report.reason not in (LISTENING, NO_SIGNAL):
            return report.reason
        self._heard |= report.reason == LISTENING
        if self._verdict is None or quarter_end(report.time) != self._quarter_end:
            self._verdict = LISTENING if self._heard else NO_SIGNAL
            self._quarter_end = quarter_end(report.time)
            self._heard = report.reason == LISTENING
        return self._verdict


def _minutes(seconds: float) -> float:
    return round(seconds / 60, 1)
