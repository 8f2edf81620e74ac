"""Polls every room's calendar in the background, and releases bookings on request."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol
from zoneinfo import ZoneInfo

from edge_daemon.config.hub import HubConfig
from edge_daemon.config.spreadsheet import ListedRoom, read_rooms
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import Clock
from edge_daemon.hub.calendars.background import run_in_thread
from edge_daemon.hub.calendars.booking import (
    DAY_S,
    MAX_BOOKINGS,
    Booking,
    Calendar,
    CalendarError,
    Throttled,
    TooManyBookings,
)
from edge_daemon.hub.calendars.releases import Release, ReleaseQueue
from edge_daemon.hub.calendars.sources import CalendarSource, CalendarSources

log = logging.getLogger(__name__)

PAST_S = 30 * DAY_S
AHEAD_S = 2 * DAY_S
# A room is read each minute. Over 200 rooms, a round takes longer.
_MIN_ROUND_S = 60
_ROUND_S_PER_ROOM = 0.3
_FIRST_RETRY_S = 10
_LONGEST_RETRY_S = 300
_STARTS_PER_CALL = 5
# Each request has a shorter limit. This one catches a hung disk, or a long run of slow pages.
_OVERDUE_S = 60


class CalendarListener(Protocol):
    """It is called only from `CalendarReader.run_if_due`, in the caller's thread."""

    def on_rooms(self, rooms: frozenset[str]) -> None:
        """These rooms have a calendar. It comes first, and again after each edit of the list."""

    def on_bookings(self, room: str, start: int, end: int, bookings: list[Booking]) -> None:
        """These are all that overlap the span, in order. It also ends the room's fault.

        A booking that was released is no longer among them.
        """

    def on_fault(self, room: str, why: str) -> None:
        """The room's calendar can't be read. `why` may be shown."""


@dataclass
class _PolledRoom:
    source: CalendarSource
    cell: str | None = field(default=None, repr=False)
    due: float = 0.0  # on the monotonic clock
    read_at: float = 0.0  # on the wall clock
    retry_s: float = _FIRST_RETRY_S
    fault: str | None = None

    def read_soon(self) -> None:
        self.due = 0.0


@dataclass(frozen=True)
class _Read:
    polled: _PolledRoom
    start: int
    end: int
    result: Future[list[Booking]] = field(default_factory=Future)
    began: float = field(default_factory=time.monotonic)


