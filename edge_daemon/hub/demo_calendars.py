"""The simulated building's calendars. Most meetings are booked, and some bookings go unused."""

import random
from collections.abc import Callable, Iterator

from edge_daemon.hub.calendars.booking import DAY_S, Booking, CalendarError

_HOUR_S = 3600
_SLOT_S = 1800
_SHARE_BOOKED = 0.8
# Of the hours in which a room has no meeting, on a day on which it has some.
_SHARE_FORGOTTEN = 0.12
_BOOKABLE_HOURS = range(9, 17)

# For a day since 1970: each meeting's first and last second of that day, and its size.
Meetings = Callable[[int], list[tuple[int, int, int]]]


class InventedCalendar:
    """`forgotten` is the start of an hour that is sure to be booked, if it has no meeting."""

    def __init__(self, room: str, meetings: Meetings, today: int, forgotten: int | None) -> None:
        self._room = room
        self._meetings = meetings
        self._today = today
        self._forgotten = forgotten
        self._released: set[Booking] = set()

    def bookings(self, start: int, end: int) -> list[Booking]:
        days = range(start // DAY_S, end // DAY_S + 1)
        found = (Booking(*span, release_id="invented") for day in days for span in self._spans(day))
        return [booking for booking in found if booking not in self._released]

    def release(self, booking: Booking, note: str) -> None:
        self._released.add(booking)

    def _spans(self, day: int) -> Iterator[tuple[int, int]]:
        chance, midnight = random.Random(f"{self._room} {self._today - day}"), day * DAY_S
        held = [(midnight + begin, midnight + end) for begin, end, _ in self._meetings(day)]
        for begin, end in held:
            if chance.random() < _SHARE_BOOKED:
                yield begin, end + -end % _SLOT_S
        for hour in _BOOKABLE_HOURS:
            start = midnight + hour * _HOUR_S
            is_free = all(end <= start or begin >= start + _HOUR_S for begin, end in held)
            is_forgotten = start == self._forgotten or (held and chance.random() < _SHARE_FORGOTTEN)
            if is_free and is_forgotten:
                yield start, start + _HOUR_S


class UnreadableCalendar:
    def bookings(self, start: int, end: int) -> list[Booking]:
        raise CalendarError("The calendar was not found. Check the room's cell in the list.")

    def release(self, booking: Booking, note: str) -> None:
        raise NotImplementedError("It has no booking to release.")
