"""Whether use is rising or falling: week by week, and against the period before."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from math import ceil
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from edge_daemon.hub.history.store import History
from edge_daemon.hub.reports.periods import ReportPeriod
from edge_daemon.hub.reports.usage import ENOUGH_HEARD
from edge_daemon.messages.summary import PERIOD_S

_FEWEST_WEEKS = 13
# A week that lacks one working day in five falls short of this.
_WHOLE_WEEK_HEARD = 0.85

Seconds = NDArray[np.float64]


class _Week(NamedTuple):
    monday: date
    starts: list[int]  # of the quarters asked for, whether they were heard or not
    seconds: Seconds  # (heard and in use, room)


def report(history: History, period: ReportPeriod, zone: ZoneInfo, now: float) -> dict[str, Any]:
    """It reads a day at a time, so a long period takes no more memory than a short one."""
    rooms = history.rooms()
    size = max(rooms, default=0) + 1
    # By whole weeks, so that a Monday is compared with a Monday.
    shift = timedelta(weeks=ceil(((period.last - period.first).days + 1) / 7))
    # By room: the time heard, the time heard in both periods, and the use of that time in each.
    compared = np.zeros((4, size))
    weeks: list[_Week] = []
    for monday in _mondays(period, datetime.fromtimestamp(now, zone).date()):
        week, quarters = np.zeros((2, size)), []
        for day in (monday + timedelta(days) for days in range(7)):
            if day.isoweekday() not in period.days:
                continue
            starts = replace(period, first=day, last=day).starts(zone)
            quarters += starts
            seconds = _seconds(history, starts, size)
            week += seconds.sum(axis=1)
            if period.first <= day <= period.last and seconds.any():
                earlier = [_shifted(start, shift, zone) for start in starts]
                compared += _compare(seconds, _seconds(history, earlier, size))
        if weeks or week.any():
            weeks.append(_Week(monday, quarters, week))
    before = {
        "from": (period.first - shift).isoformat(),
        "to": (period.last - shift).isoformat(),
        **_change(*compared.sum(axis=1).tolist()),
        "rooms": [
            {"room": room.room, "name": room.name, **_change(*compared[:, number].tolist())}
            for number, room in rooms.items()
            if compared[0, number]
        ],
    }
    return {"weeks": _describe_weeks(weeks, now), "before": before}


def _mondays(period: ReportPeriod, today: date) -> list[date]:
    """Of the weeks that the period touches, and of enough before them to show a trend."""
    first, last = (
        day - timedelta(day.weekday()) for day in (period.first, min(period.last, today))
    )
    count = max((last - first).days // 7 + 1, _FEWEST_WEEKS)
    return [last - timedelta(weeks=back) for back in reversed(range(count))]


def _shifted(start: int, shift: timedelta, zone: ZoneInfo) -> int:
    """The same time on the site's clock, which may have changed in between."""
    return int((datetime.fromtimestamp(start, zone) - shift).timestamp())


def _seconds(history: History, starts: Sequence[int], size: int) -> Seconds:
    """(heard and in use, quarter, room)"""
    seconds = np.zeros((2, len(starts), size))
    stored = history.use_of_site(starts)
    for at, start in enumerate(starts):
        if (quarter := stored.get(start)) is not None:
            ids = quarter[0, : quarter[0].searchsorted(size)]  # a room may have joined just now
            seconds[:, at, ids] = quarter[1:, : len(ids)]
    return seconds


def _compare(later: Seconds, earlier: Seconds) -> Seconds:
    """A room's quarter counts only as far as it was heard both times."""
    in_both = np.minimum(later[0], earlier[0])
    used = (in_both * in_use / np.maximum(heard, 1) for heard, in_use in (later, earlier))
    return np.array([each.sum(axis=0) for each in (later[0], in_both, *used)])


def _change(heard_s: float, in_both_s: float, used_s: float, before_s: float) -> dict[str, Any]:
    enough = in_both_s > 0 and in_both_s >= ENOUGH_HEARD * heard_s
    return {
        "share_compared": _share(in_both_s, heard_s),
        "share_in_use": _share(used_s, in_both_s) if enough else None,
        "share_before": _share(before_s, in_both_s) if enough else None,
    }


def _describe_weeks(weeks: list[_Week], now: float) -> list[dict[str, Any]]:
    # Out of all the rooms of any week, since a week with other rooms in it is no fair match.
    rooms = int(np.count_nonzero(sum(week.seconds[0] for week in weeks)))
    described = []
    for week in weeks:
        heard_s, in_use_s = week.seconds.sum(axis=1).tolist()
        share_heard = _share(heard_s, rooms * len(week.starts) * PERIOD_S) or 0
        unfinished = any(start + PERIOD_S > now for start in week.starts)
        described.append(
            {
                "monday": week.monday.isoformat(),
                "share_in_use": _share(in_use_s, heard_s),
                "share_heard": share_heard,
                "partial": unfinished or share_heard < _WHOLE_WEEK_HEARD,
            }
        )
    return described


def _share(part: float, whole: float) -> float | None:
    return round(part / whole, 3) if whole else None
