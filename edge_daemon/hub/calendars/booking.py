"""What every kind of calendar gives, and how it fails."""

from dataclasses import dataclass, field
from typing import Protocol

from edge_daemon.errors import HushcountError

DAY_S = 86_400
# In one read of one room, which covers about a month.
MAX_BOOKINGS = 5000


@dataclass(frozen=True)
class Booking:
    """One occurrence that blocks the room. Cancelled, declined and free events are not bookings."""

    start: int  # Unix seconds
    end: int
    all_day: bool = False
    # None if it can't be released: it is all-day, the room's own, or from an iCalendar feed.
    release_id: str | None = field(default=None, repr=False)

    def overlaps(self, start: float, end: float) -> bool:
        return self.start < end and self.end > start


class CalendarError(HushcountError):
    """Gives the cause and the fix. It holds no URL, title or address, so it may be shown."""


class Throttled(CalendarError):
    def __init__(self, service: str, retry_after_s: float) -> None:
        super().__init__(f"{service} is busy, and asked the hub to wait. The hub will try again.")
        self.retry_after_s = retry_after_s


class TooManyBookings(CalendarError):
    def __init__(self) -> None:
        super().__init__(
            f"The calendar has over {MAX_BOOKINGS} bookings in a month. "
            "Look for an event that repeats every few minutes."
        )


class Calendar(Protocol):
    """One room's. Both calls block, and raise CalendarError."""

    def bookings(self, start: int, end: int) -> list[Booking]:
        """All that overlap this span, with their whole length. It may give others too."""

    def release(self, booking: Booking, note: str) -> None:
        """The room declines this one occurrence, and the organiser gets the note."""
