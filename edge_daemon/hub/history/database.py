"""The connection to SQLite or PostgreSQL, and what to do about each of its failures."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, QueuePool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from edge_daemon.config.hub import HistorySettings
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.hub.history import schema
from edge_daemon.hub.history.sqlite_file import SqliteFile, connect
from edge_daemon.mqtt.credentials import credential, read_password

FAILURES = SQLAlchemyError, sqlite3.Error, zlib.error, OSError
_RESTORE = (
    "If that is the right database, it is damaged. Stop the hub, move it aside, and put the "
    "newest backup in its place, as docs/history.md describes."
)
# By SQLite's name for the error, or by PostgreSQL's SQLSTATE.
_FIXES = {
    "SQLITE_BUSY": "Close the other program that is writing to it.",
    "SQLITE_FULL": "Make space on its disk.",
    "SQLITE_CORRUPT": _RESTORE,
    "SQLITE_NOTADB": _RESTORE,
    "22P05": "Its encoding can't hold a room's name. Move it, with pg_dump and pg_restore, to a "
    "database made by `createdb --encoding=UTF8 --template=template0`.",
}


class HistoryFailed(HushcountError):
    """The database is unreachable, full or damaged. The message gives the cause and the fix."""


class Database:
    """Any thread may use `transaction`. Only the recorder's opens, checks and closes it."""

    def __init__(self, settings: HistorySettings) -> None:
        self.path = None if settings.is_postgresql else Path(settings.database)
        self._engine = sqlite_engine(self.path) if self.path else _postgresql_engine(settings)
        self._place = self.path or self._engine.url.database
        self._file: SqliteFile | None = None
        self._not_open: str | None = f"The history {self._place} is not open."

    def open(self) -> None:
        """Make it or migrate it, if need be. After a failure this may be called again."""
        if self._not_open:
            self.close()
        try:
            with self._explained():
                if self.path and not self._file:
                    self._file = SqliteFile(self.path)
                with self._engine.begin() as connection:
                    version = schema.prepare(connection)
            if version != schema.VERSION:
                raise HistoryFailed(
                    f"The history has schema version {version}, and this release reads "
                    f"{schema.VERSION}. Upgrade hushcount, or set history.database to another."
                )
        except HistoryFailed as error:
            self._not_open = str(error)
            raise
        self._not_open = None

    def close(self) -> None:
        self._engine.dispose()
        if self._file:
            self._file.close()
            self._file = None

    def recover(self) -> str | None:
        """What happened, if its file was deleted or replaced. It must then be opened again."""
        with self._explained():
            happened = self._file.recover() if self._file else None
        if happened:
            self.close()
        return happened

    def checkpoint(self) -> None:
        if self._file:
            with self._explained():
                self._file.checkpoint()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        if self._not_open:
            raise HistoryFailed(self._not_open)
        with self._explained(), self._engine.begin() as connection:
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            problem = f"Can't use the history {self._place}: {cause_of(error)}."
            raise HistoryFailed(f"{problem} {fix_for(error) or self._usual_fix()}") from None

    def _usual_fix(self) -> str:
        if self.path:
            return "Check history.database, and that the hub may write to it and to its folder."
        return "Check that PostgreSQL is running, and history.database and its password."


def cause_of(error: Exception) -> str:
    found = getattr(error, "orig", error)
    return getattr(found, "strerror", None) or str(found).partition("\n")[0]


def fix_for(error: Exception) -> str | None:
    found = getattr(error, "orig", error)
    code = getattr(found, "sqlite_errorname", None) or getattr(found, "sqlstate", None)
    return _RESTORE if isinstance(found, zlib.error) else _FIXES.get(code or "")


def sqlite_engine(path: Path) -> Engine:
    return create_engine("sqlite://", creator=lambda: connect(path), poolclass=QueuePool)


def _postgresql_engine(settings: HistorySettings) -> Engine:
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
    options = {
        "connect_timeout": 5,
        "tcp_user_timeout": 20_000,
        # Without it, psycopg gives bytes for the text of an SQL_ASCII database.
        "client_encoding": "UTF8",
    }
    engine = create_engine(url, pool_pre_ping=True, connect_args=options)
    # PostgreSQL would wait for ever for another program's lock, and the hub could not stop.
    event.listen(engine, "begin", lambda c: c.exec_driver_sql("SET LOCAL lock_timeout = '5s'"))
    return engine
