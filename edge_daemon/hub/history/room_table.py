"""Keep the history's table of rooms in step with the site, and never let it forget a room."""

from collections.abc import Iterable

from edge_daemon.hub.bacnet.numbers import RoomNumbers
from edge_daemon.hub.history.store import History
from edge_daemon.hub.history.stored_room import LAST_HEARD_LAG_S, StoredRoom
from edge_daemon.hub.room import RoomHealth, WatchedRoom
from edge_daemon.hub.site import Site


class RoomTable:
    def __init__(self, site: Site, history: History, numbers: RoomNumbers) -> None:
        self._site = site
        self._history = history
        self._numbers = numbers
        self._stored: dict[int, StoredRoom] = {}
        self._ids: dict[str, int] = {}
        self._restored = False
        self._saved_revision = 0

    def read(self) -> None:
        """Each time that the database has been opened."""
        self._history.rename_rooms(self._site.new_names)
        self._reread()
        self._saved_revision = 0
        stored = self._stored.values()
        self._numbers.adopt({r.room: r.bacnet_number for r in stored if r.bacnet_number})
        if not self._restored:
            self._site.restore(stored)
            self._restored = True

    def number(self) -> None:
        """BACnet needs this even while the database is away."""
        unnumbered = self._site.rooms(lambda room: None if room.number else room.listing.room)
        self._site.set_numbers(self._numbers.assign(filter(None, unnumbered)))

    def save(self, also: Iterable[str], exactly: bool) -> dict[str, int]:
        """The ids, by name, of the site's rooms and of those named in `also`."""
        self.number()
        revision, whole, rooms = self._site.changes(
            lambda room: self._as_stored(room, exactly), 0 if exactly else self._saved_revision
        )
        present = {room.room: room for room in rooms}
        names = dict.fromkeys([*present, *(self._site.new_names.get(n, n) for n in also)])
        if new := [name for name in names if name not in self._ids]:
            self._history.add_rooms([StoredRoom(name) for name in new])
            self._reread()
        latest = {self._ids[name]: room for name, room in present.items()}
        for room_id in self._stored.keys() - latest.keys() if whole else ():  # retired
            latest[room_id] = self._stored[room_id]._replace(last_heard=None)
        changed = {room_id: r for room_id, r in latest.items() if r != self._stored[room_id]}
        if changed:
            self._history.update_rooms(changed)
            self._stored.update(changed)
        self._saved_revision = revision
        return self._ids

    def _reread(self) -> None:
        self._stored = self._history.rooms()
        self._ids = {room.room: room_id for room_id, room in self._stored.items()}
        # Figures may have waited in the spool since before a room was renamed.
        for former, name in self._site.new_names.items():
            if name in self._ids:
                self._ids[former] = self._ids[name]

    def _as_stored(self, room: WatchedRoom, exactly: bool) -> StoredRoom:
        """Only the list can take away what is known of a room."""
        listing, name = room.listing, room.listing.room
        before = self._stored[self._ids[name]] if name in self._ids else StoredRoom(name)
        described = listing if room.listed else before
        last_heard = None if room.last_heard is None else int(room.last_heard)
        lag_s = abs((last_heard or 0) - (before.last_heard or 0))
        can_wait = room.health == RoomHealth.OK and not exactly and lag_s < LAST_HEARD_LAG_S
        return StoredRoom(
            name,
            room.name or (None if room.listed and room.status else before.name),
            described.floor,
            described.capacity,
            before.last_heard if can_wait else last_heard,
            room.listed or before.ever_listed,
            room.number or before.bacnet_number,
            self._site.clock_error_s(name),
        )
