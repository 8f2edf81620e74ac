"""How rooms were used: the site's report, and one room's day and week."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum, auto
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from edge_daemon.hub.history.quarters import OPEN_ENDED, Figures
from edge_daemon.hub.history.store import History
from edge_daemon.hub.history.stored_room import StoredRoom
from edge_daemon.hub.reports.periods import quarters_of
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.summary import PERIOD_S

# A room is judged only on this much of the hours asked for.
ENOUGH_HEARD = 0.5
RARELY_USED = 0.1
TOO_BIG = 0.5
_HOUR_S = 3600
_ENOUGH_USE_S = _HOUR_S
# Not 100: every meeting's range starts wide, so no room under 18 seats would ever be too big.
_USUALLY_PERCENT = 90
# Not 0: a few minutes of a faulty array must not turn a month's figures into floors.
_MOST_BY_VOICES = 0.1
_HEAT_MAP_DAYS = 28
_NOTHING = Figures()


class NotJudged(StrEnum):
    """Why the report can't say whether a room is too big."""

    TOO_LITTLE_HEARD = auto()
    NO_CAPACITY = auto()
    TOO_LITTLE_USE = auto()
    ONE_MICROPHONE = auto()
    NOT_COUNTED = auto()


@dataclass(frozen=True)
class Use:
    """One room's row of the report. What was never heard is None, not 0."""

    room: str
    name: str | None
    floor: str | None
    capacity: int | None
    hours_in_use: float | None
    hours_heard: float
    share_in_use: float | None
    share_heard: float
    typical_group: int | None
    usual_high: int | None
    peak_group: int | None
    peak_group_high: int | None
    rarely_used: bool | None
    too_big: bool | None
    includes_hold: bool
    at_least: bool
    not_judged: NotJudged | None


def report(
    history: History,
    starts: list[int],
    now: float,
    present: Collection[str],
    only: str | None = None,
) -> tuple[float, list[Use]]:
    """The hours of these quarters that have passed, and each room that is present or was heard."""
    starts = [start for start in starts if start < now]
    possible_s = sum(min(now - start, PERIOD_S) for start in starts)
    rooms = history.rooms(only)
    totals = _add_up(history.of_site(starts), max(rooms, default=0) + 1)
    return round(possible_s / _HOUR_S, 2), [
        _use(room, totals[number], possible_s)
        for number, room in rooms.items()
        if room.room in present or totals[number].heard_s
    ]


class _RoomTotals(NamedTuple):
    heard_s: int
    in_use_s: int
    voices_s: int
    counted_s: int
    typical_group: int
    usual_high: int
    peak: int
    peak_high: int
    includes_hold: int


