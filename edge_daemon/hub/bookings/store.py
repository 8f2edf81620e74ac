"""The bookings in the history. Only their times are kept, and what became of them."""

import threading
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Select, Table, select, true

from edge_daemon.hub.calendars.booking import Booking
from edge_daemon.hub.history import rows
from edge_daemon.hub.history.schema import bookings, calendar_reads, rooms, rooms_of
from edge_daemon.hub.history.store import History
from edge_daemon.messages.payload import END_OF_TIME


class StoredBooking(NamedTuple):
    starts: int
    ends: int
    grace_from: int
    held_until: int  # earlier than `ends` if it left the calendar before that
    no_show: bool = False  # as seen live; the stored quarters may show it too
    release_tried: bool = False


class CalendarReading(NamedTuple):
    """All of a room's bookings in a span, as its calendar listed them `at` a time within it."""

    since: int
    at: int
    until: int
    listed: list[StoredBooking]

    def followed_by(self, later: "CalendarReading") -> "CalendarReading":
        earlier = [booking for booking in self.listed if booking.ends <= later.since]
        return later._replace(since=min(self.since, later.since), listed=earlier + later.listed)


class BookingStore:
    """Every method may raise HistoryFailed."""

    def __init__(self, history: History, grace_s: int) -> None:
        self.history = history
        self.grace_s = grace_s
        # Saving rewrites whole rows, so it must not undo a claim from another thread.
        self._writing = threading.Lock()

    def save(self, readings: Mapping[str, CalendarReading]) -> set[str]:
        """Gives the rooms that were saved. The history may not know the others yet."""
        known = rooms_of(self.history.site).add_columns(rooms.c.room)
        with self._writing, self.history.database.transaction() as connection:
            found = connection.execute(known.where(rooms.c.room.in_(readings))).all()
            for room_id, room in found:
                self._save(connection, room_id, readings[room])
        return {room for _, room in found}

    def note_no_show(self, room: str, booking: Booking) -> None:
        self._update(room, booking, true(), no_show=True)

    def claim_release(self, room: str, booking: Booking) -> bool:
        """True only once for each booking, whatever happens to the hub afterwards."""
        untried = bookings.c.release_tried.is_(False)
        return self._update(room, booking, untried, no_show=True, release_tried=True)

    def bookings(
        self, begin: int, end: int, only: str | None, ending_by: int = END_OF_TIME
    ) -> NDArray[np.int64]:
        """Those that overlap: (the room's id and then a StoredBooking up to `no_show`, booking)."""
        columns = bookings.c.room_id, *bookings.c[StoredBooking._fields[:-1]]
        query = select(*columns).where(*self._overlapping(bookings, begin, end, only))
        return self._columns(query.where(bookings.c.ends <= ending_by))

    def reads(self, begin: int, end: int, only: str | None) -> NDArray[np.int64]:
        """The spans for which calendars were read: (the room's id, start and end, span)."""
        query = select(*calendar_reads.c["room_id", "starts", "ends"])
        return self._columns(query.where(*self._overlapping(calendar_reads, begin, end, only)))

    def _overlapping(
        self, table: Table, begin: int, end: int, only: str | None
    ) -> list[ColumnElement[bool]]:
        return [table.c.room_id.in_(self._ids(only)), table.c.ends > begin, table.c.starts < end]

    def _columns(self, query: Select[Any]) -> NDArray[np.int64]:
        with self.history.database.transaction() as connection:
            # From the driver's own cursor, since a large site's year has millions of rows.
            cursor: Any = connection.execute(query).cursor
            values = chain.from_iterable(cursor)
            return np.fromiter(values, np.int64).reshape(-1, len(query.selected_columns)).T

    def _ids(self, only: str | None) -> Select[Any]:
        ids = rooms_of(self.history.site)
        return ids if only is None else ids.where(rooms.c.room == only)

    def _update(
        self, room: str, booking: Booking, condition: ColumnElement[bool], **values: bool
    ) -> bool:
        table = bookings.c
        key = table.room_id.in_(self._ids(room)), table.ends == booking.end
        update = bookings.update().where(*key, table.starts == booking.start, condition)
        with self._writing, self.history.database.transaction() as connection:
            return connection.execute(update.values(values)).rowcount > 0

    def _save(self, connection: Connection, room_id: int, reading: CalendarReading) -> None:
        read_before = _note_read(connection, room_id, reading)
        table = bookings.c
        # Later ones were not asked for. If the clock is behind, they are the whole history.
        recent = table.room_id == room_id, table.ends > reading.since, table.starts < reading.until
        query = select(*table[StoredBooking._fields]).where(*recent)
        stored = {StoredBooking(*row) for row in connection.execute(query)}
        wanted = set(_reconciled(stored, reading, read_before, self.grace_s))
        for old in stored - wanted:
            key = table.starts == old.starts, table.ends == old.ends
            connection.execute(bookings.delete().where(*recent, *key))
        new = [(room_id, *booking) for booking in wanted - stored]
        rows.upsert(connection, bookings, ("room_id", *StoredBooking._fields), new)


def _reconciled(
    stored: set[StoredBooking], reading: CalendarReading, read_before: int, grace_s: int
) -> Iterable[StoredBooking]:
    """What the calendar lists, and what it has dropped but did take up the room."""
    listed = {(each.starts, each.ends): each for each in reading.listed}
    unmatched = {(each.starts, each.ends): each for each in stored}
    gone = (each for key, each in unmatched.items() if key not in listed)
    # One that was made longer or shorter is still the same booking.
    resizable = {each.starts: (each.starts, each.ends) for each in gone if _was_listed(each)}
    for key, new in listed.items():
        old_key = key if key in unmatched else resizable.pop(new.starts, key)
        yield unmatched.pop(old_key, new)._replace(ends=new.ends, held_until=new.ends)
    for old in unmatched.values():
        outlasted_grace = read_before >= min(old.grace_from + grace_s, old.ends)
        # Some feeds drop each booking when it ends.
        ran_out = old.starts <= read_before and old.ends <= reading.at
        if not _was_listed(old):
            yield old
        elif old.no_show or outlasted_grace or ran_out:
            yield old._replace(held_until=min(old.ends, max(reading.at, old.starts)))


def _was_listed(booking: StoredBooking) -> bool:
    return booking.held_until == booking.ends


def _note_read(connection: Connection, room_id: int, reading: CalendarReading) -> int:
    """Join it to the spans that it touches. Gives the time of the reading before, or 0."""
    table = calendar_reads.c
    touching = table.room_id == room_id, table.ends >= reading.since, table.starts <= reading.at
    spans = connection.execute(select(table.starts, table.ends).where(*touching)).all()
    connection.execute(calendar_reads.delete().where(*touching))
    since = min([reading.since, *(span.starts for span in spans)])
    read_before = max((span.ends for span in spans), default=0)
    until = max(read_before, reading.at)  # the clock may have gone back
    connection.execute(calendar_reads.insert().values(room_id=room_id, starts=since, ends=until))
    return min(read_before, reading.at)
