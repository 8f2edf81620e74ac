"""Move what the site has heard into the history, and carry on through a database's outage."""

import logging

from edge_daemon.host.clock import Clock
from edge_daemon.hub.history.quarters import HistoryBuffer, Part
from edge_daemon.hub.history.store import History, HistoryFailed, StoredRoom
from edge_daemon.hub.room import RoomHealth, WatchedRoom
from edge_daemon.hub.site import Site

log = logging.getLogger(__name__)

# A crash loses at most this, plus one sampling interval.
WRITE_EVERY_S = 20
_FORGET_EVERY_S = 3600
# How far a healthy room's stored `last_heard` may lag, to spare the disk.
_LAST_HEARD_LAG_S = 300
_CLOCK_STEP_S = 3600


class HistoryRecorder:
    def __init__(
        self, site: Site, buffer: HistoryBuffer, history: History, keep_days: int, clock: Clock
    ) -> None:
        self._site = site
        self._buffer = buffer
        self._history = history
        self._keep_s = 86_400 * keep_days
        self._clock = clock
        self._unwritten: list[Part] = []
        self._written_at = self._forgot_at = clock.monotonic()
        self._clock_offset = clock.wall() - clock.monotonic()
        self.problem: str | None = None
        self._read_rooms()
        self._forget()
        for room in self._stored.values():
            if room.last_heard and room.last_heard > clock.wall() - self._keep_s:
                site.remember(room.room, room.last_heard)
        self._save_rooms(exactly=True)

    def write_if_due(self) -> None:
        """A summary is due at once: it holds a quarter of an hour, and won't be sent again."""
        urgent = self._buffer.holds_summaries and not self.problem
        if urgent or self._clock.monotonic() - self._written_at >= WRITE_EVERY_S:
            self.write()

    def write(self, last: bool = False) -> None:
        self._written_at = self._clock.monotonic()
        try:
            if self.problem:
                self._read_rooms()  # a write that seemed to fail may have gone through
                self._write_parts()
            self._unwritten = self._buffer.drain()
            self._write_parts(exactly=last)
            if self._written_at - self._forgot_at >= _FORGET_EVERY_S:
                self._forget()
        except HistoryFailed as error:
            if not self.problem:
                log.warning("%s %s", error, "" if last else "Still trying.")
            self.problem = str(error)
        else:
            if self.problem:
                log.info("The history is being written again.")
            self.problem = None

    def _write_parts(self, exactly: bool = False) -> None:
        self._save_rooms(exactly)
        self._history.write(self._unwritten, self._numbers)
        self._unwritten = []

    def _save_rooms(self, exactly: bool) -> None:
        present = {room.room: (room, is_ok) for room, is_ok in self._site.rooms(_as_stored)}
        names = dict.fromkeys([*present, *(part.room for part in self._unwritten)])
        if new := [name for name in names if name not in self._numbers]:
            self._history.add_rooms([StoredRoom(name, None, None, None, None) for name in new])
            self._read_rooms()
        changed = {}
        for number, stored in self._stored.items():
            room, is_ok = present.get(stored.room) or (stored._replace(last_heard=None), False)
            lag_s = abs((room.last_heard or 0) - (stored.last_heard or 0))
            can_wait = is_ok and not exactly and lag_s < _LAST_HEARD_LAG_S
            if room[:-1] != stored[:-1] or (lag_s and not can_wait):
                changed[number] = room
        if changed:
            self._history.update_rooms(changed)
            self._stored.update(changed)
        self._site.set_numbers(self._numbers)

    def _read_rooms(self) -> None:
        self._stored = self._history.rooms()
        self._numbers = {room.room: number for number, room in self._stored.items()}

    def _forget(self) -> None:
        now, self._forgot_at = self._clock.wall(), self._clock.monotonic()
        before, self._clock_offset = self._clock_offset, now - self._forgot_at
        # A clock that leaps years ahead for a while must not take the history with it.
        if abs(self._clock_offset - before) < _CLOCK_STEP_S:
            self._history.forget_before(int(now) - self._keep_s)


def _as_stored(room: WatchedRoom) -> tuple[StoredRoom, bool]:
    listing = room.listing
    last_heard = None if room.last_heard is None else int(room.last_heard)
    stored = StoredRoom(listing.room, room.name, listing.floor, listing.capacity, last_heard)
    return stored, room.health == RoomHealth.OK
