"""What is stored of bookings, and what the report makes of it."""

import sqlite3
from contextlib import closing
from datetime import date
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.hub.bookings import report
from edge_daemon.hub.bookings.report import bookings_of_day
from edge_daemon.hub.bookings.spans import RoomSpans
from edge_daemon.hub.calendars.booking import CalendarError
from tests.rig.bookings import TALK, WINDOW, BookedRoom, booking

DAY = 1440
SPANS = st.lists(st.tuples(st.integers(1, 3), st.integers(0, 50), st.integers(0, 20)), max_size=12)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(SPANS, st.integers(0, 40), st.integers(0, 40))
def test_spans_count_each_second_of_each_room_once(spans, begin, length):
    rooms, begins, lengths = np.array(spans, np.int64).reshape(-1, 3).T
    seconds = {(room, first + n) for room, first, count in spans for n in range(count)}
    expected = [sum((room, begin + n) in seconds for n in range(length)) for room in range(4)]
    measured = RoomSpans(rooms, begins, begins + lengths)
    hours = RoomSpans(0, np.array([begin]), np.array([begin + length]))
    assert measured.seconds_between(np.arange(4), begin, begin + length).tolist() == expected
    assert measured.seconds_within(hours, 4).tolist() == expected


def test_the_report_keeps_to_its_hours_and_counts_shared_time_once(tmp_path):
    bookings = booking(-20, 30), booking(15, 45), booking(100, 130), booking(200, 230)
    use = BookedRoom(tmp_path, *bookings).until(115, TALK).report(0, 240)
    assert (use.bookings, use.hours_booked, use.hours_unbooked) == (3, 1, round(55 / 60, 2))


def test_the_first_reading_finds_the_no_shows_in_what_was_heard_before(tmp_path):
    room = BookedRoom(tmp_path)
    room.until(20).until(30, TALK).until(65).report()
    room.calendar.listed = [booking(0, 60), booking(-5 * DAY, 60 - 5 * DAY)]
    room.start_hub()
    use = room.report(-6 * DAY, DAY)
    assert (use.bookings, use.no_shows, use.hours_booked) == (2, 1, 2)
    assert room.report(-40 * DAY, -35 * DAY) is None


def test_a_calendar_that_was_never_read_gives_no_figures(tmp_path):
    room = BookedRoom(tmp_path)
    room.calendar.error = CalendarError("It is broken.")
    room.start_hub("other")
    assert room.until(0, TALK).report() is None
    assert room.shown()["calendar_read"] is False


def test_a_booking_that_was_cancelled_in_time_is_forgotten(tmp_path):
    room = BookedRoom(tmp_path, booking(0, 60), booking(60, 90))
    room.until(10).calendar.listed.clear()
    assert room.until(90).report().bookings == 0


def test_a_booking_that_the_calendar_drops_after_its_use_is_kept(tmp_path):
    room = BookedRoom(tmp_path, booking(0, 30))
    room.until(0).until(30, TALK).until(35).calendar.listed.clear()
    use = room.until(40).report()
    assert (use.bookings, use.hours_booked, use.hours_unbooked) == (1, 0.5, 0)


@pytest.mark.parametrize("minutes", [10, 15, 60])
def test_a_feed_that_drops_each_booking_at_its_end_erases_none(tmp_path, minutes):
    room = BookedRoom(tmp_path, booking(0, minutes))
    room.until(minutes - WINDOW, TALK).calendar.listed.clear()
    assert room.until(minutes + 5).report().bookings == 1
    room.clock.sleep(3 * 86_400)
    room.start_hub()
    assert room.report().bookings == 1


def test_a_booking_that_began_before_the_hub_stopped_outlasts_its_feed(tmp_path):
    room = BookedRoom(tmp_path, booking(0, 60))
    room.until(5, TALK).calendar.listed.clear()
    room.clock.sleep(86_400)
    room.start_hub()
    assert room.report().hours_booked == 1


@pytest.mark.parametrize("days_behind", [10, 400])
def test_a_start_with_the_clock_behind_erases_no_booking(tmp_path, database, days_behind):
    room = BookedRoom(tmp_path, booking(0, 60), booking(60, 90), database=database, release=True)
    room.until(60).until(90, TALK).calendar.listed.clear()
    before = room.until(100).report(0, 90)
    assert (before.bookings, before.hours_booked, before.share_calendar_read) == (2, 0.75, 1)
    room.clock.wall_offset -= days_behind * 86_400
    room.start_hub()
    room.clock.wall_offset += (days_behind + 40) * 86_400  # too late to read that day again
    room.start_hub()
    assert room.report(0, 90) == before


def test_a_no_show_that_another_system_cuts_short_is_counted_once(tmp_path):
    room = BookedRoom(tmp_path, booking(0, 60))
    room.until(16).calendar.listed = [booking(0, 15)]
    use = room.until(60).report()
    assert (use.bookings, use.no_shows, use.hours_booked) == (1, 1, 0.25)


def test_a_rooms_day_gives_its_bookings_on_the_sites_clock(tmp_path):
    room = BookedRoom(tmp_path, booking(60, 90), booking(0, 60), release=True).until(20)
    store, zone = room.hub.bookings.store, ZoneInfo("Europe/Berlin")
    day = bookings_of_day(store, "lab", date(2026, 12, 31), zone)
    assert [(b["start"][11:], b["held_until"][11:16], b["no_show"]) for b in day] == [
        ("13:00:00+01:00", "13:15", True),
        ("14:00:00+01:00", "14:30", False),
    ]
    assert bookings_of_day(store, "lab", date(2026, 12, 30), zone) == []
    assert bookings_of_day(store, "lab", date(2026, 10, 1), zone) is None


def test_bookings_follow_a_room_to_its_new_id(tmp_path, database):
    room = BookedRoom(tmp_path, booking(0, 30), database=database, release=True).until(30)
    room.calendar.listed = [booking(30, 60)]
    room.start_hub("oak")  # for a while, the new id has a history of its own
    room.until(60, TALK).report()
    room.calendar.listed.clear()
    room.start_hub("oak", formerly="lab")
    use = room.report()
    assert (use.bookings, use.no_shows, use.hours_booked) == (2, 1, 0.75)


def test_bookings_expire_with_the_figures_in_the_history_and_its_backups(tmp_path):
    def stored():
        counts = []
        for path in (tmp_path / "history.sqlite", tmp_path / "backups/history-2026-12-31.sqlite"):
            with closing(sqlite3.connect(path)) as connection:
                counts += connection.execute("SELECT count(*) FROM bookings").fetchone()
        return counts

    room = BookedRoom(tmp_path, booking(0, 30))
    room.start_hub(keep_days=1)
    room.until(30).report()
    room.hub.upkeep.run()
    assert stored() == [1, 1]
    room.clock.sleep(86_400 + 3600)
    room.hub.upkeep.run()
    room.start_hub(keep_days=1)  # the calendar still lists it
    assert stored() == [0, 0]
    assert room.report(0, 60) is None


@pytest.mark.parametrize("batch", [1, 3, 200])
def test_a_report_is_the_same_however_many_quarters_it_takes_at_once(tmp_path, monkeypatch, batch):
    monkeypatch.setattr(report, "_QUARTERS_AT_ONCE", batch)
    room = BookedRoom(tmp_path, booking(-20, 10), booking(20, 80), booking(90, 120))
    room.sends_states = False
    room.until(5, TALK).until(80).until(90, TALK).until(121).deliver_summaries()
    assert room.report() == report.BookedUse(3, 2, 2, 0.25, 0, 1, pytest.approx(1, abs=0.01))
