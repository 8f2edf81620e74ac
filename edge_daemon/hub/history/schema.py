"""The history's tables. They are a released format: docs/history.md describes them."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Integer,
    LargeBinary,
    MetaData,
    Select,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    false,
    func,
    select,
    text,
)
from sqlalchemy.schema import CreateColumn

VERSION = 2

_tables = MetaData()
schema_version = Table("schema_version", _tables, Column("version", Integer, primary_key=True))
rooms = Table(
    "rooms",
    _tables,
    Column("id", Integer, primary_key=True),
    Column("site", Text, nullable=False),
    Column("room", Text, nullable=False),
    Column("name", Text),
    Column("floor", Text),
    Column("capacity", Integer),
    Column("last_heard", BigInteger),
    Column("ever_listed", Boolean, nullable=False, server_default=false()),
    Column("bacnet_number", Integer),
    Column("clock_error_s", BigInteger, nullable=False, server_default=text("0")),
    UniqueConstraint("site", "room"),
)
# Ordered by time, so that a write touches few pages however many rooms there are.
quarters = Table(
    "quarters",
    _tables,
    Column("start", BigInteger, primary_key=True),
    Column("room_id", Integer, primary_key=True),
    Column("heard_s", SmallInteger, nullable=False),
    Column("in_use_s", SmallInteger, nullable=False),
    Column("person_s", SmallInteger, nullable=False),
    Column("high_s", SmallInteger, nullable=False),
    Column("peak", SmallInteger, nullable=False),
    Column("peak_high", SmallInteger, nullable=False),
    Column("includes_hold", SmallInteger, nullable=False),
    Column("counted_until", BigInteger, nullable=False),
    Column("gaps", Text),
    Column("seats_s", SmallInteger, nullable=False, server_default=text("0")),
    Column("voices_s", SmallInteger, nullable=False, server_default=text("0")),
    Column("presence_s", SmallInteger, nullable=False, server_default=text("0")),
    Column("no_sign_s", SmallInteger, nullable=False, server_default=text("0")),
    sqlite_with_rowid=False,
)
# The same figures, all of a site's rooms to a row: a month is 3,000 rows instead of millions.
packed_quarters = Table(
    "packed_quarters",
    _tables,
    Column("site", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("figures", LargeBinary, nullable=False),
)
# What went into the rows of `quarters` that were written while the hub's clock was in dispute.
disputed_quarters = Table(
    "disputed_quarters",
    _tables,
    Column("start", BigInteger, primary_key=True),
    Column("room_id", Integer, primary_key=True),
    Column("accounts", Text, nullable=False),
)
# When each room was booked. Nothing says by whom, or for what.
bookings = Table(
    "bookings",
    _tables,
    Column("room_id", Integer, primary_key=True),
    Column("ends", BigInteger, primary_key=True),
    Column("starts", BigInteger, primary_key=True),
    Column("grace_from", BigInteger, nullable=False),
    Column("held_until", BigInteger, nullable=False),
    Column("no_show", Boolean, nullable=False),
    Column("release_tried", Boolean, nullable=False),
    sqlite_with_rowid=False,
)
# The spans for which each room's calendar was read. Outside them, it may have been booked.
calendar_reads = Table(
    "calendar_reads",
    _tables,
    Column("room_id", Integer, primary_key=True),
    Column("ends", BigInteger, primary_key=True),
    Column("starts", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
CALENDAR_TABLES = bookings, calendar_reads
# The stretches of time through which a site's hub has run. They count towards keep_days.
hub_runs = Table(
    "hub_runs",
    _tables,
    Column("site", Text, nullable=False),
    Column("began", BigInteger, nullable=False),
    Column("ended", BigInteger, nullable=False),
)
# By the room's name, since a room can be checked before it has a row in `rooms`.
headcounts = Table(
    "headcounts",
    _tables,
    Column("id", Text, primary_key=True),
    Column("site", Text, nullable=False),
    Column("room", Text, nullable=False),
    Column("start", BigInteger, nullable=False),
    Column("people", SmallInteger, nullable=False),
    Column("occupied", Boolean),
    Column("in_use", Boolean),
    Column("basis", Text),
    Column("participants", SmallInteger),
    Column("participants_low", SmallInteger),
    Column("participants_high", SmallInteger),
)

_ADDED_IN_2 = {
    rooms: ("ever_listed", "bacnet_number", "clock_error_s"),
    quarters: ("gaps", "seats_s", "voices_s", "presence_s", "no_sign_s"),
}


def rooms_of(site: str) -> Select[Any]:
    """Their ids, as a subquery."""
    return select(rooms.c.id).where(rooms.c.site == site)


def prepare(connection: Connection) -> int:
    """Make the tables or migrate them, and give their version. A later one is left untouched."""
    schema_version.create(connection, checkfirst=True)
    found: int | None = connection.scalar(select(schema_version.c.version))
    if found is None:
        _tables.create_all(connection)
        connection.execute(schema_version.insert().values(version=VERSION))
    elif found == 1:
        _migrate_from_1(connection)
    return max(found or VERSION, VERSION)


def _migrate_from_1(connection: Connection) -> None:
    """It rewrites no figures, so a year of them takes no longer than a day."""
    # This comes first: it begins SQLite's transaction, and holds off another site's hub.
    claim = schema_version.update().where(schema_version.c.version == 1).values(version=2)
    if not connection.execute(claim).rowcount:
        return
    for table, names in _ADDED_IN_2.items():
        for name in names:
            column = CreateColumn(table.c[name]).compile(connection)
            connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD COLUMN {column}")
    _tables.create_all(connection, CALENDAR_TABLES)
    disputed_quarters.create(connection)
    hub_runs.create(connection)
    headcounts.create(connection)
    # Release 0.3.0 kept no record of its runs, so all the time that its figures span counts.
    packed = packed_quarters.c
    spans = select(packed.site, func.min(packed.start), func.max(packed.start))
    connection.execute(hub_runs.insert().from_select(hub_runs.c.keys(), spans.group_by("site")))
    # Only the list gives a floor or seats.
    listed = rooms.c.floor.is_not(None) | rooms.c.capacity.is_not(None)
    connection.execute(rooms.update().values(bacnet_number=rooms.c.id, ever_listed=listed))
