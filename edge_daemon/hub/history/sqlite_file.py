"""An SQLite history as a file, which people copy, delete and replace while the hub runs."""

import sqlite3
from contextlib import closing
from pathlib import Path


def connect(path: Path, mode: str = "rw") -> sqlite3.Connection:
    """Only the mode "rwc" makes a file that is not there."""
    address = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(address, uri=True, check_same_thread=False)


def copy(source: sqlite3.Connection, target: Path) -> None:
    """All of it as it was at one moment, in one file. It fails on any damaged page."""
    partial = target.with_name(f"{target.name}.partial")
    partial.unlink(missing_ok=True)
    partial.touch(0o600)
    try:
        source.execute("VACUUM INTO ?", [str(partial.absolute())])
        # SQLite would apply an older database's log to the copy.
        for suffix in ("-wal", "-shm"):
            Path(f"{target}{suffix}").unlink(missing_ok=True)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def back_up(database: Path, target: Path) -> None:
    with closing(connect(database, "ro")) as source:
        source.execute("SELECT count(*) FROM sqlite_master")  # or damage is blamed on the target
        copy(source, target)


class SqliteFile:
    """Holds the file open, so that its data outlasts its name."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = connect(path, "rwc")
        try:
            # So that a report never waits for a write.
            self._connection.execute("PRAGMA journal_mode=WAL")
            self._connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
            self._connection.execute("PRAGMA busy_timeout=0")
            self._inode = path.stat().st_ino
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def checkpoint(self) -> None:
        """Move the log into the file, unless a report is reading: a plain copy is then current."""
        self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def recover(self) -> str | None:
        """What happened, if the path no longer leads to this file. A deleted one is put back."""
        if not self._path.exists():
            copy(self._connection, self._path)
            return (
                f"The history {self._path} was deleted or moved while the hub ran, and the hub "
                "has put it back. To remove it for good, stop the hub first."
            )
        if self._path.stat().st_ino != self._inode:
            return (
                f"The history {self._path} was replaced while the hub ran. The hub now writes to "
                "the new file. If that was a mistake, stop the hub and restore a backup."
            )
        return None
