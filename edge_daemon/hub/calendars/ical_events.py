"""Which of an iCalendar file's events book the room, and when."""

from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import icalendar
import recurring_ical_events

from edge_daemon.hub.calendars.booking import (
    DAY_S,
    MAX_BOOKINGS,
    Booking,
    CalendarError,
    TooManyBookings,
)
from edge_daemon.hub.calendars.ical_text import blocks_in

# No two zones' clocks are further apart.
_MARGIN_S = 2 * DAY_S


def bookings_in(
    content: bytes, start: int, end: int, zone: ZoneInfo, names: Collection[str]
) -> list[Booking]:
    """Dates, and times that name no zone, are in `zone`. `names` are the room's."""
    first, last = (datetime.fromtimestamp(at, UTC) for at in (start - _MARGIN_S, end + _MARGIN_S))
    calendar = _parse(content, first, zone)
    room = {str(name).casefold() for name in (*names, *_all(calendar, "X-WR-CALNAME"))}
    events = recurring_ical_events.of(calendar).between(first, last)
    found = [_booking(event, zone) for event in events if _blocks_the_room(event, room)]
    found += _busy_periods(calendar, zone)
    found = [booking for booking in found if booking.overlaps(start, end)]
    if len(found) > MAX_BOOKINGS:
        raise TooManyBookings
    return found


def _parse(content: bytes, first: datetime, zone: ZoneInfo) -> Any:
    blocks = list(blocks_in(content))
    # Zones come first, wherever the file has them, so that events can refer to them.
    kinds = "VCALENDAR", "VTIMEZONE", "VFREEBUSY"
    head = [block.text for kind in kinds for block in blocks if block.kind == kind]
    calendar: Any = icalendar.Calendar.from_ical(
        "\n".join(["BEGIN:VCALENDAR", *dict.fromkeys(head), "END:VCALENDAR"]).encode()
    )
    events = (block for block in blocks if block.kind == "VEVENT")
    for number, block in enumerate(events, 1):
        if block.is_over_before(f"{first:%Y%m%d}"):
            continue
        try:
            calendar.add_component(_event(block.text, zone))
        except CalendarError as error:
            raise CalendarError(f"Event number {number} in the calendar {error}") from None
        except (ValueError, KeyError, AttributeError, TypeError):
            raise CalendarError(
                f"Event number {number} in the calendar has a missing or faulty time or rule. "
                "Mend it or delete it."
            ) from None
    _separate_copies(calendar.walk("VEVENT"))
    return calendar


def _separate_copies(events: list[Any]) -> None:
    """An event that was copied with its UID to another time is no newer version of the first."""
    first_starts: dict[tuple[str, str], date] = {}
    for event in events:
        if "UID" in event and "RECURRENCE-ID" not in event:
            version, start = (str(event["UID"]), _word(event, "SEQUENCE")), event["DTSTART"].dt
            if first_starts.setdefault(version, start) != start:
                del event["UID"]


def _event(text: str, zone: ZoneInfo) -> Any:
    """An event that is not understood fails the calendar, or its room would seem to be free."""
    event: Any = icalendar.Event.from_ical(text.encode())
    if "DTSTART" not in event:  # a cancelled occurrence may give only its id
        event["DTSTART"] = event["RECURRENCE-ID"]
    for when in (*_all(event, "DTSTART"), *_all(event, "DTEND")):
        if isinstance(when.dt, datetime) and "TZID" in when.params and not when.dt.tzinfo:
            raise CalendarError("names a time zone that is not defined. Export it with its zones.")
    if "DTEND" in event and _seconds(event["DTEND"].dt, zone) < _seconds(event["DTSTART"].dt, zone):
        raise CalendarError("ends before it starts. Mend it or delete it.")
    for rule in _all(event, "RRULE"):
        _mend_rule(rule, event["DTSTART"].dt, zone)
    recurring_ical_events.CalendarQuery(event)  # it checks the rules
    return event


def _mend_rule(rule: Any, start: date, zone: ZoneInfo) -> None:
    is_unbounded = "UNTIL" not in rule and "COUNT" not in rule
    is_rapid = rule["FREQ"][0] in ("SECONDLY", "MINUTELY")
    if (is_rapid and is_unbounded) or rule.get("INTERVAL", [1])[0] < 1:
        raise CalendarError("repeats every few minutes or faster, without end. Mend or delete it.")
    if "UNTIL" in rule and isinstance(start, datetime):
        # Exporters write a bare day or a local time here, and the last meeting would be lost.
        until = rule["UNTIL"][0]
        if not isinstance(until, datetime):
            until = datetime.combine(until, time(23, 59, 59))
        until = until.replace(tzinfo=until.tzinfo or start.tzinfo or zone)
        in_utc = start.tzinfo is not None
        if until.year < date.max.year:
            local = until.astimezone(UTC if in_utc else zone)
            rule["UNTIL"] = [local if in_utc else local.replace(tzinfo=None)]


def _blocks_the_room(event: Any, room: set[str]) -> bool:
    return not (
        _word(event, "STATUS") == "CANCELLED"
        or _word(event, "TRANSP") == "TRANSPARENT"
        or _word(event, "X-MICROSOFT-CDO-BUSYSTATUS") == "FREE"
        or _has_declined(_all(event, "ATTENDEE"), room)
    )


def _has_declined(attendees: list[Any], room: set[str]) -> bool:
    """The room is the attendee with its name. Failing that, every invited room must decline."""
    named = [
        each
        for each in attendees
        if room & {each.params.get("CN", "").casefold(), each.casefold().removeprefix("mailto:")}
    ]
    rooms = [each for each in attendees if _word(each.params, "CUTYPE") in ("ROOM", "RESOURCE")]
    return {_word(each.params, "PARTSTAT") for each in named or rooms} == {"DECLINED"}


def _booking(event: Any, zone: ZoneInfo) -> Booking:
    start, end = event["DTSTART"].dt, event["DTEND"].dt
    all_day = not isinstance(start, datetime) or (
        _word(event, "X-MICROSOFT-CDO-ALLDAYEVENT") == "TRUE"
    )
    if not isinstance(start, datetime) and end == start:  # some exporters mean one day by this
        end += timedelta(days=1)
    return Booking(_seconds(start, zone), _seconds(end, zone), all_day)


def _busy_periods(calendar: Any, zone: ZoneInfo) -> Iterator[Booking]:
    for component in calendar.walk("VFREEBUSY"):
        for period in _all(component, "FREEBUSY"):
            if _word(period.params, "FBTYPE") != "FREE":
                yield Booking(_seconds(period.start, zone), _seconds(period.end, zone))


def _seconds(when: date, zone: tzinfo) -> int:
    moment = when if isinstance(when, datetime) else datetime.combine(when, time.min)
    return int(moment.replace(tzinfo=moment.tzinfo or zone).timestamp())


def _all(component: Any, name: str) -> list[Any]:
    found = component.get(name, [])
    return found if isinstance(found, list) else [found]


def _word(properties: Any, name: str) -> str:
    return str(properties.get(name, "")).strip().upper()
