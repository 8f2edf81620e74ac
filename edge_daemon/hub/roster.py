"""Which rooms a site shows: those on its list, and others until they are retired."""

import logging
from collections.abc import Iterable

from edge_daemon.config.names import check_topic_level
from edge_daemon.config.reader import InvalidSetting
from edge_daemon.config.spreadsheet import MAX_ROOMS, ListedRoom
from edge_daemon.errors import HushcountError
from edge_daemon.hub.history.stored_room import StoredRoom
from edge_daemon.hub.room import RoomHealth, WatchedRoom

log = logging.getLogger(__name__)

_RUNNING = RoomHealth.OK, RoomHealth.DEAF, RoomHealth.RESTING


class CannotRetire(HushcountError):
    """The message says why, and what to do instead."""


class Roster:
    """The site calls it under its own lock."""

    def __init__(self, listed: Iterable[ListedRoom]) -> None:
        self.shown = {listing.room: WatchedRoom(listing, listed=True) for listing in listed}
        self.removals = 0
        # These still take messages, so that one whose sensor runs again comes back complete.
        self._retired: dict[str, WatchedRoom] = {}
        # Taken off the list. Each is shown only while its sensor runs.
        self._delisted: set[str] = set()
        self._expendable: list[WatchedRoom] = []
        self._warned_full = False

    def find_or_admit(self, name: str) -> WatchedRoom | None:
        if room := self.shown.get(name) or self._retired.get(name):
            return room
        try:
            check_topic_level("room", name)
        except InvalidSetting:
            return None
        if not self._make_space():
            return None
        return self.shown.setdefault(name, WatchedRoom(ListedRoom(name)))

    def restore(self, stored: StoredRoom) -> None:
        """A room that an earlier run of the hub knew. Messages may have come from it already."""
        name = stored.room
        room = self.shown.setdefault(name, WatchedRoom(ListedRoom(name)))
        room.stored_name = stored.name
        if stored.last_heard and not _has_run(room):
            room.last_heard = stored.last_heard
        if room.listed:
            return
        if stored.ever_listed:
            room.listing = ListedRoom(name, stored.name, stored.floor, stored.capacity)
            self._delisted.add(name)
        if (stored.ever_listed or not stored.last_heard) and not _is_running(room):
            self._hide(name)

    def review(self, room: WatchedRoom) -> None:
        """After a message to it. Nothing that a broker retains can bring a room back."""
        name = room.listing.room
        if name in self._retired and _is_running(room) and self._make_space():
            self.shown[name] = self._retired.pop(name)

    def sweep(self) -> None:
        """After every room has been assessed."""
        for name in self._delisted & self.shown.keys():
            if self.shown[name].health == RoomHealth.SILENT:
                self._hide(name)
        if len(self.shown) >= MAX_ROOMS:
            self._expendable = [room for room in self.shown.values() if _is_expendable(room)]

    def retire(self, name: str) -> None:
        if (room := self.shown.get(name)) is None:
            raise CannotRetire("There is no such room.")
        if room.listed:
            raise CannotRetire("It is on the list of rooms. Take it off, and restart the hub.")
        if _is_running(room):
            raise CannotRetire("Its sensor is still running. Stop that first.")
        self._hide(name)

    def clear(self, name: str) -> None:
        """Somebody cleared its retained messages. A listed room stays, as never seen."""
        if (room := self.shown.get(name)) is None:
            return
        blank = WatchedRoom(room.listing, room.listed, room.number, calendar=room.calendar)
        if room.listed:
            self.shown[name] = blank
        else:
            del self.shown[name]
        self.removals += 1

    def _hide(self, name: str) -> None:
        self._retired[name] = self.shown.pop(name)
        self.removals += 1

    def _make_space(self) -> bool:
        """A full site drops its newest silent room that is not listed, which is likely junk."""
        while len(self.shown) >= MAX_ROOMS and self._expendable:
            room = self._expendable.pop()
            if _is_expendable(room) and self.shown.get(room.listing.room) is room:
                del self.shown[room.listing.room]
                self.removals += 1
        is_full = len(self.shown) >= MAX_ROOMS
        if is_full and not self._warned_full:
            self._warned_full = True
            log.warning("The site has %d rooms. New ones wait until some fall silent.", MAX_ROOMS)
        return not is_full


def _has_run(room: WatchedRoom) -> bool:
    """Whether a fresh message has come from it."""
    return room.states.heard_at is not None or room.heartbeats.heard_at is not None


def _is_running(room: WatchedRoom) -> bool:
    return room.health in _RUNNING and _has_run(room)


def _is_expendable(room: WatchedRoom) -> bool:
    return not room.listed and room.health == RoomHealth.SILENT
