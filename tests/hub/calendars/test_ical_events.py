"""What an iCalendar file means."""

from datetime import datetime

import pytest

from edge_daemon.hub.calendars.booking import CalendarError
from edge_daemon.hub.calendars.ical_events import bookings_in
from tests.rig.calendars.feeds import calendar, event
from tests.rig.calendars.service import TITLE
from tests.rig.calendars.site import BERLIN

# Europe's clocks go back on 25 October, and America's a week later.
START, END = (int(datetime(2026, m, d, tzinfo=BERLIN).timestamp()) for m, d in ((10, 15), (11, 9)))
NINE = "DTSTART;TZID=Europe/Berlin:20261020T090000", "DTEND;TZID=Europe/Berlin:20261020T100000"
WEEKLY = (*NINE, "RRULE:FREQ=WEEKLY")
TUESDAYS = ["20 09:00-20 10:00", "27 09:00-27 10:00", "03 09:00-03 10:00"]
SECOND = "RECURRENCE-ID;TZID=Europe/Berlin:20261027T090000"
ROOM = "ATTENDEE;CUTYPE=ROOM;CN={};PARTSTAT={}:mailto:room@example.org"
CUSTOM_ZONE = """BEGIN:VTIMEZONE
TZID:Customized Time Zone
BEGIN:STANDARD
DTSTART:16010101T030000
TZOFFSETFROM:+0200
TZOFFSETTO:+0100
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=10
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:16010101T020000
TZOFFSETFROM:+0100
TZOFFSETTO:+0200
RRULE:FREQ=YEARLY;INTERVAL=1;BYDAY=-1SU;BYMONTH=3
END:DAYLIGHT
END:VTIMEZONE"""


def read(content):
    content = content if isinstance(content, bytes) else content.encode()
    return sorted(bookings_in(content, START, END, BERLIN, ["oak"]), key=lambda each: each.start)


def local(content):
    return [
        "-".join(f"{datetime.fromtimestamp(at, BERLIN):%d %H:%M}" for at in (each.start, each.end))
        for each in read(content)
    ]


def in_zone(name, lines=WEEKLY):
    return event(*(line.replace(";TZID=Europe/Berlin", name) for line in lines))


@pytest.mark.parametrize(
    "parts",
    [
        [event(*WEEKLY)],
        [in_zone(";TZID=W. Europe Standard Time")],
        [in_zone(';TZID="W. Europe Standard Time"')],
        [CUSTOM_ZONE, in_zone(";TZID=Customized Time Zone")],
        [in_zone(";TZID=Customized Time Zone"), CUSTOM_ZONE],
        [in_zone("")],
        ["X-WR-TIMEZONE:", in_zone("")],
        [event(NINE[0], "DURATION:PT1H", "RRULE:FREQ=WEEKLY")],
        [event(*(line.replace("20261020", "20151020") for line in WEEKLY))],
        [event(*NINE, "RDATE;TZID=Europe/Berlin:20261027T090000,20261103T090000")],
        [
            "X-WR-TIMEZONE:Europe/Berlin",
            event("DTSTART:20261020T070000Z", "DTEND:20261020T080000Z", "RRULE:FREQ=WEEKLY"),
        ],
    ],
)
def test_a_series_keeps_its_local_time_when_the_clocks_change(parts):
    assert local(calendar(*parts)) == TUESDAYS


def test_a_series_follows_the_clocks_of_its_own_zone():
    starts = [each[:8] for each in local(calendar(in_zone(";TZID=Eastern Standard Time")))]
    assert starts == ["20 15:00", "27 14:00", "03 15:00"]


@pytest.mark.parametrize("zone", [";TZID=Europe/Berlin", ""])
@pytest.mark.parametrize("until", ["20261027", "20261027T090000", "20261027T080000Z"])
def test_a_series_has_its_last_meeting_however_its_end_is_written(zone, until):
    assert (
        local(calendar(in_zone(zone, (*NINE, f"RRULE:FREQ=WEEKLY;UNTIL={until}")))) == TUESDAYS[:2]
    )


@pytest.mark.parametrize(
    "parts",
    [
        [event(*WEEKLY, "EXDATE;TZID=Europe/Berlin:20261027T090000")],
        [event(*WEEKLY, "EXDATE:20261027T080000Z")],
        [event(*WEEKLY, "EXDATE;VALUE=DATE:20261027")],
        [event(*WEEKLY), event(SECOND, "STATUS:CANCELLED")],
        [event(*WEEKLY), event(SECOND, "DTSTART:20260101T090000Z", "DTEND:20260101T100000Z")],
        [event(*WEEKLY), event(SECOND, "DTSTART:20270101T090000Z", "DTEND:20270101T100000Z")],
    ],
)
def test_an_occurrence_that_is_cancelled_or_moved_away_is_gone(parts):
    assert local(calendar(*parts)) == TUESDAYS[::2]


def test_a_moved_occurrence_is_booked_only_at_its_new_time():
    moved = event(SECOND, "DTSTART:20261028T130000Z", "DTEND:20261028T133000Z")
    assert local(calendar(moved, event(*WEEKLY)))[1:] == ["28 14:00-28 14:30", TUESDAYS[2]]


