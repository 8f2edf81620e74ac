"""One site's rooms and quarter-hour figures, in SQLite or PostgreSQL."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from edge_daemon.config.hub import HistorySettings
from edge_daemon.hub.history import rows
from edge_daemon.hub.history.database import Database
from edge_daemon.hub.history.disputes import Disputes, Entry
from edge_daemon.hub.history.quarters import Figures, Part
from edge_daemon.hub.history.schema import (
    CALENDAR_TABLES,
    disputed_quarters,
    headcounts,
    hub_runs,
    packed_quarters,
    quarters,
    rooms,
    rooms_of,
)
from edge_daemon.hub.history.stored_room import StoredRoom

_STARTS_PER_QUERY = 200


class History:
    """Every method may raise HistoryFailed, and does until `database` has been opened."""

    def __init__(self, settings: HistorySettings, site: str) -> None:
        self.site = site
        self.database = Database(settings)

    def rooms(self, only: str | None = None) -> dict[int, StoredRoom]:
        """By id: all of them, or `only` that one."""
        columns = [rooms.c[name] for name in StoredRoom._fields]
        query = select(rooms.c.id, *columns).where(rooms.c.site == self.site).order_by(rooms.c.id)
        if only is not None:
            query = query.where(rooms.c.room == only)
        with self.database.transaction() as connection:
            return {room_id: StoredRoom(*rest) for room_id, *rest in connection.execute(query)}

    def add_rooms(self, new: Sequence[StoredRoom]) -> None:
        values = [{"site": self.site, **room._asdict()} for room in new]
        with self.database.transaction() as connection:
            connection.execute(rooms.insert(), values)

    def update_rooms(self, changed: dict[int, StoredRoom]) -> None:
        values = [(room_id, self.site, *room) for room_id, room in changed.items()]
        with self.database.transaction() as connection:
            rows.upsert(connection, rooms, ("id", "site", *StoredRoom._fields), values)

    def rename_rooms(self, new_names: Mapping[str, str]) -> None:
        """By former name. Figures that a room already has under its new name are kept too."""
        ids = {room.room: room_id for room_id, room in self.rooms().items()}
        renamed = {ids[former]: name for former, name in new_names.items() if former in ids}
        with self.database.transaction() as connection:
            if into := {ids[name]: room_id for room_id, name in renamed.items() if name in ids}:
                self._merge_rooms(connection, into)
            for room_id, name in renamed.items():
                connection.execute(rooms.update().where(rooms.c.id == room_id).values(room=name))
            for former, name in new_names.items():
                checked = headcounts.c.site == self.site, headcounts.c.room == former
                connection.execute(headcounts.update().where(*checked).values(room=name))

    def write(self, parts: Sequence[Part], ids: Mapping[str, int]) -> None:
        """Writing the same parts again changes nothing."""
        by_quarter: defaultdict[int, list[Entry]] = defaultdict(list)
        for part in parts:
            by_quarter[part.quarter].append((ids[part.room], part.account, part.disputed_s))
        with self.database.transaction() as connection:
            disputes = Disputes(connection, self.site)
            disputed = {*disputes.starts(), *(p.quarter for p in parts if p.disputed_s is not None)}
            for start, entries in by_quarter.items():
                if start in disputed:
                    disputes.note(start, entries)
                accounts = [(room_id, account) for room_id, account, _ in entries]
                rows.add_accounts(connection, self.site, start, accounts)

    def settle_disputes(self, corrections_s: list[int], now: float) -> None:
        with self.database.transaction() as connection:
            Disputes(connection, self.site).settle(corrections_s, now)

    def starts(self) -> tuple[list[int], list[int]]:
        """The quarters that are stored, oldest first, and those of them that are in dispute."""
        with self.database.transaction() as connection:
            disputed = Disputes(connection, self.site).starts()
            return rows.stored_starts(connection, self.site), disputed

    def add_run(self, began: int, ended: int) -> list[tuple[int, int]]:
        """Note that the hub has run through this span, and give all such spans."""
        query = select(hub_runs.c.began, hub_runs.c.ended).where(hub_runs.c.site == self.site)
        with self.database.transaction() as connection:
            connection.execute(hub_runs.insert().values(site=self.site, began=began, ended=ended))
            return [(first, last) for first, last in connection.execute(query)]

    def forget_before(self, time: int) -> None:
        old_runs = hub_runs.c.site == self.site, hub_runs.c.ended < time
        with self.database.transaction() as connection:
            rows.delete_before(connection, self.site, time)
            connection.execute(hub_runs.delete().where(*old_runs))

    def of_room(self, room: str, starts: Sequence[int]) -> dict[int, Figures]:
        room_id = rooms_of(self.site).where(rooms.c.room == room).scalar_subquery()
        query = select(quarters.c.start, *rows.FIGURES).where(quarters.c.room_id == room_id)
        with self.database.transaction() as connection:
            found = connection.execute(query.where(quarters.c.start.in_(starts)))
            return {start: Figures(*figures) for start, *figures in found}

    def of_site(self, starts: Sequence[int]) -> Iterator[NDArray[np.int32]]:
        """For each quarter stored: (the id and then the Figures, room)."""
        return (quarter for _, quarter in self.of_site_by_start(starts))

    def of_site_by_start(self, starts: Sequence[int]) -> Iterator[tuple[int, NDArray[np.int32]]]:
        """The same, each with its start."""
        packed = packed_quarters.c
        query = select(packed.start, packed.figures).where(packed.site == self.site)
        with self.database.transaction() as connection:
            for first in range(0, len(starts), _STARTS_PER_QUERY):
                some = packed.start.in_(starts[first : first + _STARTS_PER_QUERY])
                for start, blob in connection.execute(query.where(some)):
                    yield start, rows.unpack(blob)

    def use_of_site(self, starts: Sequence[int]) -> dict[int, NDArray[np.int32]]:
        """Of a day's quarters, by start: (the id, `heard_s` and `in_use_s`, room by id)."""
        packed = packed_quarters.c
        query = select(packed.start, packed.figures).where(packed.site == self.site)
        with self.database.transaction() as connection:
            found = connection.execute(query.where(packed.start.in_(starts)))
            return {start: rows.unpack_use(blob) for start, blob in found}

    def _merge_rooms(self, connection: Connection, into: dict[int, int]) -> None:
        """Give each key's figures to its value, and delete it. Both are ids."""
        for start in rows.stored_starts(connection, self.site):
            if found := rows.read_accounts(connection, start, into):
                rows.write_accounts(connection, self.site, start, dict.fromkeys(found))
                accounts = [(into[room_id], account) for room_id, account in found.items()]
                rows.add_accounts(connection, self.site, start, accounts)
        for table in CALENDAR_TABLES:
            own = table.c.room_id.in_(into)
            found_rows = connection.execute(table.select().where(own))
            moved = [(into[room_id], *rest) for room_id, *rest in found_rows]
            rows.upsert(connection, table, table.c.keys(), moved)
            connection.execute(table.delete().where(own))
        both = disputed_quarters.c.room_id.in_([*into, *into.values()])
        connection.execute(disputed_quarters.delete().where(both))
        connection.execute(rooms.delete().where(rooms.c.id.in_(into)))
