"""Dates and working hours on the site's clock, as UTC quarters of an hour."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from edge_daemon.config.hub import WorkingHours
from edge_daemon.config.time_of_day import is_between, parse_time_of_day
from edge_daemon.messages.summary import PERIOD_S

MAX_DAYS = 3660
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_YEARS = range(2000, 2200)
_WORKING_DAYS = "1,2,3,4,5"


class BadQuery(ValueError):
    """Says which parameter is wrong, and what it takes."""


def quarters_of(first: date, last: date, zone: ZoneInfo) -> Iterator[tuple[int, datetime]]:
    """Each quarter's start, in Unix seconds and in local time. Clocks may change within a day."""
    begin, end = (
        int(datetime.combine(day, time(), zone).timestamp())
        for day in (first, last + timedelta(days=1))
    )
    for start in range(begin, end, PERIOD_S):
        yield start, datetime.fromtimestamp(start, zone)


@dataclass(frozen=True)
class ReportPeriod:
    first: date
    last: date
    start: time
    end: time  # at or before `start`, the hours run through midnight
    days: frozenset[int]  # Monday is 1

    @classmethod
    def parse(cls, query: Mapping[str, str], today: date, hours: WorkingHours) -> Self:
        last = parse_date(query, "to", today)
        first = parse_date(query, "from", last - timedelta(days=6))
        if not 0 <= (last - first).days < MAX_DAYS:
            raise BadQuery("The first date must not be after the last, or over ten years before.")
        days = set(query.get("days", _WORKING_DAYS).split(","))
        if not days <= set("1234567"):
            raise BadQuery("Choose at least one day. days takes 1 (Monday) to 7, such as 1,2,3.")
        start, end = _parse_time(query, "start", hours.start), _parse_time(query, "end", hours.end)
        return cls(first, last, start, end, frozenset(map(int, days)))

    def starts(self, zone: ZoneInfo) -> list[int]:
        return [
            start
            for start, local in quarters_of(self.first, self.last, zone)
            if local.isoweekday() in self.days and is_between(local.time(), self.start, self.end)
        ]

    def describe(self) -> dict[str, Any]:
        return {
            "from": self.first.isoformat(),
            "to": self.last.isoformat(),
            "start": f"{self.start:%H:%M}",
            "end": f"{self.end:%H:%M}",
            "days": sorted(self.days),
        }


def parse_date(query: Mapping[str, str], key: str, default: date) -> date:
    try:
        day = date.fromisoformat(query[key]) if key in query else default
    except ValueError:
        day = date.min
    if day.year not in _YEARS:
        raise BadQuery(f"{key} must be a date such as 2027-03-29.")
    return day


def _parse_time(query: Mapping[str, str], key: str, default: time) -> time:
    if key not in query:
        return default
    try:
        moment = parse_time_of_day(query[key])
        if moment.minute % 15 == 0:
            return moment
    except ValueError:
        pass
    raise BadQuery(f"{key} must be a time on a quarter of an hour, such as 08:30.")
