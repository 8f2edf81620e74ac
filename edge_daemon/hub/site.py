"""Every room of a site, from its messages. The hub and `watch` share this view."""

import logging
import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from edge_daemon.config.names import check_topic_level
from edge_daemon.config.reader import InvalidSetting
from edge_daemon.config.spreadsheet import MAX_ROOMS, ListedRoom
from edge_daemon.host.clock import Clock
from edge_daemon.hub.history.quarters import HistoryBuffer
from edge_daemon.hub.room import WatchedRoom
from edge_daemon.messages.diagnostics import Diagnostics
from edge_daemon.messages.payload import Unreadable
from edge_daemon.messages.state import State
from edge_daemon.messages.status import Availability, Heartbeat, Status
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import Payload, room_and_kind

log = logging.getLogger(__name__)

View = TypeVar("View")
RETIRED = "retired"
_ASSESS_EVERY_S = 0.5


class News(NamedTuple):
    """What a message said, or why it was set aside."""

    room: str
    said: Payload | str
    retained: bool = False


class Site:
    """The feed's thread writes it, and any thread may read it through `changes`."""

    def __init__(
        self, clock: Clock, listed: Iterable[ListedRoom] = (), buffer: HistoryBuffer | None = None
    ) -> None:
        self._clock = clock
        self._buffer = buffer
        self._lock = threading.Lock()
        self._rooms = {listing.room: WatchedRoom(listing, listed=True) for listing in listed}
        self._revision = self._retired_at = 1
        self.connected = False
        self._hearing_since: float | None = None
        self._assessed_at = 0.0
        self._warned_full = False
        self.connection = "Connecting to the broker."
        self.messages = 0

    @property
    def hears_sensors(self) -> bool:
        """A broker may accept the hub's login, and yet pass it no message."""
        return self._hearing_since is not None

    def remember(self, name: str, last_heard: float) -> None:
        """A room that an earlier run of the hub saw."""
        with self._lock:
            self._rooms.setdefault(name, WatchedRoom(ListedRoom(name))).last_heard = last_heard

    def set_numbers(self, numbers: dict[str, int]) -> None:
        with self._lock:
            for name, room in self._rooms.items():
                if room.number is None and name in numbers:
                    room.number = numbers[name]
                    self._mark_changed(room)

    def set_connection(self, connected: bool, description: str) -> None:
        with self._lock:
            self.connection = description
            if self.connected and not connected:
                for room in self._rooms.values():
                    room.lose_broker()
                    self._mark_changed(room)
            self.connected = connected
            self._hearing_since, self._assessed_at = None, 0

    def take(self, topic: str, payload: bytes, retained: bool = False) -> News:
        name, kind = room_and_kind(topic)
        with self._lock:
            if self.connected and not self.hears_sensors:
                self._hearing_since, self._assessed_at = self._clock.wall(), 0
            said = self._take(name, kind, payload, retained)
            self.messages += 1
        return News(name, said, retained)

    def changes(
        self, view: Callable[[WatchedRoom], View], after: int = 0
    ) -> tuple[int, bool, list[View]]:
        """The next `after`, whether these are all the rooms, and the rooms that have changed."""
        with self._lock:
            now = self._clock.wall()
            if abs(now - self._assessed_at) >= _ASSESS_EVERY_S:
                self._assessed_at = now
                for room in self._rooms.values():
                    if room.assess(now, self._hearing_since):
                        self._mark_changed(room)
            whole = after < self._retired_at
            rooms = [view(room) for room in self._rooms.values() if whole or room.revision > after]
            return self._revision, whole, rooms

    def rooms(self, view: Callable[[WatchedRoom], View]) -> list[View]:
        return self.changes(view)[2]

    def _take(
        self, name: str, kind: type[Payload], payload: bytes, retained: bool
    ) -> Payload | str:
        if not payload and kind in (Availability, Status):
            self._retire(name)
            return RETIRED
        try:
            message = kind.decode(payload)
        except Unreadable:
            return f"unreadable {kind.__name__.lower()}"
        if not (room := self._rooms.get(name) or self._admit(name)):
            return f"ignored: not a room's name, or over {MAX_ROOMS} rooms"
        now = self._clock.wall()
        if room.last_heard is None:
            room.last_heard = now
        believed = self._apply(room, message, now, retained)
        room.assess(now, self._hearing_since)
        self._mark_changed(room)
        return message if believed else f"{kind.__name__.lower()} set aside: its time is not now"

    def _apply(self, room: WatchedRoom, message: Payload, now: float, retained: bool) -> bool:
        match message:
            case State():
                if not (span := room.take_state(message, now, retained)):
                    return False
                if self._buffer:
                    self._buffer.add_state(room.listing.room, message, *span)
            case Summary():
                if not room.take_summary(message, now, retained):
                    return False
                if self._buffer:
                    self._buffer.add_summary(room.listing.room, message, room.clock_error_s)
            case Heartbeat():
                return room.take_heartbeat(message, now, retained)
            case Status():
                room.take_status(message)
            case Availability():
                room.take_availability(message.online)
            case Diagnostics():
                room.take_diagnostics(message)
        return True

    def _admit(self, name: str) -> WatchedRoom | None:
        try:
            check_topic_level("room", name)
        except InvalidSetting:
            return None
        if len(self._rooms) >= MAX_ROOMS:
            if not self._warned_full:
                log.warning("The site has over %d rooms. New ones are ignored.", MAX_ROOMS)
            self._warned_full = True
            return None
        return self._rooms.setdefault(name, WatchedRoom(ListedRoom(name)))

    def _retire(self, name: str) -> None:
        """Somebody cleared its retained messages. A listed room stays, as never seen."""
        if (room := self._rooms.get(name)) is None:
            return
        if room.listed:
            self._rooms[name] = WatchedRoom(room.listing, listed=True, number=room.number)
        else:
            del self._rooms[name]
        self._revision += 1
        self._retired_at = self._revision

    def _mark_changed(self, room: WatchedRoom) -> None:
        self._revision += 1
        room.revision = self._revision
