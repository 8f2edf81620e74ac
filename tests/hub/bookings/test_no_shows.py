"""The rule, live and in the report."""

import json
from dataclasses import replace

import pytest

from edge_daemon.host.clock import iso_time
from edge_daemon.hub.calendars.booking import CalendarError
from tests.rig import bookings as rig
from tests.rig.bookings import HELD, TALK, WINDOW, BookedRoom, at, booking

KEEPERS = ["TALK", "WORK", "STRAY_TALKER", "MOTION", "UNSURE", "MOTION_ONLY", "LOST"]


@pytest.fixture
def room(tmp_path):
    return BookedRoom(tmp_path, booking(0, 60))


def test_a_booking_is_a_no_show_once_its_grace_period_has_been_heard(room):
    assert room.until(-1).shown()["booking"] is None
    times = {"start": iso_time(at(0)), "end": iso_time(at(60))}
    assert room.until(15 - WINDOW).shown()["booking"] == times | {"no_show": False}
    assert room.report().no_shows == 0
    assert room.until(15).shown()["booking"] == times | {"no_show": True}
    assert room.until(60).shown()["booking"] is None
    use = room.report()
    assert (use.bookings, use.no_shows, use.hours_booked) == (1, 1, 1)
    assert (use.hours_freeable, use.hours_freed, room.calendar.released) == (0.75, 0, [])


@pytest.mark.parametrize("sends_states", [True, False], ids=["states", "summaries"])
@pytest.mark.parametrize("window", KEEPERS)
def test_one_hint_or_one_unheard_window_keeps_the_booking(room, window, sends_states):
    room.sends_states = sends_states
    room.until(7).until(7 + WINDOW, getattr(rig, window)).until(16).deliver_summaries()
    assert not room.is_no_show()
    assert room.report().no_shows == 0


@pytest.mark.parametrize("sends_states", [True, False], ids=["states", "summaries"])
def test_the_last_meetings_hold_is_no_hint(room, sends_states):
    room.sends_states = sends_states
    room.until(-2, TALK).until(13, HELD).until(16).deliver_summaries()
    assert room.is_no_show() == sends_states  # a summary is too old to speak for the present
    assert room.report().no_shows == 1


def test_a_summary_from_release_0_3_0_cannot_rule_out_a_talker(room):
    room.sends_states = False
    for message in room.until(16).summaries:
        fields = json.loads(message.payload)
        del fields["no_sign"]
        room.hub.site.take(message.topic, json.dumps(fields).encode())
    assert room.hub.figures().heard_s == 900
    assert room.report().no_shows == 0


def test_the_states_of_release_0_3_0_show_a_no_show(room):
    old = replace(HELD, occupancy=replace(HELD.occupancy, in_use=None, basis=None), motion=None)
    assert room.until(-2).until(15, old).is_no_show()


def test_a_restart_in_the_grace_period_is_unknown_until_the_summary_comes(room):
    room.until(7).start_hub()
    assert not room.until(30).is_no_show()
    assert room.report().no_shows == 0
    room.deliver_summaries()
    assert room.report().no_shows == 1


def test_whoever_comes_after_the_grace_period_is_no_longer_shown_as_absent(room):
    assert room.until(20).is_no_show()
    assert not room.until(21, TALK).until(50).is_no_show()
    assert room.report().no_shows == 1


def test_back_to_back_bookings_are_judged_apart(tmp_path):
    room = BookedRoom(tmp_path, booking(0, 30), booking(30, 60), booking(60, 90))
    assert room.until(29, TALK).shown()["booked_until"] == iso_time(at(90))
    assert room.until(45, HELD).is_no_show()
    assert not room.until(60).until(61, TALK).until(89).is_no_show()
    assert (room.report().bookings, room.report().no_shows) == (3, 1)


@pytest.mark.parametrize("sends_states, no_shows", [(True, 1), (False, 0)])
def test_a_hint_just_outside_the_grace_period_needs_states_to_be_placed(
    tmp_path, sends_states, no_shows
):
    room = BookedRoom(tmp_path, booking(5, 35))
    room.sends_states = sends_states
    room.until(3, TALK).until(40).deliver_summaries()
    assert room.report().no_shows == no_shows


@pytest.mark.parametrize("arrival, no_shows", [(18, 0), (31, 1)])
def test_a_grace_period_in_two_quarters_needs_both(tmp_path, arrival, no_shows):
    room = BookedRoom(tmp_path, booking(5, 65))
    room.sends_states = False
    room.until(arrival).until(46, TALK).deliver_summaries()
    assert room.report(0, 15).no_shows == no_shows  # the second lies outside the report's hours


def test_a_short_booking_is_judged_by_its_own_length(tmp_path):
    room = BookedRoom(tmp_path, booking(0, 10), release=True)
    use = room.until(10).until(16, TALK).report()
    assert (use.no_shows, use.hours_freeable, room.calendar.released) == (1, 0, [])


def test_a_booking_made_after_its_start_gets_a_whole_grace_period(tmp_path):
    room = BookedRoom(tmp_path).until(20)
    room.calendar.listed.append(booking(0, 60))
    assert not room.until(34).is_no_show()
    assert room.report().no_shows == 0
    assert room.until(37).is_no_show()


def test_a_meeting_that_is_made_longer_and_ends_early_is_one_booking_that_was_used(room):
    room.until(30, TALK).calendar.listed = [booking(0, 90)]
    assert not room.until(80).is_no_show()
    assert (room.report().bookings, room.report().no_shows) == (1, 0)


def test_an_all_day_booking_holds_the_room_but_is_never_a_no_show(tmp_path):
    room = BookedRoom(tmp_path, booking(-15, 1425, all_day=True), booking(0, 60))
    assert room.until(20).shown()["booking"]["end"] == iso_time(at(1425))
    assert not room.is_no_show()
    use = room.until(60).report()
    assert (use.bookings, use.no_shows, use.hours_booked, use.hours_freeable) == (2, 1, 1.25, 0)


def test_a_clock_in_dispute_shows_no_no_show(room):
    room.clock_error_s = 600
    assert not room.until(30).is_no_show()


def test_an_unreadable_calendar_is_a_fault_and_never_means_not_booked(room):
    room.until(5).calendar.error = CalendarError("It is broken.")
    shown = room.until(20).shown()
    assert shown["booking"] and not room.is_no_show() and shown["calendar_read"] is False
    assert shown["faults"] == [{"code": "calendar_unreadable", "advice": "It is broken."}]
    assert shown["fix"] == "It is broken."
    assert room.until(60).until(90, TALK).report().hours_unbooked == 0
    room.calendar.error = None
    shown = room.until(96).shown()
    assert (shown["calendar_read"], shown["faults"], shown["fix"]) == (True, [], None)
    assert room.report().hours_unbooked == 0.5
