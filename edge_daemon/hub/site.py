"""Every room of a site, from its messages. The hub and `watch` share this view."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from edge_daemon.config.spreadsheet import MAX_ROOMS, ListedRoom
from edge_daemon.host.clock import Clock
from edge_daemon.hub.bookings.live import RoomCalendar
from edge_daemon.hub.history.buffer import HistoryBuffer
from edge_daemon.hub.history.filing import Filing
from edge_daemon.hub.history.stored_room import StoredRoom
from edge_daemon.hub.room import WatchedRoom
from edge_daemon.hub.roster import Roster
from edge_daemon.messages.diagnostics import Diagnostics
from edge_daemon.messages.payload import Unreadable
from edge_daemon.messages.state import State
from edge_daemon.messages.status import Availability, Heartbeat, Status
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import Payload, room_and_kind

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
        self._filing = Filing(clock, buffer) if buffer else None
        self._lock = threading.Lock()
        self._roster = Roster(listed)
        self._rooms = self._roster.shown
        listings = [room.listing for room in self._rooms.values()]
        self.new_names = {room.formerly: room.room for room in listings if room.formerly}
        self.retirements = self._removals = 0
        self._revision = self._all_changed_at = 1
        self.connected = False
        self._hearing_since: float | None = None
        self._assessed_at = 0.0
        self.connection = "Connecting to the broker."
        self.messages = 0

    @property
    def hears_sensors(self) -> bool:
        """A broker may accept the hub's login, and yet pass it no message."""
        return self._hearing_since is not None

    def restore(self, stored: Iterable[StoredRoom]) -> None:
        """The rooms that an earlier run of the hub knew."""
        with self._lock:
            for room in stored:
                self._roster.restore(room)
                if self._filing:
                    self._filing.remember(room)
            self._mark_all_changed()
            self._assessed_at = 0

    def retire(self, name: str) -> None:
        """Stop showing a room that is not listed, until its sensor runs again. Its history stays.

        Raises CannotRetire, which says why.
        """
        with self._lock:
            self._assess()
            self._roster.retire(name)
            self.retirements += 1

    def filing_time(self) -> tuple[float, list[int] | None]:
        """Filing's `now` and `corrections_s`."""
        assert self._filing
        with self._lock:
            return self._filing.now(), self._filing.corrections_s

    def clock_error_s(self, name: str) -> int:
        """By which its history is being moved."""
        return self._filing.clock_error_s(name) if self._filing else 0

    def finish_filing(self) -> None:
        assert self._filing
        with self._lock:
            self._filing.finish()

    def set_numbers(self, numbers: Mapping[str, int]) -> None:
        with self._lock:
            for name, room in self._rooms.items():
                if room.number is None and name in numbers:
                    room.number = numbers[name]
                    self._mark_changed(room)

    def set_calendar(self, name: str, calendar: RoomCalendar | None) -> None:
        with self._lock:
            if (room := self._rooms.get(name)) and room.calendar != calendar:
                room.calendar = calendar
                room.assess(self._clock.wall(), self._hearing_since)
                self._mark_changed(room)

    def set_connection(self, connected: bool, description: str) -> None:
        with self._lock:
            self.connection = description
            if self.connected and not connected:
                if self._filing:
                    self._filing.lose_broker()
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
            self._assess()
            if self._removals != self._roster.removals:
                self._removals = self._roster.removals
                self._mark_all_changed()
            whole = after < self._all_changed_at
            rooms = [view(room) for room in self._rooms.values() if whole or room.revision > after]
            return self._revision, whole, rooms

    def rooms(self, view: Callable[[WatchedRoom], View]) -> list[View]:
        return self.changes(view)[2]

    def room(self, name: str, view: Callable[[WatchedRoom], View]) -> View | None:
        with self._lock:
            self._assess()
            return view(self._rooms[name]) if name in self._rooms else None

    def _assess(self) -> None:
        now = self._clock.wall()
        if abs(now - self._assessed_at) >= _ASSESS_EVERY_S:
            self._assessed_at = now
            for room in self._rooms.values():
                if room.assess(now, self._hearing_since):
                    self._mark_changed(room)
            self._roster.sweep()

    def _take(
        self, name: str, kind: type[Payload], payload: bytes, retained: bool
    ) -> Payload | str:
        if name in self.new_names:
            # Its sensor may keep the former id for a while, and the broker will for ever.
            if retained or not payload:
                return "ignored: a room's former id"
            name = self.new_names[name]
        if not payload and kind in (Availability, Status):
            self._roster.clear(name)
            return RETIRED
        try:
            message = kind.decode(payload)
        except Unreadable:
            return f"unreadable {kind.__name__.lower()}"
        if not (room := self._roster.find_or_admit(name)):
            return f"ignored: not a room's name, or over {MAX_ROOMS} rooms"
        now = self._clock.wall()
        if room.last_heard is None:
            room.last_heard = now
        believed = self._apply(room, message, now, retained)
        if self._filing and not retained:
            self._filing.take(name, message, room.interval_s)
        room.assess(now, self._hearing_since)
        self._roster.review(room)
        self._mark_changed(room)
        return message if believed else f"{kind.__name__.lower()} set aside: its time is not now"

    def _apply(self, room: WatchedRoom, message: Payload, now: float, retained: bool) -> bool:
        match message:
            case State():
                return room.take_state(message, now, retained)
            case Summary():
                return room.take_summary(message, now, retained)
            case Heartbeat():
                return room.take_heartbeat(message, now, retained)
            case Status():
                room.take_status(message)
            case Availability():
                room.take_availability(message.online)
            case Diagnostics():
                room.take_diagnostics(message)
        return True

    def _mark_all_changed(self) -> None:
        self._revision += 1
        self._all_changed_at = self._revision

    def _mark_changed(self, room: WatchedRoom) -> None:
        self._revision += 1
        room.revision = self._revision
