"""When the microphone is open."""

from dataclasses import dataclass
from datetime import datetime, time
from enum import IntEnum
from typing import Annotated
from zoneinfo import ZoneInfo

from edge_daemon.config.reader import Between, InvalidSetting
from edge_daemon.config.time_of_day import is_between
from edge_daemon.limits import MAX_INTERVAL_S, MAX_SETTLE_S, MAX_WINDOW_S, MIN_WINDOW_S


class Weekday(IntEnum):
    MONDAY, TUESDAY, WEDNESDAY, THURSDAY, FRIDAY, SATURDAY, SUNDAY = range(7)


@dataclass(frozen=True)
class Sampling:
    window_s: Annotated[float, Between(MIN_WINDOW_S, MAX_WINDOW_S)] = 5
    interval_s: Annotated[float, Between(MIN_WINDOW_S, MAX_INTERVAL_S)] = 20

    def __post_init__(self) -> None:
        if self.interval_s < self.window_s:
            raise InvalidSetting(
                "interval_s",
                f"is start to start, so it must be at least window_s ({self.window_s:g})",
            )

    @property
    def continuous(self) -> bool:
        return self.interval_s == self.window_s

    @property
    def longest_open_s(self) -> float:
        return MAX_SETTLE_S + self.window_s


@dataclass(frozen=True)
class QuietHours:
    start: time | None = None  # each day
    end: time | None = None
    time_zone: ZoneInfo | None = None
    weekdays: tuple[Weekday, ...] = ()  # closed from midnight to midnight
    motion_only: bool = False  # meanwhile, report from a working motion sensor

    def __post_init__(self) -> None:
        if not (self.start and self.end) and (self.start or self.end or not self.weekdays):
            raise InvalidSetting("end" if self.start else "start", "is required; give it a value")
        if self.start and self.start == self.end:
            raise InvalidSetting("end", "must differ from start")

    def touch(self, timestamp: float, seconds: float) -> bool:
        """Whether a short span of time starts or ends in quiet hours."""
        return self._cover(timestamp) or self._cover(timestamp + seconds)

    def _cover(self, timestamp: float) -> bool:
        local = datetime.fromtimestamp(timestamp, self.time_zone)
        if local.weekday() in self.weekdays:
            return True
        return bool(self.start and self.end and is_between(local.time(), self.start, self.end))
