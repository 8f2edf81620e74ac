"""A file for the figures that the database has not taken, so that they outlast the hub's run."""

import json
import logging
from contextlib import suppress
from pathlib import Path

from edge_daemon.errors import HushcountError
from edge_daemon.host.atomic_write import write_atomically
from edge_daemon.hub.history.quarters import Account, Part

log = logging.getLogger(__name__)


class Spool:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._in_use = False

    def read(self) -> list[Part]:
        try:
            entries = json.loads(self.path.read_bytes())
            parts = [
                Part(room, quarter, Account.from_stored(*account), disputed_s)
                for room, quarter, disputed_s, *account in entries
            ]
        except FileNotFoundError:
            return []
        except (OSError, ValueError, TypeError) as error:
            log.warning("Can't read the waiting history in %s: %s.", self.path, error)
            return []
        self._in_use = True
        return parts

    def write(self, parts: list[Part]) -> None:
        entries = [[p.room, p.quarter, p.disputed_s, *p.account.to_list()] for p in parts]
        try:
            write_atomically(self.path, json.dumps(entries).encode(), secret=True)
        except OSError as error:
            raise HushcountError(f"Can't write {self.path}: {error.strerror}.") from None
        self._in_use = True

    def clear(self) -> None:
        """All that it held is in the database. If it stays, writing it again does no harm."""
        if self._in_use:
            self._in_use = False
            with suppress(OSError):
                self.path.unlink()
