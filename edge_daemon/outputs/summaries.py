"""One message for each quarter of an hour."""

from dataclasses import dataclass

from edge_daemon.clock import Clock, iso_time
from edge_daemon.config.room import Config
from edge_daemon.messages.state import Occupancy
from edge_daemon.messages.topics import room_topic
from edge_daemon.outputs.output import STOPPED, Message, Output, Report, as_json

PERIOD_S = 900
_CLOCK_STEP_S = 5


@dataclass
class _Period:
    start: float
    heard_s: float = 0
    known_s: float = 0
    occupied_s: float = 0
    participant_s: float = 0
    peak: int = 0

    @property
    def end(self) -> float:
        return (self.start // PERIOD_S + 1) * PERIOD_S

    def add(self, occupancy: Occupancy, seconds: float) -> None:
        if seconds <= 0:
            return
        self.heard_s += seconds
        if occupancy.participants is not None:
            self.known_s += seconds
            self.occupied_s += seconds * bool(occupancy.occupied)
            self.participant_s += seconds * occupancy.participants
            self.peak = max(self.peak, occupancy.participants)

    def payload(self, end: float) -> str:
        known = self.known_s > 0
        return as_json(
            {
                "start": iso_time(self.start),
                "end": iso_time(end),
                "mean": round(self.participant_s / self.known_s, 2) if known else None,
                "peak": self.peak if known else None,
                "minutes_occupied": round(self.occupied_s / 60, 1) if known else None,
                "minutes_heard": round(self.heard_s / 60, 1),
            }
        )


class Summaries(Output):
    """A reading stands for the time since the one before it, up to one sampling interval."""

    def __init__(self, config: Config, clock: Clock) -> None:
        self._topic = f"{room_topic(config)}/summary"
        self._interval_s = config.sampling.interval_s
        self._clock = clock
        self._last_wall, self._last_monotonic = clock.wall(), clock.monotonic()
        self._period = _Period(self._last_wall)

    def on_report(self, report: Report) -> list[Message]:
        now, monotonic = report.time, self._clock.monotonic()
        since = now - (monotonic - self._last_monotonic)
        finished = []
        if abs(since - self._last_wall) > _CLOCK_STEP_S:
            # The wall clock stepped. Periods that it jumped over never happened.
            finished += self._finish(self._last_wall, next_start=since)
        self._last_wall, self._last_monotonic = now, monotonic

        heard_from = max(since, now - self._interval_s - 1)
        while True:
            period = self._period
            if report.reading:
                seconds = min(now, period.end) - max(heard_from, period.start)
                period.add(report.reading.occupancy, seconds)
            if now < period.end:
                break
            finished += self._finish(period.end, next_start=period.end)
        if report.reason == STOPPED:
            finished += self._finish(now, next_start=now)
        return finished

    def _finish(self, end: float, next_start: float) -> list[Message]:
        period, self._period = self._period, _Period(next_start)
        if end - period.start < 1:
            return []
        return [Message(self._topic, period.payload(end), qos=1, queued=True)]
