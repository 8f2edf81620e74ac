"""Past bookings against use, worked out from the stored quarters when somebody asks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from edge_daemon.hub.bookings.rule import EARLY_S, grace_ends, is_no_show, nobody_came_early
from edge_daemon.hub.bookings.spans import Integers, RoomSpans
from edge_daemon.hub.bookings.store import BookingStore
from edge_daemon.hub.history.quarters import Figures
from edge_daemon.hub.reports.periods import quarters_of
from edge_daemon.messages.payload import END_OF_TIME
from edge_daemon.messages.summary import PERIOD_S

_HOUR_S = 3600
# A week of working hours. All of a large site's year would take hundreds of megabytes.
_QUARTERS_AT_ONCE = 200


@dataclass(frozen=True)
class BookedUse:
    """The rest of a room's row of the report. All is None unless its calendar was read."""

    bookings: int | None = None
    hours_booked: float | None = None
    no_shows: int | None = None
    hours_unbooked: float | None = None
    hours_freed: float | None = None
    hours_freeable: float | None = None
    share_calendar_read: float | None = None


class _BookingColumns(NamedTuple):
    rooms: Integers
    starts: Integers
    ends: Integers
    grace_from: Integers
    held_until: Integers
    seen_live: Integers


class _BookingTotals(NamedTuple):
    bookings: int
    no_shows: int
    unbooked_s: int
    read_s: int
    booked_s: int
    # The time booked if every no-show had been kept to its end, and if releasing had been on.
    if_kept_s: int
    if_released_s: int


