import pytest

from edge_daemon.hub.calendars.booking import CalendarError, Throttled
from tests.rig import bookings as rig
from tests.rig.bookings import TALK, WINDOW, BookedRoom, booking


@pytest.fixture
def room(tmp_path):
    return BookedRoom(tmp_path, booking(0, 60), release=True)


def test_a_released_booking_frees_the_room_and_stays_a_no_show(tmp_path, database):
    room = BookedRoom(tmp_path, booking(0, 60), booking(90, 120), database=database, release=True)
    assert not room.until(15 - WINDOW).calendar.released
    ((released, note),) = room.until(15).calendar.released
    assert released == booking(0, 60) and "first 15 minutes" in note
    assert room.shown()["booking"] is None
    room.until(30).until(60, TALK).report()
    room.start_hub()
    use = room.report()
    assert (use.bookings, use.no_shows, use.hours_booked) == (1, 1, 0.25)
    assert (use.hours_freed, use.hours_freeable, use.hours_unbooked) == (0.75, 0, 0.5)


@pytest.mark.parametrize("motion_working", [None, False])
def test_without_a_working_motion_sensor_a_no_show_is_only_reported(tmp_path, motion_working):
    room = BookedRoom(tmp_path, booking(0, 60), motion_working=motion_working, release=True)
    assert room.until(30).is_no_show() and not room.calendar.released


@pytest.mark.parametrize("window", ["STRAY_TALKER", "MOTION", "WORK", "UNSURE", "LOST"])
def test_any_hint_or_doubt_keeps_the_booking_to_its_end(room, window):
    room.until(14).until(14 + WINDOW, getattr(rig, window)).until(60)
    assert not room.calendar.released


@pytest.mark.parametrize("window", ["WORK", "LOST"])
@pytest.mark.parametrize("minute", [-14, -2])
def test_whoever_may_have_come_early_and_kept_still_keeps_the_booking(room, window, minute):
    room.until(minute).until(minute + WINDOW, getattr(rig, window)).until(10, rig.HELD).until(59)
    assert room.is_no_show() and room.shown()["may_release"] is False
    assert not room.calendar.released
    assert (room.report().no_shows, room.report().hours_freeable) == (1, 0)


def test_whoever_came_just_before_the_hub_restarted_keeps_the_booking(room):
    room.until(-10).until(-9, rig.WORK).until(-5, rig.HELD).start_hub()
    assert room.until(6, rig.HELD).until(59).is_no_show() and not room.calendar.released


def test_a_restart_does_not_keep_the_booking_of_a_room_that_is_vacant(room):
    room.until(-5).start_hub()
    assert room.until(15).calendar.released


@pytest.mark.parametrize("release", [True, False])
def test_neither_the_last_meeting_nor_earlier_quiet_work_keeps_the_booking(tmp_path, release):
    room = BookedRoom(tmp_path, booking(0, 60), release=release)
    room.until(-15 - WINDOW, rig.WORK).until(-WINDOW, TALK).until(15, rig.HELD).until(61)
    assert bool(room.calendar.released) == release
    assert room.report().hours_freeable == (0 if release else 0.75)


@pytest.mark.parametrize("motion_working", [True, False])
def test_another_booking_system_is_told_when_it_may_release(tmp_path, motion_working):
    room = BookedRoom(tmp_path, booking(0, 60), motion_working=motion_working)
    assert room.until(15 - WINDOW).shown()["may_release"] is False
    assert room.until(15).shown()["may_release"] is motion_working
    assert room.until(16, rig.MOTION).shown()["may_release"] is False


def test_a_room_that_sends_only_summaries_is_never_released(room):
    room.sends_states = False
    room.until(15).deliver_summaries()
    assert room.until(20).report().no_shows == 1 and not room.calendar.released


def test_somebody_who_comes_while_the_calendar_is_being_asked_keeps_the_booking(room):
    listed = room.until(15 - WINDOW).calendar.bookings

    def as_somebody_comes(start, end):
        if (start, end) == (rig.at(0), rig.at(60)):
            room.hub.send(rig.replace(rig.MOTION, time=room.clock.wall() + 1))
        return listed(start, end)

    room.calendar.bookings = as_somebody_comes
    assert not room.until(30).calendar.released


@pytest.mark.parametrize("error", [None, CalendarError("No answer came.")])
def test_a_booking_that_stays_in_the_calendar_is_not_declined_again(room, error):
    def answer():
        if error:
            raise error

    room.calendar.on_release = answer
    faults = [fault["code"] for fault in room.until(25).shown()["faults"]]
    assert faults == (["release_failed"] if error else [])
    assert len(room.calendar.released) == 1


def test_a_hub_that_has_forgotten_all_but_its_history_does_not_decline_again(tmp_path, database):
    room = BookedRoom(tmp_path, booking(0, 60), database=database, release=True)
    room.calendar.on_release = lambda: None
    room.until(15)
    room.clock.wall_offset -= 20 * 60  # so that it watches the whole grace period again
    room.start_hub()
    assert room.until(20).shown()["may_release"]
    assert len(room.calendar.released) == 1


def test_a_busy_service_is_asked_again(room):
    listed, errors = room.until(15 - WINDOW).calendar.bookings, [Throttled("It", 600)]

    def busy_once(start, end):
        if errors and (start, end) == (rig.at(0), rig.at(60)):
            raise errors.pop()
        return listed(start, end)

    room.calendar.bookings = busy_once
    assert not room.until(15).calendar.released
    assert len(room.until(17).calendar.released) == 1
    assert not room.shown()["faults"]


def test_nothing_is_released_that_the_history_cannot_remember(room, tmp_path):
    room.until(10).hub.history.database.close()
    for file in tmp_path.glob("history.sqlite*"):
        file.write_bytes(b"damaged" * 1000)
    assert room.until(20).is_no_show() and not room.calendar.released


def test_whoever_books_the_released_room_again_keeps_it(room):
    room.until(20).calendar.listed.append(booking(0, 60, release_id="again"))
    assert room.until(60).report().hours_booked == 1
    assert len(room.calendar.released) == 1
