"""Keep the history's table of rooms in step with the site, and never let it forget a room."""

from collections.abc import Iterable

from edge_daemon.hub.bacnet.numbers import RoomNumbers
from edge_daemon.hub.history.store import History
from edge_daemon.hub.history.stored_room import StoredRoom
from edge_daemon.hub.room import RoomHealth, WatchedRoom
from edge_daemon.hub.site import Site

# How far a healthy room's stored `last_heard` may lag, to spare the disk.
_LAST_HEARD_LAG_S = 300


class RoomTable:
    def __init__(self, site: Site, history: History, numbers: RoomNumbers) -> None:
        self._site = site
        self._history = history
        self._numbers = numbers
        self._stored: dict[int, StoredRoom] = {}
        self._ids: dict[str, int] = {}
        self._restored = False

    def read(self) -> None:
        """Each time that the database has been opened."""
        self._history.rename_rooms(self._site.new_names)
        self._reread()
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
        present = {room.room: (room, is_ok) for room, is_ok in self._site.rooms(self._as_stored)}
        names = dict.fromkeys([*present, *(self._site.new_names.get(n, n) for n in also)])
        if new := [name for name in names if name not in self._ids]:
            self._history.add_rooms([StoredRoom(name) for name in new])
            self._reread()
        changed = {}
        for room_id, stored in self._stored.items():
            room, is_ok = present.get(stored.room) or (stored._replace(last_heard=None), False)
            lag_s = abs((room.last_heard or 0) - (stored.last_heard or 0))
            can_wait = is_ok and not exactly and lag_s < _LAST_HEARD_LAG_S
            if (room._replace(last_heard=stored.last_heard) if can_wait else room) != stored:
                changed[room_id] = room
        if changed:
            self._history.update_rooms(changed)
            self._stored.update(changed)
        return self._ids

    def _reread(self) -> None:
        self._stored = self._history.rooms()
        self._ids = {room.room: room_id for room_id, room in self._stored.items()}
        # Figures may have waited in the spool since before a room was renamed.
        for former, name in self._site.new_names.items():
            if name in self._ids:
                self._ids[former] = self._ids[name]

    def _as_stored(self, room: WatchedRoom) -> tuple[StoredRoom, bool]:
        """Only the list can take away what is known of a room."""
        listing, name = room.listing, room.listing.room
        before = self._stored[self._ids[name]] if name in self._ids else StoredRoom(name)
        described = listing if room.listed else before
        after = StoredRoom(
            name,
            room.name or (None if room.listed and room.status else before.name),
            described.floor,
            described.capacity,
            None if room.last_heard is None else int(room.last_heard),
            room.listed or before.ever_listed,
            room.number or before.bacnet_number,
            self._site.clock_error_s(name),
        )
        return after, room.health == RoomHealth.OK