class _Comparison:
    """Some bookings, beside the quarters that are `asked` for and those that judge them."""

    def __init__(
        self, store: BookingStore, bookings: _BookingColumns, asked: Integers, room_count: int
    ) -> None:
        self.bookings = bookings
        self.grace_ends = grace_ends(
            bookings.starts, bookings.ends, bookings.grace_from, store.grace_s
        )
        self._starts = np.union1d(asked, self._quarters_to_judge_by())
        # (room, quarter)
        figures = np.zeros((4, room_count, self._starts.size), np.int16)
        self._in_use_s, self._no_sign_s, self._heard_s, self._presence_s = figures
        for start, stored in store.history.of_site_by_start(self._starts.tolist()):
            if stored[0].max() >= room_count:  # not asked for, or it has only just joined
                stored = stored[:, stored[0] < room_count]
            cells, each = (stored[0], self._starts.searchsorted(start)), Figures(*stored[1:])
            self._in_use_s[cells], self._no_sign_s[cells] = each.in_use_s, each.no_sign_s
            self._heard_s[cells], self._presence_s[cells] = each.heard_s, each.presence_s

    def in_use_s(self, asked: Integers) -> NDArray[np.int16]:
        """(room, quarter)"""
        return self._in_use_s[:, self._starts.searchsorted(asked)]

    def verdicts(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """For each booking, whether it is a no-show, and whether it is one to release."""
        starts, ends, bookings = self._starts, self._starts + PERIOD_S, self.bookings
        # A stretch begins after a quarter with a hint or a gap, and after any that was left out.
        after_left_out = np.where(starts == np.roll(ends, 1), 0, starts)
        no_sign_since = np.maximum.accumulate(
            np.where(self._no_sign_s == PERIOD_S, after_left_out, ends), axis=1
        )
        last = starts.searchsorted(self.grace_ends) - 1
        stretch = no_sign_since[bookings.rooms, last], ends[last]
        found = is_no_show(bookings.starts, self.grace_ends, *stretch) | (bookings.seen_live > 0)
        may_have_come = (self._presence_s > 0) | (self._heard_s < PERIOD_S)
        presence = np.maximum.accumulate(np.where(may_have_come, ends, 0), axis=1)
        return found, found & nobody_came_early(bookings.starts, presence[bookings.rooms, last])

    def _quarters_to_judge_by(self) -> Integers:
        judged = self.grace_ends < END_OF_TIME
        starts, ends = self.bookings.starts[judged] - EARLY_S, self.grace_ends[judged]
        if not starts.size:
            return np.zeros(0, np.int64)
        every = np.arange(starts.min() // PERIOD_S * PERIOD_S, ends.max(), PERIOD_S)
        touched_s = RoomSpans(0, starts, ends).seconds_between(0, every, every + PERIOD_S)
        return np.asarray(every[touched_s > 0])


def booked_use(
    store: BookingStore, starts: Sequence[int], now: float, only: str | None = None
) -> dict[str, BookedUse]:
    """By room, for the part of these quarters that has passed."""
    begins = np.array([start for start in starts if start < int(now)], np.int64)
    if not begins.size:
        return {}
    if not (reads := store.reads(int(begins[0]), int(begins[-1]) + PERIOD_S, only)).size:
        return {}
    rooms = store.history.rooms(only)
    totals = _add_up(store, begins, int(now), RoomSpans(*reads), max(rooms) + 1, only)
    possible_s = int(np.minimum(int(now) - begins, PERIOD_S).sum())
    return {
        room.room: _booked_use(totals[number], possible_s)
        for number, room in rooms.items()
        if totals[number].read_s
    }


def _booked_use(totals: _BookingTotals, possible_s: int) -> BookedUse:
    return BookedUse(
        bookings=totals.bookings,
        hours_booked=round(totals.booked_s / _HOUR_S, 2),
        no_shows=totals.no_shows,
        hours_unbooked=round(totals.unbooked_s / _HOUR_S, 2),
        hours_freed=round((totals.if_kept_s - totals.booked_s) / _HOUR_S, 2),
        hours_freeable=round((totals.booked_s - totals.if_released_s) / _HOUR_S, 2),
        share_calendar_read=round(totals.read_s / possible_s, 3),
    )


def _batches(
    store: BookingStore, begins: Integers, only: str | None
) -> Iterator[tuple[Integers, int, Integers]]:
    """Some of these quarters, the start of the next batch, and the bookings that overlap them.

    The newest come first, so that each booking is fetched once, by its end.
    """
    next_start, carried = END_OF_TIME, np.zeros((len(_BookingColumns._fields), 0), np.int64)
    for first in reversed(range(0, begins.size, _QUARTERS_AT_ONCE)):
        asked = begins[first : first + _QUARTERS_AT_ONCE]
        start = int(asked[0])
        fetched = store.bookings(start, int(asked[-1]) + PERIOD_S, only, ending_by=next_start)
        table = np.hstack([carried, fetched])
        yield asked, next_start, table
        next_start, carried = start, table[:, _BookingColumns(*table).starts < start]


def _add_up(
    store: BookingStore, begins: Integers, now: int, read: RoomSpans, count: int, only: str | None
) -> list[_BookingTotals]:
    """By room id."""
    totals = np.zeros((len(_BookingTotals._fields), count))
    for asked, next_start, table in _batches(store, begins, only):
        ends = np.minimum(asked + PERIOD_S, now)
        hours, each = RoomSpans(0, asked, ends), _BookingColumns(*table)
        is_wanted = (each.rooms < count) & (hours.seconds_between(0, each.starts, each.ends) > 0)
        each = _BookingColumns(*table[:, is_wanted])
        comparison = _Comparison(store, each, asked, count)
        no_show, to_release = comparison.verdicts()
        # One that goes on into the next batch has been counted there.
        counted = each.held_until <= next_start
        counted &= hours.seconds_between(0, each.starts, each.held_until) > 0
        booked, if_kept, if_released = (
            RoomSpans(each.rooms, each.starts, until)
            for until in (
                each.held_until,
                np.where(no_show, each.ends, each.held_until),
                np.minimum(np.where(to_release, comparison.grace_ends, each.ends), each.held_until),
            )
        )
        totals += [
            np.bincount(each.rooms[counted], minlength=count),
            np.bincount(each.rooms[counted & no_show], minlength=count),
            _unbooked_s(comparison.in_use_s(asked), asked, ends, booked, read),
            *(spans.seconds_within(hours, count) for spans in (read, booked, if_kept, if_released)),
        ]
    return [_BookingTotals(*row) for row in totals.T.astype(int).tolist()]


def _unbooked_s(
    in_use_s: NDArray[np.int16],
    begins: Integers,
    ends: Integers,
    booked: RoomSpans,
    read: RoomSpans,
) -> NDArray[Any]:
    """By room. A quarter doesn't say when its use was, so only what fits in no booking counts."""
    rooms, quarters = in_use_s.nonzero()
    used = rooms, begins[quarters], ends[quarters]
    unread_s = (ends - begins)[quarters] - read.seconds_between(*used)
    beyond_s = in_use_s[rooms, quarters] - booked.seconds_between(*used) - unread_s
    return np.bincount(rooms, np.maximum(beyond_s, 0), len(in_use_s))


def bookings_of_day(
    store: BookingStore, room: str, day: date, zone: ZoneInfo
) -> list[dict[str, Any]] | None:
    """For a room's timeline. None if its calendar was not read for that day."""
    starts = [start for start, _ in quarters_of(day, day, zone)]
    span = starts[0], starts[-1] + PERIOD_S
    each = _BookingColumns(*store.bookings(*span, room))
    if not each.rooms.size:
        return [] if store.reads(*span, room).size else None
    no_shows, _ = _Comparison(store, each, np.array(starts[:1]), int(each.rooms[0]) + 1).verdicts()
    found = np.column_stack([each.starts, each.ends, each.held_until, no_shows]).tolist()

    def local(time: int) -> str:
        return datetime.fromtimestamp(time, zone).isoformat()

    return [
        {
            "start": local(start),
            "end": local(end),
            "held_until": local(held_until),
            "no_show": bool(no_show),
        }
        for start, end, held_until, no_show in sorted(found)
    ]