def _add_up(quarters: Iterable[NDArray[np.int32]], rooms: int) -> list[_RoomTotals]:
    """By room number. It works on whole arrays, since a month has millions of room-quarters."""
    sums, highest = np.zeros((2, 3, rooms), np.int64)
    # Seconds in which people were counted, by room and by the quarter's mean group or high end.
    by_group, by_high = np.zeros((2, rooms, MAX_TALKERS + 1), np.int64)
    for quarter in quarters:
        if quarter[0].max() >= rooms:  # not asked for, or it joined since the list was read
            quarter = quarter[:, quarter[0] < rooms]
        ids, each = quarter[0], Figures(*quarter[1:])  # each figure is an array here
        for total, seconds in zip(sums, (each.heard_s, each.in_use_s, each.voices_s), strict=True):
            total[ids] += seconds
        quarter = quarter[:, each.counted_s > 0]
        ids, each = quarter[0], Figures(*quarter[1:])
        counted_s = each.counted_s
        by_group[ids, (2 * each.person_s + counted_s) // (2 * counted_s)] += counted_s  # nearest
        by_high[ids, -(-each.high_s // counted_s)] += counted_s  # rounded up
        peaks_and_hold = each.peak, each.peak_high, each.includes_hold
        highest[:, ids] = np.maximum(highest[:, ids], peaks_and_hold)
    typical, usual_high = _percentile(by_group, 50), _percentile(by_high, _USUALLY_PERCENT)
    table = np.column_stack([*sums, by_group.sum(axis=1), typical, usual_high, *highest])
    return [_RoomTotals(*row) for row in table.tolist()]


def _percentile(seconds: NDArray[np.int64], percent: int) -> NDArray[np.intp]:
    """Of each room, from its seconds at each size: (room, size)."""
    cumulative = seconds.cumsum(axis=1)
    sizes: NDArray[np.intp] = (100 * cumulative >= percent * cumulative[:, -1:]).argmax(axis=1)
    return sizes


def _use(room: StoredRoom, totals: _RoomTotals, possible_s: float) -> Use:
    heard_s, in_use_s = totals.heard_s, totals.in_use_s
    judged = heard_s > 0 and heard_s >= ENOUGH_HEARD * possible_s
    not_judged = _why_not_judged(room, totals) if judged else NotJudged.TOO_LITTLE_HEARD
    too_big = None
    if room.capacity and not not_judged:
        most = max(totals.usual_high, totals.peak)
        too_big = most < OPEN_ENDED and most <= TOO_BIG * room.capacity
    return Use(
        room.room,
        room.name,
        room.floor,
        room.capacity,
        hours_in_use=round(in_use_s / _HOUR_S, 2) if heard_s else None,
        hours_heard=round(heard_s / _HOUR_S, 2),
        share_in_use=_share(in_use_s / heard_s, RARELY_USED) if heard_s else None,
        share_heard=_share(min(heard_s / possible_s, 1), ENOUGH_HEARD) if heard_s else 0,
        typical_group=totals.typical_group or None,
        usual_high=_closed(totals.usual_high),
        peak_group=totals.peak or None,
        peak_group_high=_closed(totals.peak_high),
        rarely_used=in_use_s < RARELY_USED * heard_s if judged else None,
        too_big=too_big,
        includes_hold=bool(totals.includes_hold),
        at_least=_is_a_floor(totals),
        not_judged=not_judged,
    )


def _why_not_judged(room: StoredRoom, totals: _RoomTotals) -> NotJudged | None:
    if not room.capacity:
        return NotJudged.NO_CAPACITY
    if totals.in_use_s < _ENOUGH_USE_S:
        return NotJudged.TOO_LITTLE_USE
    if _is_a_floor(totals):
        return NotJudged.ONE_MICROPHONE
    return NotJudged.NOT_COUNTED if totals.counted_s < _ENOUGH_USE_S else None


def _is_a_floor(figures: Figures | _RoomTotals) -> bool:
    """Whether its group sizes rest on one microphone."""
    return figures.voices_s > _MOST_BY_VOICES * figures.counted_s


def _share(share: float, threshold: float) -> float:
    """To three places, but never rounded up to the threshold at which a verdict changes."""
    return round(min(share, threshold - 0.001) if share < threshold else share, 3)


def timeline(history: History, room: str, day: date, zone: ZoneInfo) -> list[dict[str, Any]]:
    quarters = dict(quarters_of(day, day, zone))
    stored = history.of_room(room, list(quarters))
    return [
        {
            "start": local.isoformat(),
            "heard_s": (figures := stored.get(start, _NOTHING)).heard_s,
            "in_use_s": figures.in_use_s,
            "group": round(figures.person_s / figures.counted_s, 1) if figures.counted_s else None,
            "peak": figures.peak or None,
            "peak_high": _closed(figures.peak_high),
            "at_least": _is_a_floor(figures),
        }
        for start, local in quarters.items()
    ]


def heat_map(history: History, room: str, last: date, zone: ZoneInfo) -> dict[str, Any]:
    """(weekday from Monday, hour): the time heard, and the share of it that was in use."""
    quarters = dict(quarters_of(last - timedelta(days=_HEAT_MAP_DAYS - 1), last, zone))
    seconds = np.zeros((7, 24, 2), np.int64)
    for start, figures in history.of_room(room, list(quarters)).items():
        local = quarters[start]
        seconds[local.weekday(), local.hour] += figures.in_use_s, figures.heard_s
    shares = [
        [round(in_use / heard, 3) if heard else None for in_use, heard in day]
        for day in seconds.tolist()
    ]
    return {"heat_map": shares, "heat_map_heard_s": seconds[..., 1].tolist()}


def _closed(high: int) -> int | None:
    return high if 0 < high < OPEN_ENDED else None
