"""Takes what the calendars say to the live rooms and the history, and acts on no-shows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import NamedTuple
from zoneinfo import ZoneInfo

from edge_daemon.config.hub import HubConfig
from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.host.clock import Clock
from edge_daemon.hub.bookings.live import RoomCalendar, WatchedBooking
from edge_daemon.hub.bookings.releases import NoShowReleaser, releasable
from edge_daemon.hub.bookings.rule import grace_begins, grace_ends
from edge_daemon.hub.bookings.store import BookingStore, CalendarReading, StoredBooking
from edge_daemon.hub.calendars.booking import DAY_S, Booking, Calendar
from edge_daemon.hub.calendars.reader import CalendarReader
from edge_daemon.hub.history.database import HistoryFailed
from edge_daemon.hub.history.recorder import WRITE_EVERY_S
from edge_daemon.hub.history.store import History
from edge_daemon.hub.room import WatchedRoom
from edge_daemon.hub.site import Site
from edge_daemon.messages.payload import END_OF_TIME
from edge_daemon.messages.summary import PERIOD_S


class _Findings(NamedTuple):
    room: str
    no_shows: list[Booking]
    releasable: list[Booking]


class BookingService:
    """It needs no broker or web server, so a simulation can drive it with `catch_up`."""

    def __init__(
        self,
        config: HubConfig,
        zone: ZoneInfo,
        listed: Sequence[ListedRoom],
        site: Site,
        history: History,
        clock: Clock,
        ready_made: Mapping[str, Calendar] | None = None,
    ) -> None:
        self.store = BookingStore(history, 60 * config.bookings.grace_minutes)
        self._may_release = config.bookings.release
        self._keep_s = DAY_S * config.history.keep_days
        self._site = site
        self._clock = clock
        self._reader = CalendarReader(config, zone, listed, self, clock, ready_made)
        self._releases = NoShowReleaser(self._reader, self.store, site, clock, self._on_release)
        self._calendars: dict[str, RoomCalendar] = {}
        self._findings: dict[str, _Findings] = {}  # of the rooms that have a no-show
        self._revision = 0
        self._unsaved: dict[str, CalendarReading] = {}
        self._no_shows: set[tuple[str, Booking]] = set()
        self._unsaved_no_shows: set[tuple[str, Booking]] = set()
        self._save_at = self._retry_at = -inf
        # From the first moment, or a booked room could pass for a free one.
        self.on_rooms(frozenset(listing.room for listing in listed if listing.calendar))

    def run_if_due(self) -> None:
        """Call it a few times a second, from one thread. It waits for no calendar."""
        self._reader.run_if_due()
        self._act()

    def catch_up(self) -> None:
        """The same, but it returns only when all that is due has been read and released."""
        while True:
            self._reader.catch_up()
            self._act()
            if not self._releases.wait():
                return

    def on_rooms(self, rooms: frozenset[str]) -> None:
        for room in self._calendars.keys() - rooms:
            del self._calendars[room]
            self._site.set_calendar(room, None)
        for room in rooms - self._calendars.keys():
            self._show(room, RoomCalendar())

    def on_bookings(self, room: str, start: int, end: int, bookings: list[Booking]) -> None:
        now, before = int(self._clock.wall()), self._calendars[room]
        known = {one.booking: one for one in before.bookings}
        watched = [known.get(booking) or self._watch(booking, now) for booking in bookings]
        # A booking's last state comes after its end, so it is watched for a little longer.
        recent = tuple(one for one in watched if one.booking.end > now - PERIOD_S)
        self._show(room, replace(before, bookings=recent, is_read=True, read_fault=None))

        since = max(start, now - self._keep_s)
        listed = [
            StoredBooking(booking.start, booking.end, grace_from, held_until=booking.end)
            for booking, grace_from, _ in watched
            if booking.end > since
        ]
        reading = CalendarReading(since, now, end, listed)
        waiting = self._unsaved.get(room)
        self._unsaved[room] = waiting.followed_by(reading) if waiting else reading
        if recent != before.bookings or not before.is_read:
            self._save_at = -inf

    def on_fault(self, room: str, why: str) -> None:
        self._show(room, replace(self._calendars[room], is_read=False, read_fault=why))

    def _on_release(self, room: str, fault: str | None) -> None:
        if room in self._calendars:
            self._show(room, replace(self._calendars[room], release_fault=fault))

    def _show(self, room: str, calendar: RoomCalendar) -> None:
        self._calendars[room] = calendar
        self._site.set_calendar(room, calendar)

    def _watch(self, booking: Booking, now: int) -> WatchedBooking:
        start, end = max(booking.start, 0), min(booking.end, END_OF_TIME - 1)
        grace_from = grace_begins(start, end, now)
        grace_end = int(grace_ends(start, end, grace_from, self.store.grace_s))
        return WatchedBooking(replace(booking, start=start, end=end), grace_from, grace_end)

    def _act(self) -> None:
        if not self._calendars:
            return
        self._revision, whole, changed = self._site.changes(self._examine, self._revision)
        latest = ({} if whole else self._findings) | {found.room: found for found in changed}
        self._findings = {room: found for room, found in latest.items() if found.no_shows}
        findings = self._findings.values()
        no_shows = {(found.room, booking) for found in findings for booking in found.no_shows}
        self._unsaved_no_shows |= no_shows - self._no_shows
        self._no_shows = no_shows
        self._save_if_due()
        if self._may_release:
            due = [(found.room, booking) for found in findings for booking in found.releasable]
            stored = [key for key in due if key not in self._unsaved_no_shows]
            self._releases.run(stored)

    def _examine(self, room: WatchedRoom) -> _Findings:
        return _Findings(room.listing.room, room.no_shows(), releasable(room, self._clock.wall()))

    def _save_if_due(self) -> None:
        """News is saved at once. That a calendar is unchanged can wait, to spare the disk."""
        now = self._clock.monotonic()
        is_due = self._unsaved_no_shows or (self._unsaved and now >= self._save_at)
        if not is_due or now < self._retry_at:
            return
        self._save_at = self._retry_at = now + WRITE_EVERY_S
        with suppress(HistoryFailed):  # the recorder tells of it, and all waits for the next try
            for room in self.store.save(self._unsaved):
                del self._unsaved[room]
            for room, booking in self._unsaved_no_shows:
                self.store.note_no_show(room, booking)
            self._unsaved_no_shows, self._retry_at = set(), -inf
