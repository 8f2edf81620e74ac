"""When the microphone is open."""

from dataclasses import dataclass
from datetime import datetime, time
from typing import Annotated
from zoneinfo import ZoneInfo

from edge_daemon.config.reader import Between, InvalidSetting
from edge_daemon.limits import MAX_INTERVAL_S, MAX_WINDOW_S, MIN_WINDOW_S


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


@dataclass(frozen=True)
class QuietHours:
    start: time
    end: time
    time_zone: ZoneInfo | None = None

    def __post_init__(self) -> None:
        if self.start == self.end:
            raise InvalidSetting("end", "must differ from start")

    def cover(self, timestamp: float) -> bool:
        local = datetime.fromtimestamp(timestamp, self.time_zone).time()
        if self.start < self.end:
            return self.start <= local < self.end
        return local >= self.start or local < self.end
