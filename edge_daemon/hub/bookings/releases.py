"""Give a no-show's room back: once, and only while nothing hints at anybody."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from math import inf

from edge_daemon.host.clock import Clock, iso_time
from edge_daemon.hub.bookings.store import BookingStore
from edge_daemon.hub.calendars.booking import Booking, CalendarError
from edge_daemon.hub.calendars.reader import CalendarReader
from edge_daemon.hub.history.database import HistoryFailed
from edge_daemon.hub.room import WatchedRoom
from edge_daemon.hub.site import Site

log = logging.getLogger(__name__)

_RETRY_S = 60
_NOTE = (
    "This room was released because its sensors noticed nobody in the first {minutes} minutes of "
    "the booking. The meeting itself is unchanged. If you still need the room, book it again."
)
_FAILED = "A no-show could not be released, so the room may still be booked. {error}"


def releasable(room: WatchedRoom, now: float) -> list[Booking]:
    return [
        booking
        for booking in room.no_shows()
        if booking.release_id and now < booking.end and room.may_release(booking.start)
    ]


@dataclass
class _Attempt:
    next_at: float = -inf  # on the monotonic clock
    claimed: bool | None = None  # None until the history has answered


class NoShowReleaser:
    """`on_outcome` gets a room, and its fault if the release failed."""

    def __init__(
        self,
        reader: CalendarReader,
        store: BookingStore,
        site: Site,
        clock: Clock,
        on_outcome: Callable[[str, str | None], None],
    ) -> None:
        self._reader = reader
        self._store = store
        self._site = site
        self._clock = clock
        self._on_outcome = on_outcome
        self._note = _NOTE.format(minutes=store.grace_s // 60)
        self._attempts: dict[tuple[str, Booking], _Attempt] = {}
        self._running: dict[tuple[str, Booking], Future[bool]] = {}

    def run(self, due: list[tuple[str, Booking]]) -> None:
        """`due` is all that is releasable now. It waits for no calendar."""
        for key in [key for key, result in self._running.items() if result.done()]:
            self._finish(*key, self._running.pop(key))
        self._attempts = {key: self._attempts.get(key) or _Attempt() for key in due}
        now = self._clock.monotonic()
        for key, attempt in self._attempts.items():
            is_ready = attempt.claimed is None and attempt.next_at <= now
            if is_ready and key not in self._running:
                attempt.next_at = now + _RETRY_S
                go_ahead = partial(self._go_ahead, *key, attempt)
                self._running[key] = self._reader.release(*key, self._note, go_ahead)

    def wait(self) -> bool:
        """For those that have begun. False if none has: others wait for their service's budget."""
        begun = [result for result in self._running.values() if result.running() or result.done()]
        return bool(wait(begun).done)

    def _go_ahead(self, room: str, booking: Booking, attempt: _Attempt) -> bool:
        """Asked just before the room declines. The claim is stored first, so it is never redone."""
        if attempt.claimed is None and self._is_releasable(room, booking):
            try:
                attempt.claimed = self._store.claim_release(room, booking)
            except HistoryFailed:
                return False  # Health already says what is wrong with the history
        # Somebody may have come while the claim was being written.
        return bool(attempt.claimed) and self._is_releasable(room, booking)

    def _is_releasable(self, room: str, booking: Booking) -> bool:
        found = self._site.room(room, partial(releasable, now=self._clock.wall()))
        return booking in (found or ())

    def _finish(self, room: str, booking: Booking, result: Future[bool]) -> None:
        try:
            if result.result():
                log.info(
                    "%s: Released the booking that began at %s.", room, iso_time(booking.start)
                )
                self._on_outcome(room, None)
        except CalendarError as error:
            log.warning("%s: %s", room, fault := _FAILED.format(error=error))
            self._on_outcome(room, fault)
