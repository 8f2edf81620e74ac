"""Each room's BACnet number, which moves only when the list of rooms says so.

The numbers are in a file as well as in the history, so that they outlast the loss of either.
"""

import json
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from edge_daemon.config.spreadsheet import MAX_BACNET_NUMBER, ListedRoom
from edge_daemon.host.atomic_write import write_atomically

log = logging.getLogger(__name__)

_NOT_YET = (
    "BACnet has no points for rooms without a `bacnet_number`, since their numbers are in the "
    "history. Mend the history, or give the numbers in the list of rooms."
)


class RoomNumbers:
    def __init__(self, listed: Iterable[ListedRoom], path: Path | None) -> None:
        """Without a `path`, BACnet is off and only the history holds the numbers."""
        self._path = path
        # Every number that was ever given. None if its room now has another: none is reused.
        self._rooms: dict[int, str | None] = {}
        self._numbers: dict[str, int] = {}
        self._lowest_free = 1
        self._failure: str | None = None
        # Until earlier numbers are known, a new one might be one that another room had.
        self._earlier_known = self._read()
        self._saved = dict(self._rooms)
        for room in listed:
            if number := room.bacnet_number or self._numbers.get(room.formerly or ""):
                self._give(room.room, number, room.formerly)

    @property
    def problem(self) -> str | None:
        return self._failure or (_NOT_YET if self._path and not self._earlier_known else None)

    def adopt(self, stored: Mapping[str, int]) -> None:
        """The history's numbers, wherever they conflict with nothing that is known already."""
        for room, number in stored.items():
            if number not in self._rooms:
                if room in self._numbers:
                    self._rooms[number] = None
                else:
                    self._give(room, number)
            elif room not in self._numbers:
                log.warning("The room %s gets a new BACnet number: %d is taken.", room, number)
        self._earlier_known = True

    def assign(self, rooms: Iterable[str]) -> Mapping[str, int]:
        """Every room's number, with new ones for these where they have none."""
        if not self._earlier_known:
            return self._numbers
        for room in rooms:
            while self._lowest_free in self._rooms:
                self._lowest_free += 1
            if room not in self._numbers and self._lowest_free <= MAX_BACNET_NUMBER:
                self._give(room, self._lowest_free)
        if self._path and self._rooms != self._saved:
            self._write(self._path)
        return self._numbers

    def _give(self, room: str, number: int, formerly: str | None = None) -> None:
        if (holder := self._rooms.get(number)) and holder not in (room, formerly):
            log.warning("The list gives %s BACnet number %d, which %s had.", room, number, holder)
        for name in (room, formerly, holder):
            if name in self._numbers:
                self._rooms[self._numbers.pop(name)] = None
        self._rooms[number], self._numbers[room] = room, number

    def _read(self) -> bool:
        if not self._path:
            return False
        try:
            rooms = {int(n): room for n, room in json.loads(self._path.read_bytes()).items()}
            self._numbers = {room: number for number, room in rooms.items() if room}
        except FileNotFoundError:
            return False
        except (OSError, ValueError, TypeError, AttributeError) as error:
            log.warning("Can't read %s: %s. The history's numbers are used.", self._path, error)
            return False
        self._rooms = rooms
        return True

    def _write(self, path: Path) -> None:
        try:
            write_atomically(path, json.dumps(self._rooms, indent=1, ensure_ascii=False).encode())
        except OSError as error:
            self._failure = (
                f"Can't save the rooms' BACnet numbers in {path}: {error.strerror}. "
                "Set state_folder to a folder that the hub may write to."
            )
        else:
            self._saved, self._failure = dict(self._rooms), None
