"""Copies of an SQLite history: one each day, and one on request."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from sqlalchemy import Connection

from edge_daemon.config.hub import HistorySettings
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.hub.history import rows, sqlite_file
from edge_daemon.hub.history.database import FAILURES, cause_of, fix_for, sqlite_engine

DAILY_BACKUPS = 3
_SQLITE_HEADER = b"SQLite format 3\0"


def back_up(settings: HistorySettings, target: Path) -> None:
    """It leaves the history as it is, so it is safe beside a hub of any release."""
    if settings.is_postgresql:
        raise UsageError("The history is in PostgreSQL. Back it up with pg_dump.")
    database = Path(settings.database)
    if not database.is_file():
        raise UsageError(
            f"There is no history at {database}. If the hub runs under systemd, set "
            "STATE_DIRECTORY=/var/lib/hushcount-hub for this command."
        )
    with _explained(f"Can't back up {database} to {target}"):
        if target.exists() and (target.samefile(database) or not _may_replace(target)):
            raise UsageError(f"{target} is there already, and is no backup. Choose another name.")
        sqlite_file.back_up(database, target)


class DailyBackups:
    """Each method may raise HushcountError."""

    def __init__(self, database: Path, folder: Path, site: str) -> None:
        self._database = database
        self._folder = folder
        self._site = site
        self._name = re.compile(rf"{re.escape(database.stem)}-(\d{{4}}-\d\d-\d\d)\.sqlite")

    def make(self, today: date) -> None:
        target = self._folder / f"{self._database.stem}-{today}.sqlite"
        with _explained(f"Can't back up {self._database} to {target}"):
            if not target.exists():
                self._folder.mkdir(0o700, parents=True, exist_ok=True)
                for left in self._folder.glob("*.partial"):  # by a crash
                    if self._name.fullmatch(left.stem):
                        left.unlink()
                sqlite_file.back_up(self._database, target)

    def forget_before(self, time: int) -> None:
        for path in self._by_day().values():
            with _opened(path) as connection:
                rows.delete_before(connection, self._site, time)

    def thin(self, today: date, history_begins: float) -> list[Path]:
        """Keep the newest few, and any that reach further back than the history. Gives those."""
        by_day, fuller = self._by_day(), []
        # By distance, so that one named by a wrong clock doesn't pass for the newest for years.
        for place, day in enumerate(sorted(by_day, key=lambda day: abs(day - today))):
            with _opened(path := by_day[day]) as connection:
                starts = rows.stored_starts(connection, self._site)
            if starts and starts[0] < history_begins:
                fuller.append(path)
            elif place >= DAILY_BACKUPS:
                with _explained(f"Can't delete the backup {path}"):
                    path.unlink()
        return fuller

    def _by_day(self) -> dict[date, Path]:
        found = {}
        for path in self._folder.glob("*.sqlite"):
            if named := self._name.fullmatch(path.name):
                with suppress(ValueError):
                    found[date.fromisoformat(named[1])] = path
        return found


def _may_replace(path: Path) -> bool:
    """Only an earlier backup, which has no log beside it, or an empty file."""
    if not path.is_file() or Path(f"{path}-wal").exists():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) in (_SQLITE_HEADER, b"")


@contextmanager
def _opened(path: Path) -> Iterator[Connection]:
    engine = sqlite_engine(path)
    try:
        with engine.begin() as connection:
            yield connection
    except FAILURES as error:
        raise HushcountError(
            f"Can't use the backup {path}: {cause_of(error)}. Move it out of that folder."
        ) from None
    finally:
        engine.dispose()


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        fix = fix_for(error) or "Check that the backup's folder exists, and can be written to."
        raise HushcountError(f"{what}: {cause_of(error)}. {fix}") from None
