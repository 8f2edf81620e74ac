"""The settings that matter to a room's occupants, as `status` reports them."""

import re
from dataclasses import dataclass
from typing import Self

from edge_daemon.limits import MAX_INPUT_MINUTES, MAX_INTERVAL_S, MAX_WINDOW_S
from edge_daemon.messages.payload import Unreadable, read_flag, read_number, read_text, required

_TIME_OF_DAY = re.compile(r"[0-2][0-9]:[0-5][0-9]")
_MONDAY_TO_SUNDAY = range(1, 8)


@dataclass(frozen=True, slots=True)
class ClosedTimes:
    """Quiet hours."""

    start: str | None  # such as "19:00"; both are None if only whole days are closed
    end: str | None
    weekdays: tuple[int, ...]  # Monday is 1
    time_zone: str

    @classmethod
    def read(cls, found: object) -> Self:
        if type(found) is not dict or type(days := found.get("weekdays")) is not list:
            raise Unreadable("quiet_hours has no weekdays")
        start, end = read_text(found, "start"), read_text(found, "end")
        weekdays = tuple(day for day in _MONDAY_TO_SUNDAY if day in days)
        is_daily = start or end or not weekdays
        if is_daily and not all(_TIME_OF_DAY.fullmatch(time or "") for time in (start, end)):
            raise Unreadable("quiet_hours has no start and end")
        return cls(start, end, weekdays, required(read_text(found, "time_zone"), "time_zone"))


@dataclass(frozen=True, slots=True)
class PrivacySettings:
    window_s: float
    interval_s: float
    quiet_hours: ClosedTimes | None
    pause_minutes: float | None  # None without a pause button
    array: bool
    quiet_work: bool
    motion_sensor: bool
    motion_only: bool  # False without a motion sensor, whatever the config says
    live: bool  # False if it sends only summaries

    @classmethod
    def read(cls, found: object) -> Self:
        """Raises Unreadable unless all are there, since a notice must not rest on a guess."""
        if type(found) is not dict or not {"quiet_hours", "pause_minutes"} <= found.keys():
            raise Unreadable("privacy is incomplete")
        flags = "array", "quiet_work", "motion_sensor", "motion_only", "live"
        return cls(
            required(read_number(found, "window_s", MAX_WINDOW_S), "window_s"),
            required(read_number(found, "interval_s", MAX_INTERVAL_S), "interval_s"),
            None if found["quiet_hours"] is None else ClosedTimes.read(found["quiet_hours"]),
            read_number(found, "pause_minutes", MAX_INPUT_MINUTES),
            *(required(read_flag(found, flag), flag) for flag in flags),
        )
