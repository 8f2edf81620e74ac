"""Faults, and when they are told."""

from dataclasses import replace
from itertools import pairwise

import pytest

from edge_daemon.config.inputs import Input
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.messages.faults import advice
from edge_daemon.occupancy.checkup import ARRAY_FAULTS, SensorHealth
from edge_daemon.protocol.count import ArrayFault
from tests.rig.inputs import DAY, HOUR
from tests.rig.parts import NOON, sure_of

WORKING, UNPROVEN = SensorHealth((), True), SensorHealth((), False)


@pytest.fixture
def room(room_with):
    return room_with(motion=(Input("pir"),))


def walk_past(room):
    room.say("pir", "ON")
    room.say("pir", "OFF")


def changes(reports):
    """The minutes after noon at which the health changed."""
    return [(b.time - NOON) / 60 for a, b in pairwise(reports) if a.health != b.health]


def test_a_room_without_a_motion_sensor_has_no_verdict_and_writes_nothing(room_with):
    room = room_with()
    assert room.health() == SensorHealth((), None)
    assert not room.state.parent.exists()


def test_a_motion_sensor_works_once_it_has_said_both_words(room, caplog):
    room.say("pir", '{"battery":90}')
    assert room.health(60) == SensorHealth(("motion_never_heard",), False)
    assert caplog.text.count(f"pir: {advice('motion_never_heard')}") == 1
    room.say("pir", "ON")
    assert room.health() == UNPROVEN
    room.say("pir", "OFF")
    assert room.health() == WORKING


def test_a_dead_sensor_is_silent_after_four_days_whatever_the_broker_retains(room):
    walk_past(room)
    room.clock.sleep(4 * DAY - HOUR)
    room.say("pir", "OFF", retained=True)
    assert room.health() == WORKING
    room.clock.sleep(HOUR)
    assert room.health() == SensorHealth(("motion_silent",), False)
    room.restart()
    room.say("pir", "OFF", retained=True)
    assert room.health(1).faults == ("motion_silent",)


def test_a_sensor_that_only_says_off_is_not_working_but_its_room_may_just_be_unused(room):
    walk_past(room)
    room.clock.sleep(4 * DAY)
    room.say("pir", "OFF")
    assert room.health() == UNPROVEN


def test_a_restart_forgets_neither_that_a_sensor_works_nor_that_it_is_stuck(room):
    walk_past(room)
    room.minutes(1)
    room.restart()
    assert room.health(1) == WORKING
    room.say("pir", "ON")
    room.clock.sleep(12 * HOUR)
    for _ in range(2):
        assert room.health() == SensorHealth(("motion_stuck",), False)
        room.restart()
        room.say("pir", "ON", retained=True)
        assert not room.inputs.motion_sensor_is_on()
    room.say("pir", "OFF")
    assert room.health() == WORKING


def test_one_good_sensor_is_enough_and_the_other_is_still_a_fault(room_with):
    room = room_with(motion=(Input("pir"), Input("radar")))
    walk_past(room)
    assert room.health() == SensorHealth(("motion_never_heard",), True)


def test_neither_status_nor_the_disk_shows_the_minute_of_a_movement(room_with):
    saved = set()
    for minute in (2, 13):
        room = room_with(motion=(Input("pir"),))
        reports = room.minutes(minute)
        walk_past(room)
        assert changes(reports + room.minutes(40)) == [15]
        (file,) = room.state.parent.iterdir()
        saved.add(file.read_bytes())
        file.unlink()
    assert len(saved) == 1


@pytest.mark.parametrize("fault", list(ArrayFault)[1:])
def test_an_arrays_fault_is_told_on_the_quarter_and_latched_for_a_day(room_with, caplog, fault):
    room = room_with(microphone=MicrophoneSettings(array="respeaker-usb"))
    reports = room.minutes(5, replace(sure_of(2), array_fault=fault)) + room.minutes(120)
    assert reports[-1].health.faults == (ARRAY_FAULTS[fault],)
    reports += room.minutes(30, sure_of(2))  # the array works again
    assert changes(reports) == [15]
    assert caplog.text.count(advice(ARRAY_FAULTS[fault])) == 1
    room.clock.sleep(DAY)
    assert room.health().faults == ()
