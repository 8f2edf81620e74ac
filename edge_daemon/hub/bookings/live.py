"""A room's bookings now, and which of them nobody has come to."""

from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from edge_daemon.host.clock import iso_time
from edge_daemon.hub.bookings.rule import is_no_show
from edge_daemon.hub.calendars.booking import Booking
from edge_daemon.messages.freshness import GAP_INTERVALS
from edge_daemon.messages.state import State

CALENDAR_UNREADABLE = "calendar_unreadable"
RELEASE_FAILED = "release_failed"


def follows(state: State, before: State | None, interval_s: float) -> bool:
    """Whether no state was missed between the two."""
    return before is not None and 0 <= state.time - before.time <= GAP_INTERVALS * interval_s


class NoSignStretch(NamedTuple):
    """Through which the room has been heard, with no sign of anybody. By default there is none."""

    since: float = inf
    until: float = -inf

    def followed_by(self, state: State, before: State | None, interval_s: float) -> "NoSignStretch":
        """A state stands for the time since the one `before` it, unless one between was lost."""
        if not state.no_sign:
            return NoSignStretch()
        if before and follows(state, before, interval_s):
            return NoSignStretch(min(self.since, before.time), state.time)
        return NoSignStretch(state.time, state.time)


class WatchedBooking(NamedTuple):
    booking: Booking
    grace_from: int
    grace_end: int


class BookedNow(NamedTuple):
    start: int
    end: int
    no_show: bool
    until: int  # with the bookings that follow it without a break


@dataclass(frozen=True)
class RoomCalendar:
    """The last good reading. Unless `is_read`, the room may have other bookings, or none."""

    bookings: tuple[WatchedBooking, ...] = ()  # by their start
    is_read: bool = False
    read_fault: str | None = None
    release_fault: str | None = None

    def faults(self) -> dict[str, str]:
        """The advice, by its code."""
        found = {CALENDAR_UNREADABLE: self.read_fault, RELEASE_FAILED: self.release_fault}
        return {code: advice for code, advice in found.items() if advice}

    def no_shows(self, stretch: NoSignStretch) -> list[Booking]:
        """Somebody who comes after the grace period ends the stretch, and so keeps the booking."""
        bookings = self.bookings if self.is_read else ()
        return [
            each for each, _, grace_end in bookings if is_no_show(each.start, grace_end, *stretch)
        ]

    def booked_at(self, now: float, stretch: NoSignStretch) -> BookedNow | None:
        current = [each for each, _, _ in self.bookings if each.start <= now < each.end]
        if not current:
            return None
        # Of bookings that overlap, one that still holds the room comes first.
        no_shows = self.no_shows(stretch)
        shown = min(current, key=lambda booking: booking in no_shows)
        until = shown.end
        for booking, _, _ in self.bookings:
            if booking.start <= until:
                until = max(until, booking.end)
        return BookedNow(shown.start, shown.end, shown in no_shows, until)


def describe_booking(calendar: RoomCalendar | None, booked: BookedNow | None) -> dict[str, Any]:
    """As /api/rooms gives it."""
    booking = booked and {
        "start": iso_time(booked.start),
        "end": iso_time(booked.end),
        "no_show": booked.no_show,
    }
    return {
        "booking": booking,
        "booked_until": booked and iso_time(booked.until),
        "calendar_read": calendar and calendar.is_read,
    }
