"""Past bookings against use, worked out from the stored quarters when somebody asks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from edge_daemon.hub.bookings.rule import grace_ends, is_no_show
from edge_daemon.hub.bookings.spans import Integers, RoomSpans
from edge_daemon.hub.bookings.store import BookingStore
from edge_daemon.hub.history.quarters import Figures
from edge_daemon.hub.reports.periods import quarters_of
from edge_daemon.messages.payload import END_OF_TIME
from edge_daemon.messages.summary import PERIOD_S

_HOUR_S = 3600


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


class _NoShowSearch:
    """Give it the `quarters` that it asks for, oldest first. Others do no harm."""

    def __init__(self, bookings: _BookingColumns, grace_s: int, room_count: int) -> None:
        self._bookings = bookings
        self.grace_ends = grace_ends(bookings.starts, bookings.ends, bookings.grace_from, grace_s)
        self.found: NDArray[np.bool_] = bookings.seen_live > 0
        self._order = self.grace_ends.argsort()
        self._sorted_ends = self.grace_ends[self._order]
        # Each room's latest run of whole quarters with no sign of anybody.
        self._since, self._until = np.zeros((2, room_count), np.int64)

    def quarters(self) -> list[int]:
        """Those that a grace period touches, which may lie outside the report's hours."""
        judged = self.grace_ends < END_OF_TIME
        if not judged.any():
            return []
        starts, ends = self._bookings.starts[judged], self.grace_ends[judged]
        every = np.arange(starts.min() // PERIOD_S * PERIOD_S, ends.max(), PERIOD_S)
        touched = RoomSpans(0, starts, ends).seconds_between(0, every, every + PERIOD_S) > 0
        return list(every[touched].tolist())

    def take(self, start: int, rooms: Integers, no_sign_s: NDArray[np.int32]) -> None:
        empty, end = rooms[no_sign_s == PERIOD_S], start + PERIOD_S
        self._since[empty[self._until[empty] != start]] = start
        self._until[empty] = end
        first, last = self._sorted_ends.searchsorted([start, end], "right")
        due = self._order[first:last]
        stretch = self._since[self._bookings.rooms[due]], self._until[self._bookings.rooms[due]]
        self.found[due] |= is_no_show(self._bookings.starts[due], self.grace_ends[due], *stretch)


def booked_use(
    store: BookingStore, starts: Sequence[int], now: float, only: str | None = None
) -> dict[str, BookedUse]:
    """By room, for the part of these quarters that has passed."""
    begins = np.array([start for start in starts if start < int(now)], np.int64)
    ends = np.minimum(begins + PERIOD_S, int(now))
    if not begins.size:
        return {}
    span = int(begins[0]), int(ends[-1])
    if not (reads := store.reads_between(*span, only)).size:
        return {}
    hours, read = RoomSpans(0, begins, ends), RoomSpans(*reads)
    table = store.bookings_between(*span, only)
    each = _BookingColumns(*table)
    each = _BookingColumns(*table[:, hours.seconds_between(0, each.starts, each.held_until) > 0])
    names = store.history.rooms(only)
    count = max(names) + 1
    booked = RoomSpans(each.rooms, each.starts, each.held_until)

    search, unbooked_s = _NoShowSearch(each, store.grace_s, count), np.zeros(count)
    asked = set(begins.tolist())
    for start, rooms, figures in _quarters(store, {*asked, *search.quarters()}, count):
        search.take(start, rooms, figures.no_sign_s)
        if start in asked:
            used = figures.in_use_s > 0
            quarter = rooms[used], start, min(start + PERIOD_S, int(now))
            # A quarter doesn't say when its use was, so only what can lie in no booking counts.
            unread_s = quarter[2] - start - read.seconds_between(*quarter)
            beyond_s = figures.in_use_s[used] - booked.seconds_between(*quarter) - unread_s
            unbooked_s[rooms[used]] += np.maximum(beyond_s, 0)

    def held_s(no_shows_until: Integers) -> NDArray[Any]:
        """The time booked, had each no-show held its room until then."""
        until = np.where(search.found, no_shows_until, each.held_until)
        return RoomSpans(each.rooms, each.starts, until).seconds_within(hours, count)

    booked_s, read_s = booked.seconds_within(hours, count), read.seconds_within(hours, count)
    freed_s = held_s(each.ends) - booked_s
    freeable_s = booked_s - held_s(np.minimum(search.grace_ends, each.held_until))
    bookings = np.bincount(each.rooms, minlength=count)
    no_shows = np.bincount(each.rooms[search.found], minlength=count)
    possible_s = int((ends - begins).sum())
    return {
        room.room: BookedUse(
            int(bookings[number]),
            _hours(booked_s[number]),
            int(no_shows[number]),
            _hours(unbooked_s[number]),
            _hours(freed_s[number]),
            _hours(freeable_s[number]),
            round(float(read_s[number]) / possible_s, 3),
        )
        for number, room in names.items()
        if read_s[number]
    }


def bookings_of_day(
    store: BookingStore, room: str, day: date, zone: ZoneInfo
) -> list[dict[str, Any]] | None:
    """For a room's timeline. None if its calendar was not read for that day."""
    starts = [start for start, _ in quarters_of(day, day, zone)]
    span = starts[0], starts[-1] + PERIOD_S
    each = _BookingColumns(*store.bookings_between(*span, room))
    if not each.rooms.size:
        return [] if store.reads_between(*span, room).size else None
    count = int(each.rooms[0]) + 1
    search = _NoShowSearch(each, store.grace_s, count)
    for start, rooms, figures in _quarters(store, set(search.quarters()), count):
        search.take(start, rooms, figures.no_sign_s)

    def local(time: int) -> str:
        return datetime.fromtimestamp(time, zone).isoformat()

    columns = each.starts, each.ends, each.held_until, search.found
    return [
        {
            "start": local(start),
            "end": local(end),
            "held_until": local(held_until),
            "no_show": no_show,
        }
        for start, end, held_until, no_show in sorted(
            zip(*map(np.ndarray.tolist, columns), strict=True)
        )
    ]


def _quarters(
    store: BookingStore, starts: set[int], room_count: int
) -> Iterator[tuple[int, Integers, Any]]:
    """Oldest first: each one's start, its rooms' ids, and their Figures, each of them an array."""
    for start, quarter in store.history.of_site_by_start(sorted(starts)):
        if quarter[0].max() >= room_count:  # not asked for, or it has only just joined
            quarter = quarter[:, quarter[0] < room_count]
        yield start, quarter[0].astype(np.int64), Figures(*quarter[1:])


def _hours(seconds: float) -> float:
    return round(float(seconds) / _HOUR_S, 2)
