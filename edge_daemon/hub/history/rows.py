"""One quarter's rows for a site: each room's own, and the packed one that reports read."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table, bindparam, select

from edge_daemon.hub.history.quarters import Account, Figures, merged
from edge_daemon.hub.history.schema import (
    CALENDAR_TABLES,
    calendar_reads,
    disputed_quarters,
    headcounts,
    packed_quarters,
    quarters,
    rooms_of,
)

FIGURES = [quarters.c[name] for name in Figures._fields]
_COLUMNS = "start", "room_id", "counted_until", "gaps", *Figures._fields
# A packed quarter's rows: the room's id, then its Figures.
_PACKED_ROWS = 1 + len(Figures._fields)
_PACKED_TYPE = "<i4"
# The id, `heard_s` and `in_use_s` are a zlib stream of their own, since the trend needs no more.
_USE_ROWS = 3
# Schema 1 packed fewer rows, in one stream with no mark in front. Those are read as they are.
_PACKED_MARK = b"\x02"
_PACKED_ROWS_IN_1 = 8

# Built once, since that takes longer than running them for a quarter of a small site.
_READ_ACCOUNTS = select(
    quarters.c.room_id, quarters.c.counted_until - quarters.c.start, quarters.c.gaps, *FIGURES
).where(quarters.c.start == bindparam("start"), quarters.c.room_id.in_(bindparam("ids")))
_PACKED_KEY = [packed_quarters.c[name] == bindparam(name) for name in ("site", "start")]
_READ_PACKED = select(packed_quarters.c.figures).where(*_PACKED_KEY)


def read_accounts(connection: Connection, start: int, ids: Collection[int]) -> dict[int, Account]:
    found = connection.execute(_READ_ACCOUNTS, {"start": start, "ids": list(ids)})
    return {room_id: Account.from_stored(*rest) for room_id, *rest in found}


def add_accounts(
    connection: Connection, site: str, start: int, new: list[tuple[int, Account]]
) -> None:
    """Each with its room's id. Adding the same again changes nothing."""
    stored = read_accounts(connection, start, {room_id for room_id, _ in new})
    changed = {}
    for room_id, account in new:
        if (after := merged(before := stored.get(room_id), account)) is not before:
            stored[room_id] = changed[room_id] = after
    write_accounts(connection, site, start, changed)


def write_accounts(
    connection: Connection, site: str, start: int, changed: Mapping[int, Account | None]
) -> None:
    """By room id. None removes that room's row."""
    if not changed:
        return
    kept = {room_id: account for room_id, account in changed.items() if account}
    if removed := changed.keys() - kept.keys():
        connection.execute(
            quarters.delete().where(quarters.c.start == start, quarters.c.room_id.in_(removed))
        )
    upsert(connection, quarters, _COLUMNS, [_row(start, *item) for item in kept.items()])
    key = {"site": site, "start": start}
    new = [(room_id, *account.figures) for room_id, account in kept.items()]
    table = np.array(new, _PACKED_TYPE).reshape(-1, _PACKED_ROWS).T
    if blob := connection.scalar(_READ_PACKED, key):
        before = unpack(blob)
        table = np.hstack([before[:, ~np.isin(before[0], list(changed))], table])
    if table.size:
        streams = np.split(table[:, table[0].argsort()], [_USE_ROWS])
        blob = _PACKED_MARK + b"".join(zlib.compress(rows.tobytes(), 1) for rows in streams)
        upsert(connection, packed_quarters, ("site", "start", "figures"), [(site, start, blob)])
    else:
        connection.execute(packed_quarters.delete().where(*_PACKED_KEY), key)


def delete_before(connection: Connection, site: str, time: int) -> None:
    for table in CALENDAR_TABLES:
        own = table.c.room_id.in_(rooms_of(site))
        connection.execute(table.delete().where(table.c.ends <= time, own))
    reads = calendar_reads.c
    partly_old = reads.starts < time, reads.room_id.in_(rooms_of(site))
    connection.execute(calendar_reads.update().where(*partly_old).values(starts=time))
    for table in (quarters, disputed_quarters):
        own = table.c.room_id.in_(rooms_of(site))
        connection.execute(table.delete().where(table.c.start < time, own))
    for table in (packed_quarters, headcounts):
        connection.execute(table.delete().where(table.c.site == site, table.c.start < time))


def stored_starts(connection: Connection, site: str) -> list[int]:
    """The quarters in which any of the site's rooms was heard, oldest first."""
    packed = packed_quarters.c
    query = select(packed.start).where(packed.site == site).order_by(packed.start)
    return list(connection.scalars(query))


def unpack(blob: bytes) -> NDArray[np.int32]:
    """(the id and then the figures, room)"""
    if blob.startswith(_PACKED_MARK):
        first = zlib.decompressobj()
        use = first.decompress(blob[1:])
        return _as_rows(use + zlib.decompress(first.unused_data), _PACKED_ROWS)
    old = _as_rows(zlib.decompress(blob), _PACKED_ROWS_IN_1)
    return np.pad(old, ((0, _PACKED_ROWS - _PACKED_ROWS_IN_1), (0, 0)))


def unpack_use(blob: bytes) -> NDArray[np.int32]:
    """(the id, `heard_s` and `in_use_s`, room)"""
    if blob.startswith(_PACKED_MARK):
        return _as_rows(zlib.decompress(blob[1:]), _USE_ROWS)
    return unpack(blob)[:_USE_ROWS]


def _as_rows(packed: bytes, rows: int) -> NDArray[np.int32]:
    return np.frombuffer(packed, _PACKED_TYPE).reshape(rows, -1)


def upsert(
    connection: Connection, table: Table, columns: Sequence[str], rows: list[tuple[Any, ...]]
) -> None:
    """Insert the rows, or replace those with their keys.

    It is plain SQL, since SQLAlchemy takes longer to prepare each row than SQLite to store it.
    """
    key = table.primary_key.columns.keys()
    marks = ["?" if connection.dialect.name == "sqlite" else "%s"] * len(columns)
    updates = [f"{name} = excluded.{name}" for name in columns if name not in key]
    statement = (
        f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES ({', '.join(marks)}) "
        f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {', '.join(updates)}"
    )
    if rows:
        connection.exec_driver_sql(statement, rows)


def _row(start: int, room_id: int, account: Account) -> tuple[Any, ...]:
    until, gaps = account.coverage()
    return start, room_id, start + until, gaps, *account.figures