@pytest.mark.parametrize(
    ("lines", "is_booked"),
    [
        (["STATUS:CANCELLED"], False),
        (["STATUS:TENTATIVE"], True),
        (["TRANSP:TRANSPARENT"], False),
        (["X-MICROSOFT-CDO-BUSYSTATUS:FREE"], False),
        ([ROOM.format("Any", "DECLINED")], False),
        ([ROOM.format("Oak", "DECLINED"), ROOM.format("Elm", "ACCEPTED")], False),
        ([ROOM.format("Oak", "ACCEPTED"), ROOM.format("Elm", "DECLINED")], True),
        ([ROOM.format("Ash", "ACCEPTED"), ROOM.format("Elm", "DECLINED")], True),
        (["ATTENDEE;PARTSTAT=DECLINED:mailto:guest@people.example.org"], True),
        (["BEGIN:VALARM", "DURATION:PT5M", "STATUS:CANCELLED", "END:VALARM"], True),
    ],
)
def test_only_events_that_block_the_room_are_bookings(lines, is_booked):
    assert local(calendar(event(*NINE, *lines))) == TUESDAYS[:is_booked]


@pytest.mark.parametrize("end", ["DTEND;VALUE=DATE:20261026", "DTEND;VALUE=DATE:20261025", "X-A:b"])
def test_the_day_on_which_the_clocks_go_back_is_booked_for_25_hours(end):
    [booking] = read(calendar(event("DTSTART;VALUE=DATE:20261025", end)))
    assert (booking.all_day, booking.end - booking.start) == (True, 25 * 3600)


def test_a_feed_of_busy_times_alone_gives_bookings():
    busy = "FREEBUSY:20261020T070000Z/20261020T080000Z,20261027T080000Z/PT1H"
    free = "FREEBUSY;FBTYPE=FREE:20261021T070000Z/PT1H,20261022T070000Z/PT1H"
    assert local(calendar("BEGIN:VFREEBUSY", busy, free, "END:VFREEBUSY")) == TUESDAYS[:2]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(TITLE, "Büro").encode("cp1252"),
        lambda text: text.replace("\r\n", "\n"),
        lambda text: text.replace("\r\n", "\r"),
        lambda text: text.replace("\r\n", "\r\r\n"),
        lambda text: "\n\n" + text.replace("\r\n", " \r\n\r\n"),
        lambda text: text.replace("Europe/", "Eur\r\n ope/").replace("WEEK", "WE\n\tEK"),
        lambda text: text.replace(TITLE, "A title\nthat runs on\nEnd: of it"),
        lambda text: text.replace("DTSTART", "dtstart").replace("VEVENT", "vevent"),
        lambda text: calendar().encode("utf-8-sig") + text.encode("utf-8-sig"),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(save):
    assert local(save(calendar(event(*WEEKLY)))) == TUESDAYS


def test_a_broken_event_of_long_ago_does_no_harm():
    old = event("DTSTART;TZID=Nowhere:20100101T100000", "DTEND:20100101T090000Z", uid="old")
    assert local(calendar(old, event(*WEEKLY))) == TUESDAYS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (f"<html>{TITLE}</html>", "not iCalendar"),
        (calendar(event(*NINE))[:-20], "cut short"),
        (calendar(event(*NINE)).replace("END:VEVENT", ""), "don't match"),
        (calendar(event(*NINE), in_zone(";TZID=Nowhere")), "number 2 .* zone that is not defined"),
        (calendar(event(f"DTSTART:{TITLE}")), "number 1 .* faulty time"),
        (calendar(event()), "number 1 .* faulty time"),
        (calendar(event(*NINE, "RRULE:FREQ=OFTEN")), "number 1 .* faulty time"),
        (calendar(event(*WEEKLY, "EXDATE:soon")), "number 1 .* faulty time"),
        (calendar(event(NINE[0], "DTEND:20261019T090000Z")), "ends before it starts"),
        (calendar(event(*NINE, "RRULE:FREQ=SECONDLY")), "without end"),
        (calendar(event(*NINE, "RRULE:FREQ=DAILY;INTERVAL=0")), "without end"),
        (calendar(event(*NINE, "RRULE:FREQ=MINUTELY;COUNT=5001")), "over 5000 bookings"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_broken_calendar_is_refused_with_its_cause(content, message):
    with pytest.raises(CalendarError, match=message) as refusal:
        read(content)
    assert TITLE not in str(refusal.value)


@pytest.mark.parametrize(("sequence", "times"), [(0, TUESDAYS[:2]), (1, TUESDAYS[1:2])])
def test_a_repeated_uid_replaces_an_event_only_with_a_higher_sequence(sequence, times):
    copy = (line.replace("20261020", "20261027") for line in NINE)
    events = event(*NINE, "SEQUENCE:0"), event(*copy, f"SEQUENCE:{sequence}")
    assert local(calendar(*events)) == times