class CalendarReader:
    """Each read has a thread of its own, so a slow calendar holds up no other."""

    def __init__(
        self,
        config: HubConfig,
        zone: ZoneInfo,
        listed: Iterable[ListedRoom],
        listener: CalendarListener,
        clock: Clock,
        ready_made: Mapping[str, Calendar] | None = None,
    ) -> None:
        """`ready_made` gives rooms a calendar that the list doesn't name, as in the demo."""
        self._list_file, self._listener, self._clock = config.rooms, listener, clock
        self._sources = CalendarSources(config, zone, clock)
        self._ready_made = {
            room: _PolledRoom(CalendarSource(each)) for room, each in (ready_made or {}).items()
        }
        self._rooms: dict[str, _PolledRoom] = {}
        self._reads: dict[str, _Read] = {}
        self._releases = ReleaseQueue()
        self._list_version = self._version_of_list()
        self._announced: frozenset[str] | None = None
        self._follow(listed)

    def run_if_due(self) -> None:
        """Call it a few times a second, from one thread. It waits for no calendar."""
        self._follow_edits()
        for room, read in list(self._reads.items()):
            if self._rooms.get(room) is not read.polled:
                del self._reads[room]
            elif read.result.done():
                self._finish(room, self._reads.pop(room))
            elif time.monotonic() - read.began > _OVERDUE_S:
                self._report(room, f"Reading the calendar takes over {_OVERDUE_S} s. Check it.")
        self._releases.start_admitted()  # before the reads, which share their budget
        self._start_due_reads()

    def catch_up(self) -> None:
        """Returns when all that is due has been handed over. It suits a simulated clock."""
        self.run_if_due()
        while self._reads:
            wait([read.result for read in self._reads.values()])
            self.run_if_due()

    def release(
        self, room: str, booking: Booking, note: str, still_wanted: Callable[[], bool]
    ) -> Future[bool]:
        """Any thread may call it. The result says whether the room declined the booking.

        It is False if the booking has moved or gone or can't be released, or if `still_wanted`
        says no. That is asked at the last moment, in another thread. The future may instead hold
        a CalendarError, and the booking may then have been declined or not.
        """
        polled = self._rooms.get(room)
        if polled is None or booking.release_id is None or booking.all_day:
            refused: Future[bool] = Future()
            refused.set_result(False)
            return refused
        release = Release(polled.source, booking, note, still_wanted, polled.read_soon)
        self._releases.add(release)
        return release.result

    def _version_of_list(self) -> tuple[int, int] | None:
        try:
            status = self._list_file and self._list_file.stat()
        except OSError:
            return None
        return (status.st_mtime_ns, status.st_size) if status else None

    def _follow_edits(self) -> None:
        if self._list_file and (version := self._version_of_list()) != self._list_version:
            self._list_version = version
            try:
                self._follow(read_rooms(self._list_file, warn=lambda _: None))
            except HushcountError as error:
                log.warning("The rooms keep their calendars until the list is mended. %s", error)
        if self._rooms.keys() != self._announced:
            self._announced = frozenset(self._rooms)
            self._listener.on_rooms(self._announced)

    def _follow(self, listed: Iterable[ListedRoom]) -> None:
        rooms = {}
        for listing in listed:
            known = self._rooms.get(listing.room)
            if known and known.cell == listing.calendar:
                rooms[listing.room] = known
            elif source := self._sources.open(listing):
                rooms[listing.room] = _PolledRoom(source, listing.calendar)
        self._rooms = rooms | self._ready_made

    def _start_due_reads(self) -> None:
        now, wall = self._clock.monotonic(), self._clock.wall()
        due = [
            room
            for room, polled in self._rooms.items()
            if polled.due <= now and room not in self._reads
        ]
        due.sort(key=lambda room: self._rooms[room].due)
        started = 0
        for room in due:
            polled = self._rooms[room]
            if not polled.source.admit(1):
                continue
            # It goes back a day before the last good read, so an outage leaves no gap.
            start = int(max(min(polled.read_at, wall) - DAY_S, wall - PAST_S))
            end = int(wall + AHEAD_S)
            read = self._reads[room] = _Read(polled, start, end)
            run_in_thread(partial(_read, polled.source.calendar, start, end), read.result)
            if (started := started + 1) == _STARTS_PER_CALL:
                return

    def _finish(self, room: str, read: _Read) -> None:
        polled, now = read.polled, self._clock.monotonic()
        try:
            bookings = read.result.result()
        except CalendarError as error:
            asked_s = error.retry_after_s if isinstance(error, Throttled) else 0
            polled.due = now + max(polled.retry_s, asked_s)
            polled.retry_s = min(2 * polled.retry_s, _LONGEST_RETRY_S)
            self._report(room, str(error))
            return
        if polled.fault:
            log.info("%s: The calendar can be read again.", room)
        polled.due = now + max(_MIN_ROUND_S, _ROUND_S_PER_ROOM * len(self._rooms))
        polled.read_at, polled.retry_s, polled.fault = read.end - AHEAD_S, _FIRST_RETRY_S, None
        self._listener.on_bookings(room, read.start, read.end, bookings)

    def _report(self, room: str, why: str) -> None:
        if why != self._rooms[room].fault:
            self._rooms[room].fault = why
            log.warning("%s: %s", room, why)
            self._listener.on_fault(room, why)


def _read(calendar: Calendar, start: int, end: int) -> list[Booking]:
    given = dict.fromkeys(calendar.bookings(start, end))
    found = [each for each in given if each.overlaps(start, end) and each.end > each.start]
    if len(found) > MAX_BOOKINGS:
        raise TooManyBookings
    return sorted(found, key=lambda booking: (booking.start, booking.end))
