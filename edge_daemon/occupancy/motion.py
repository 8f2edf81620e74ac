"""A motion sensor: what it says now, and whether it can be relied on."""

from math import inf
from typing import Any

from edge_daemon.config.inputs import Input
from edge_daemon.host.clock import Clock
from edge_daemon.messages.faults import Fault
from edge_daemon.messages.inputs import Signal
from edge_daemon.messages.payload import END_OF_TIME, read_count, read_flag
from edge_daemon.occupancy.on_off import OnOffInput

_DEFAULT_MINUTES = 120
_DAY_S = 86_400
# Long enough for a room to stand empty over a long weekend.
_RECENT_S = 4 * _DAY_S


class MotionSensor(OnOffInput):
    def __init__(self, settings: Input, clock: Clock) -> None:
        lasts_s = 60 * (settings.lasts_minutes or _DEFAULT_MINUTES)
        super().__init__(clock, lasts_s, repeats_renew=settings.lasts_minutes is not None)
        self.settings = settings
        self._heard, self._heard_on, self._heard_off = (_LastTime(clock) for _ in range(3))

    @property
    def working(self) -> bool:
        return self._heard_on.is_recent and self._heard_off.is_recent and not self.stuck

    @property
    def fault(self) -> Fault | None:
        if self._heard.day is None:
            return Fault.MOTION_NEVER_HEARD
        if not self._heard.is_recent:
            return Fault.MOTION_SILENT
        return Fault.MOTION_STUCK if self.stuck else None

    def take(self, signal: Signal, retained: bool) -> bool:
        news = super().take(signal, retained)
        if signal.on is not None:
            if news:
                (self._heard_on if signal.on else self._heard_off).note()
            # The broker repeats a dead sensor's retained word for ever, so it counts only once.
            if news or self._heard.day is None:
                self._heard.note()
        return news

    def record(self) -> dict[str, Any]:
        """What outlasts a restart. It holds no time of day."""
        days = {name: last.day for name, last in self._last_times().items()}
        return days | {"stuck": self.stuck}

    def restore(self, record: dict[str, Any]) -> None:
        """Raises Unreadable."""
        for name, last in self._last_times().items():
            last.saved_day = read_count(record, name, END_OF_TIME // _DAY_S)
        if read_flag(record, "stuck"):
            self.assume_stuck()

    def _last_times(self) -> dict[str, "_LastTime"]:
        return {"heard_day": self._heard, "on_day": self._heard_on, "off_day": self._heard_off}


class _LastTime:
    """When something last happened: exactly in this process, and to the day before it began."""

    def __init__(self, clock: Clock) -> None:
        self.saved_day: int | None = None
        self._clock = clock
        self._at = -inf

    def note(self) -> None:
        self._at = self._clock.monotonic()

    @property
    def day(self) -> int | None:
        """Counted from 1970."""
        if self._at == -inf:
            return self.saved_day
        return int((self._clock.wall() - (self._clock.monotonic() - self._at)) // _DAY_S)

    @property
    def is_recent(self) -> bool:
        if self._at == -inf and self.saved_day is not None:
            return abs(self._clock.wall() - self.saved_day * _DAY_S) < _RECENT_S
        return self._clock.monotonic() - self._at < _RECENT_S
