"""Motion sensors and loudspeakers, from their messages to the room's occupancy."""

import pytest

from edge_daemon.config.inputs import Input
from tests.rig.inputs import HOUR
from tests.rig.parts import NOON


@pytest.fixture
def room(room_with):
    return room_with(motion=(Input("pir"), Input("radar")), loudspeaker=Input("call"))


def after(room, seconds, ask):
    """The answer for the window that ends then."""
    room.clock.sleep(seconds - 20)
    ask()
    room.clock.sleep(20)
    return ask()


def test_motion_between_two_windows_is_told_once(room):
    assert not room.inputs.motion()
    for payload in ("ON", "OFF"):
        room.clock.sleep(5)
        room.say("pir", payload)
    room.clock.sleep(10)
    assert room.inputs.motion()
    assert not after(room, 20, room.inputs.motion)


def test_motion_lasts_until_its_own_sensors_off(room):
    room.say("radar", "ON")
    room.say("pir", "OFF")
    assert after(room, HOUR, room.inputs.motion)
    room.say("radar", "OFF")
    assert not after(room, 21, room.inputs.motion)


def test_a_retained_or_old_message_is_not_motion_now(room):
    room.say("pir", "ON", retained=True)
    for _ in range(3):
        room.say("radar", f'{{"occupancy":true,"last_seen":{NOON - 600}}}')
        room.clock.sleep(20)
    assert not room.inputs.motion()


@pytest.mark.parametrize("error_s", [-HOUR, HOUR])
def test_a_motion_sensor_with_a_wrong_clock_still_counts(room, error_s):
    for on in ("false", "true"):
        room.clock.sleep(100)
        room.say("pir", f'{{"motion":{on},"timestamp":{room.clock.wall() + error_s}}}')
    assert room.inputs.motion()


def test_a_radar_that_repeats_itself_keeps_its_presence(room):
    for _ in range(3):
        room.say("radar", "ON")
        room.clock.sleep(1)
    assert set(room.occupied(120)) == {True}


def test_a_room_is_not_vacant_until_a_hold_after_a_retained_on_has_ended(room):
    assert room.occupied(20)[-1] is False
    room.say("radar", "ON", retained=True)
    assert set(room.occupied(180)) == {None}
    room.say("radar", "OFF")
    assert room.occupied(17) == [None] * 15 + [False] * 2


def test_battery_reports_after_a_lost_off_are_not_motion_and_the_sensor_gets_stuck(room):
    hours = []
    for hour in range(15):
        room.say("pir", f'{{"occupancy":true,"battery":{hour}}}')
        hours.append(room.occupied(60)[30])
    assert hours == [True] * 2 + [None] * 10 + [False] * 3
    room.say("pir", "OFF")
    room.say("pir", "ON")
    assert room.occupied(1) == [True]


def test_with_lasts_minutes_a_sensor_that_never_says_off_is_off_when_its_repeats_stop(room_with):
    room = room_with(motion=(Input("pir", lasts_minutes=2),))
    for _ in range(2):
        for _ in range(30):
            room.say("pir", "1")
            assert room.occupied(1) == [True]
        assert room.occupied(20)[-1] is False
        room.say("pir", "1", retained=True)
        assert set(room.occupied(13 * 60)) == {False}


def test_repeats_renew_for_twelve_hours_at_most(room_with):
    room, held = room_with(motion=(Input("pir", lasts_minutes=120),)), []
    for _ in range(48):
        room.say("pir", "ON")
        held.append(after(room, HOUR, room.inputs.motion))
    assert held == [True] * 12 + [False] * 36


def test_a_retained_call_is_believed_but_reconnecting_does_not_prolong_it(room):
    held = []
    for _ in range(6):
        room.say("call", "1", retained=True)
        held.append(after(room, HOUR, room.inputs.loudspeaker))
    assert held == [True] * 4 + [False] * 2
    assert not room.inputs.motion()
