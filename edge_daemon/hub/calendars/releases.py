"""Declines a booking, if it is still as it was read."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from edge_daemon.hub.calendars.background import run_in_thread
from edge_daemon.hub.calendars.booking import Booking, Throttled
from edge_daemon.hub.calendars.sources import CalendarSource

_REQUESTS = 2  # one to read, and one to decline
_BACKOFF_S = (2, 8)
_LONGEST_WAIT_S = 60


@dataclass(frozen=True)
class Release:
    source: CalendarSource
    booking: Booking
    note: str
    still_wanted: Callable[[], bool]
    on_answer: Callable[[], None]
    result: Future[bool] = field(default_factory=Future)

    def run(self) -> bool:
        """After a wait it starts afresh, since somebody may have come meanwhile."""
        for backoff_s in _BACKOFF_S:
            try:
                return self._try()
            except Throttled as error:
                if error.retry_after_s > _LONGEST_WAIT_S:
                    raise
                time.sleep(error.retry_after_s or backoff_s)
        return self._try()

    def _try(self) -> bool:
        calendar, booking = self.source.calendar, self.booking
        is_unchanged = booking in calendar.bookings(booking.start, booking.end)
        if goes_ahead := is_unchanged and self.still_wanted():
            calendar.release(booking, self.note)
        self.on_answer()
        return goes_ahead


class ReleaseQueue:
    """A big site's no-shows all fall due together, so they wait for their service's budget."""

    def __init__(self) -> None:
        self._waiting: list[Release] = []
        self._lock = threading.Lock()

    def add(self, release: Release) -> None:
        with self._lock:
            self._waiting.append(release)
        self.start_admitted()

    def start_admitted(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, []
            for release in waiting:
                if release.source.admit(_REQUESTS):
                    run_in_thread(release.run, release.result)
                else:
                    self._waiting.append(release)
