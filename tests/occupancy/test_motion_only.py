"""Quiet hours from 13:00 to 07:00, in a room whose clock starts at noon."""

from dataclasses import replace
from datetime import time
from zoneinfo import ZoneInfo

import pytest

from edge_daemon.config.inputs import Input
from edge_daemon.config.schedule import QuietHours
from edge_daemon.messages.state import Basis, Occupancy
from edge_daemon.protocol.count import Background
from tests.rig.inputs import QUIET
from tests.rig.parts import sure_of

NIGHT = QuietHours(time(13), time(7), ZoneInfo("UTC"), motion_only=True)


def move(room):
    room.say("pir", "on")
    room.say("pir", "off")
    room.clock.sleep(1)


def occupied(reports):
    return [report.reading.occupancy.occupied for report in reports]


def silent_because(reports):
    assert not any(report.reading for report in reports)
    return {report.reason for report in reports}


@pytest.fixture
def evening(room_with):
    """A room with a working motion sensor, so many minutes before its quiet hours."""

    def start(minutes_before=0, quiet_hours=NIGHT):
        room = room_with(quiet_hours=quiet_hours, motion=(Input("pir"),), pause=Input("button"))
        room.inputs.subscribed()
        move(room)
        room.cycles(60 - minutes_before)
        return room

    return start


def test_it_is_off_unless_asked_for(evening):
    room = evening(quiet_hours=QuietHours(NIGHT.start, NIGHT.end, NIGHT.time_zone))
    assert silent_because(room.cycles(30)) == {"quiet_hours"}


def test_the_room_follows_its_motion_sensor_and_the_microphone_stays_closed(evening):
    room = evening()
    room.count = lambda: pytest.fail("the microphone was opened")
    assert occupied(room.cycles(5)) == [False] * 5
    move(room)
    night = room.cycles(18)
    assert occupied(night) == [True] * 16 + [False] * 2
    assert {(report.reason, report.reading.talkers) for report in night} == {("motion_only", None)}
    somebody = night[0].reading.occupancy
    assert replace(somebody, silent_minutes=0) == Occupancy(
        1, 1, None, True, 0, True, Basis.PRESENCE
    )
    assert [replace(night[at], capacity=4).ventilate_for for at in (0, -1)] == [4, 0]


def test_a_meeting_that_runs_into_quiet_hours_keeps_its_hold_but_not_its_count(evening):
    room = evening(minutes_before=5)
    assert room.cycles(5, sure_of(3))[-1].reading.occupancy.participants >= 3
    night = room.cycles(17)
    assert occupied(night) == [True] * 15 + [False] * 2
    assert night[0].reading.occupancy.participants_high is None


@pytest.mark.parametrize(("dead", "in_the_morning"), [(False, False), (True, None)])
def test_the_morning_is_vacant_at_once_but_only_if_the_microphone_hears(
    evening, dead, in_the_morning
):
    room = evening()
    hiss = replace(QUIET, background=Background(-90, steady=True, room_tone=False))
    *_, last, first = room.cycles(18 * 60 + 1, hiss if dead else QUIET)
    assert (last.reason, first.reason) == ("motion_only", "listening")
    assert occupied([last, first]) == [False, in_the_morning]


def test_a_pause_stays_unknown_and_so_does_the_hold_after_it(evening):
    room = evening()
    room.say("button", "press")
    move(room)
    assert silent_because(room.cycles(60)) == {"paused"}
    assert occupied(room.cycles(17)) == [None] * 15 + [False] * 2


def test_a_sensor_that_has_not_said_both_words_does_not_stand_in(room_with):
    room = room_with(quiet_hours=NIGHT, motion=(Input("pir"),))
    room.inputs.subscribed()
    room.say("pir", "on", retained=True)
    room.say("pir", "off")
    assert silent_because(room.cycles(120)[60:]) == {"quiet_hours"}
    move(room)
    assert occupied(room.cycles(1)) == [True]


def test_a_sensor_that_sticks_in_the_night_leaves_the_room_unknown_and_never_vacant(evening):
    room = evening()
    room.say("pir", "on")
    night = room.cycles(13 * 60)
    assert False not in occupied(night[: 12 * 60])
    assert silent_because(night[12 * 60 :]) == {"quiet_hours"}


def test_a_sensor_that_has_been_silent_for_four_days_stops_standing_in(evening):
    room = evening(quiet_hours=replace(NIGHT, weekdays=tuple(range(7))))
    assert occupied(room.cycles(4 * 24 * 60 - 60))[-1] is False
    assert silent_because(room.cycles(5)) == {"quiet_hours"}


def test_working_outlasts_a_restart_but_vacancy_must_be_shown_again(evening):
    room = evening()
    room.cycles(30)
    room.restart()
    room.inputs.subscribed()
    assert occupied(room.cycles(17)) == [None] * 15 + [False] * 2


@pytest.mark.parametrize("minutes_away", [0, 60])
def test_motion_is_lost_with_the_broker_so_a_whole_hold_must_follow(evening, minutes_away):
    room = evening()
    room.inputs.disconnected()
    assert occupied(room.cycles(minutes_away)) == [None] * minutes_away
    room.inputs.subscribed()
    assert occupied(room.cycles(17)) == [None] * 16 + [False]
