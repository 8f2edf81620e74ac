"""One site's quarter-hour figures, in SQLite or PostgreSQL."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import URL, Connection, Engine, Table, create_engine, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from edge_daemon.config.hub import HistorySettings
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.hub.history import schema
from edge_daemon.hub.history.quarters import Figures, Part, extended
from edge_daemon.hub.history.schema import packed_quarters, quarters, rooms
from edge_daemon.mqtt.credentials import credential, read_password

# A packed quarter's rows: the room's id, then Figures without `counted_until`.
_PACKED_ROWS = len(Figures._fields)
_PACKED_TYPE = "<i4"
_STARTS_PER_QUERY = 200
_FIGURES = [quarters.c[name] for name in Figures._fields]


class HistoryFailed(HushcountError):
    """The database is unreachable, full or damaged."""


class StoredRoom(NamedTuple):
    room: str
    name: str | None
    floor: str | None
    capacity: int | None
    last_heard: int | None


class History:
    def __init__(self, settings: HistorySettings, site: str) -> None:
        self._site = site
        self._engine = _engine(settings)
        self._place = self._engine.url.database
        self._own_rooms = select(rooms.c.id).where(rooms.c.site == site)
        with self._transaction() as connection:
            if not settings.is_postgresql:
                # So that a report never waits for a write.
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            schema.prepare(connection)

    def close(self) -> None:
        self._engine.dispose()

    def rooms(self) -> dict[int, StoredRoom]:
        """By number, which a room keeps for as long as the database lasts."""
        columns = [rooms.c[name] for name in StoredRoom._fields]
        query = select(rooms.c.id, *columns).where(rooms.c.site == self._site).order_by(rooms.c.id)
        with self._transaction() as connection:
            return {number: StoredRoom(*rest) for number, *rest in connection.execute(query)}

    def add_rooms(self, new: Sequence[StoredRoom]) -> None:
        with self._transaction() as connection:
            connection.execute(rooms.insert(), [self._row(room) for room in new])

    def update_rooms(self, changed: dict[int, StoredRoom]) -> None:
        with self._transaction() as connection:
            rows = [{"id": number, **self._row(room)} for number, room in changed.items()]
            _upsert(connection, rooms, rows)

    def write(self, parts: Iterable[Part], numbers: dict[str, int]) -> None:
        """Writing the same parts again changes nothing."""
        by_quarter = defaultdict(list)
        for part in parts:
            by_quarter[part.quarter].append(part)
        with self._transaction() as connection:
            for start, new in by_quarter.items():
                self._write_quarter(connection, start, new, numbers)

    def forget_before(self, time: int) -> None:
        own = quarters.c.room_id.in_(self._own_rooms)
        packed = packed_quarters.c
        with self._transaction() as connection:
            connection.execute(quarters.delete().where(quarters.c.start < time, own))
            connection.execute(
                packed_quarters.delete().where(packed.site == self._site, packed.start < time)
            )

    def of_room(self, room: str, starts: Sequence[int]) -> dict[int, Figures]:
        number = self._own_rooms.where(rooms.c.room == room).scalar_subquery()
        query = select(quarters.c.start, *_FIGURES).where(quarters.c.room_id == number)
        with self._transaction() as connection:
            found = connection.execute(query.where(quarters.c.start.in_(starts)))
            return {start: Figures(*figures) for start, *figures in found}

    def of_site(self, starts: Sequence[int]) -> Iterator[NDArray[np.int32]]:
        """For each quarter stored: (the id and then the figures, room)."""
        packed = packed_quarters.c
        query = select(packed.figures).where(packed.site == self._site)
        with self._transaction() as connection:
            for first in range(0, len(starts), _STARTS_PER_QUERY):
                some = packed.start.in_(starts[first : first + _STARTS_PER_QUERY])
                for figures in connection.scalars(query.where(some)):
                    yield np.frombuffer(zlib.decompress(figures), _PACKED_TYPE).reshape(
                        _PACKED_ROWS, -1
                    )

    def _write_quarter(
        self, connection: Connection, start: int, parts: list[Part], numbers: dict[str, int]
    ) -> None:
        query = select(quarters.c.room_id, *_FIGURES).join(rooms, rooms.c.id == quarters.c.room_id)
        found = connection.execute(
            query.where(quarters.c.start == start, rooms.c.site == self._site)
        )
        figures = {number: Figures(*rest) for number, *rest in found}
        changed = {}
        for part in parts:
            before = figures.get(number := numbers[part.room])
            if (after := extended(before, part)) is not before:
                figures[number] = changed[number] = after
        if changed:
            rows = [{"start": start, "room_id": n, **new._asdict()} for n, new in changed.items()]
            _upsert(connection, quarters, rows)
            by_room = np.array(
                [(number, *rest[:-1]) for number, rest in figures.items()], _PACKED_TYPE
            )
            packed = zlib.compress(by_room.T.tobytes(), 1)
            _upsert(
                connection,
                packed_quarters,
                [{"site": self._site, "start": start, "figures": packed}],
            )

    def _row(self, room: StoredRoom) -> dict[str, Any]:
        return {"site": self._site, **room._asdict()}

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise HistoryFailed(
                f"Can't use the history {self._place}: {cause}. Check history.database."
            ) from None


def _upsert(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert the rows, or replace those with their keys."""
    is_sqlite = connection.dialect.name == "sqlite"
    insert = sqlite.insert(table) if is_sqlite else postgresql.insert(table)
    values = {c.name: insert.excluded[c.name] for c in table.c if not c.primary_key}
    connection.execute(
        insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values), rows
    )


def _engine(settings: HistorySettings) -> Engine:
    if not settings.is_postgresql:
        return create_engine(URL.create("sqlite", database=settings.database))
    try:
        url = make_url(settings.database).set(drivername="postgresql+psycopg")
    except (ArgumentError, ValueError):
        raise UsageError(
            "history.database must be like postgresql://user@host:5432/database."
        ) from None
    if settings.password_file:
        url = url.set(
            password=read_password(credential(settings.password_file), "history.password_file")
        )
    timeouts = {"connect_timeout": 5, "tcp_user_timeout": 20_000}
    return create_engine(url, pool_pre_ping=True, connect_args=timeouts)
