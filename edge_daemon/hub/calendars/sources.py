"""From a room's `calendar` cell to its calendar. A service's libraries load only if it is set."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn
from zoneinfo import ZoneInfo

from edge_daemon.config.hub import HubConfig
from edge_daemon.config.spreadsheet import ListedRoom
from edge_daemon.host.clock import Clock
from edge_daemon.hub.calendars.booking import Booking, Calendar, CalendarError
from edge_daemon.hub.calendars.budget import RequestBudget
from edge_daemon.hub.calendars.cloud import CloudService
from edge_daemon.hub.calendars.ical import ICalendarFeed

_ADDRESS = re.compile(r"(?:mailto:|smtp:)?([^@\s/\\:]+@[^@\s/\\]+)(?<!\.ics)", re.IGNORECASE)
_GOOGLES_DOMAIN = ".calendar.google.com"
_MAX_PARSERS = 8


@dataclass(frozen=True)
class CalendarSource:
    calendar: Calendar
    # Whether a job of so many requests may start now.
    admit: Callable[[int], bool] = lambda requests: True


class CalendarSources:
    def __init__(self, config: HubConfig, zone: ZoneInfo, clock: Clock) -> None:
        self._folder, self._zone = config.rooms.parent if config.rooms else Path(), zone
        self._feed_budget = RequestBudget(clock)
        self._parsers = threading.Semaphore(_MAX_PARSERS)
        self._microsoft: CloudService | None = None
        self._google: CloudService | None = None
        if config.calendars.microsoft:
            from edge_daemon.hub.calendars.microsoft import Microsoft365

            self._microsoft = Microsoft365(config.calendars.microsoft, zone, clock)
        if config.calendars.google:
            from edge_daemon.hub.calendars.google import GoogleWorkspace

            self._google = GoogleWorkspace(config.calendars.google, zone, clock)

    def open(self, listing: ListedRoom) -> CalendarSource | None:
        """It reads nothing, so what is wrong with a cell shows as that room's fault."""
        if not listing.calendar:
            return None
        address = _ADDRESS.fullmatch(listing.calendar)
        if address and (service := self._service_of(address[1])):
            return CalendarSource(service.calendar(address[1]), service.budget.admit)
        if listing.calendar_is_implied:
            return None
        if address:
            return CalendarSource(_UnconnectedCalendar())
        names = [listing.room, listing.name or listing.room]
        feed = ICalendarFeed(listing.calendar, self._folder, names, self._zone, self._parsers)
        return CalendarSource(feed, self._admit_feed)

    def _service_of(self, address: str) -> CloudService | None:
        if address.lower().endswith(_GOOGLES_DOMAIN):
            return self._google
        return self._microsoft or self._google

    def _admit_feed(self, requests: int) -> bool:
        """Not while every parser is busy, or downloads would pile up in memory."""
        if not self._parsers.acquire(blocking=False):
            return False
        self._parsers.release()
        return self._feed_budget.admit(requests)


class _UnconnectedCalendar:
    def bookings(self, start: int, end: int) -> NoReturn:
        raise CalendarError(
            "The room's calendar is an address, but its service is not set up. "
            "Add calendars.microsoft or calendars.google to the hub's config."
        )

    def release(self, booking: Booking, note: str) -> None:
        self.bookings(booking.start, booking.end)
