"""The history's tables. They are a released format: docs/history.md describes them."""

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    select,
)

from edge_daemon.errors import UsageError

VERSION = 1

_tables = MetaData()
schema_version = Table("schema_version", _tables, Column("version", Integer, primary_key=True))
# Rows are never deleted, since BACnet's object numbers come from `id`.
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


def prepare(connection: Connection) -> None:
    """Make the tables of an empty database, and leave one of a later release untouched."""
    schema_version.create(connection, checkfirst=True)
    found = connection.scalar(select(schema_version.c.version))
    if found is None:
        _tables.create_all(connection)
        connection.execute(schema_version.insert().values(version=VERSION))
    elif found != VERSION:
        raise UsageError(
            f"The history has schema version {found}, and this release reads {VERSION}. "
            "Upgrade hushcount, or set history.database to another database."
        )
