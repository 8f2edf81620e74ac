"""The pause button. `restart` saves nothing first, so each one is a crash."""

from dataclasses import replace

import pytest

from edge_daemon.config.inputs import Input
from edge_daemon.host.state_file import state_folder
from edge_daemon.occupancy import pause
from tests.rig.inputs import DAY, HOUR
from tests.rig.parts import NOON


@pytest.fixture
def room(room_with):
    return room_with(pause=Input("button"))


@pytest.fixture
def reboot(room, monkeypatch):
    def reboot():
        monkeypatch.setattr(pause, "boot_id", lambda: "another")
        room.clock = type(room.clock)(NOON + DAY)
        room.restart()

    return reboot


def minutes_paused(room):
    """From now, up to a day."""
    minutes = 0
    while room.inputs.paused and minutes < 24 * 60:
        room.clock.sleep(60)
        minutes += 1
    return minutes


def gen1(number):
    return f'{{"event":"S","event_cnt":{number}}}'


def test_a_press_pauses_for_an_hour_whatever_the_button_says_next(room):
    room.say("button", "1")
    for wait_s in (1, 30, HOUR - 32):
        room.clock.sleep(wait_s)
        room.say("button", "0")
        assert room.inputs.paused
    room.clock.sleep(2)
    assert (room.inputs.paused, room.pause_changes) == (False, [True])


@pytest.mark.parametrize("press", ["single", "1", "ON", f'{{"action":"hold","ts":{NOON - 120}}}'])
def test_the_rest_of_a_pause_outlasts_a_restart(room, press):
    room.say("button", press)
    room.clock.sleep(20 * 60)
    room.restart()
    assert minutes_paused(room) == 40
    room.restart()
    assert not room.inputs.paused


def test_a_reboot_starts_the_whole_hour_again_whatever_the_clock_says(room, reboot):
    room.say("button", "single")
    room.clock.sleep(50 * 60)
    reboot()
    assert minutes_paused(room) == 60


def test_a_reboot_does_not_revive_a_pause_that_ran_out(room, reboot):
    room.say("button", "single")
    reasons = [report.reason for report in room.minutes(1)]
    assert reasons == ["paused"] * 60 + ["listening"]
    reboot()
    assert not room.inputs.paused


@pytest.mark.parametrize("damage", [b"", b"\0" * 99, b'{"until": "soon"}'])
def test_a_damaged_record_pauses(room, damage):
    room.minutes(1)
    (file,) = room.state.parent.iterdir()
    file.write_bytes(damage)
    room.restart()
    assert minutes_paused(room) == 60


def test_a_pause_that_cannot_be_saved_still_holds_and_is_a_fault(room):
    room.state.parent.write_text("in the folder's way")
    assert room.health(1).faults == ("state_not_saved",)
    room.say("button", "single")
    assert room.inputs.paused
    room.state.parent.unlink()
    assert room.health(1).faults == ()


@pytest.mark.parametrize("words", [[("OFF", False), ("ON", False)], [("ON", True)]])
def test_a_switch_holds_its_pause_until_it_is_turned_off(room, reboot, words):
    for word, retained in words:
        room.say("button", word, retained)
    assert minutes_paused(room) == 24 * 60
    reboot()
    assert minutes_paused(room) == 24 * 60
    room.say("button", "OFF")
    assert room.pause_changes == [True, False]
    room.restart()
    assert not room.inputs.paused


def test_a_retained_off_lets_the_hour_run_out_and_a_live_one_ends_it(room):
    room.say("button", "ON")
    room.clock.sleep(600)
    room.say("button", "OFF", retained=True)
    assert room.inputs.paused
    room.say("button", "OFF")
    assert room.pause_changes == [True, False]


def test_a_switch_that_was_turned_off_during_a_restart_lets_go(room):
    room.say("button", "ON", retained=True)
    room.restart()
    room.say("button", "OFF", retained=True)
    assert not room.inputs.paused


def test_a_replaced_switch_does_not_hold_a_room_for_ever(room):
    room.say("button", "ON", retained=True)
    room.settings = replace(room.settings, pause=Input("another"))
    room.restart()
    assert minutes_paused(room) == 60


def test_a_retained_press_is_no_press(room):
    for payload in ('{"action":"single"}', gen1(2)):
        room.say("button", payload, retained=True)
    room.say("button", gen1(2))
    assert not room.inputs.paused


def test_a_dimmers_off_ends_a_pause_at_once_and_its_release_starts_none(room):
    for action in ("on_press", "on_press_release", "off_press", "off_press_release"):
        room.say("button", f'{{"action":"{action}"}}')
        room.clock.sleep(1)
    assert room.pause_changes == [True, False]


def test_a_repeated_event_is_no_press_even_after_a_restart(room):
    room.clock.sleep(60)
    for _ in range(120):
        room.say("button", gen1(2))
        assert room.inputs.paused
        room.clock.sleep(30)
    room.restart()
    room.say("button", gen1(2))
    assert not room.inputs.paused
    room.say("button", gen1(3))
    room.clock.sleep(30)
    room.say("button", gen1(3))
    assert minutes_paused(room) == 60


@pytest.mark.parametrize("broker_away_s", [0, 600])
def test_a_repeated_event_starts_no_pause_at_the_very_first_start(room, broker_away_s):
    room.clock.sleep(broker_away_s)
    room.inputs.subscribed()
    for _ in range(4):
        room.say("button", gen1(2))
        assert not room.inputs.paused
        room.clock.sleep(30)
    assert room.pause_changes == []


def test_a_restart_between_the_first_two_repeats_starts_no_pause(room):
    room.say("button", gen1(2))
    room.restart()
    for _ in range(3):
        room.clock.sleep(30)
        room.say("button", gen1(2))
    assert not room.inputs.paused


def test_the_very_first_event_is_a_press_if_no_repeat_follows(room):
    room.say("button", gen1(2))
    room.say("button", gen1(2))  # delivered twice
    room.clock.sleep(36)
    assert minutes_paused(room) == 60


def test_a_second_press_at_the_very_first_start_pauses_at_once(room):
    room.say("button", gen1(2))
    room.say("button", gen1(3))
    assert room.pause_changes == [True]
    room.clock.sleep(30)
    room.say("button", gen1(3))
    assert minutes_paused(room) == 60


def test_the_state_folder_is_systemds_or_else_the_users(monkeypatch):
    monkeypatch.delenv("XDG_STATE_HOME")
    for name, value, folder in (
        ("HOME", "/home/a", "/home/a/.local/state/hushcount"),
        ("XDG_STATE_HOME", "/state", "/state/hushcount"),
        ("STATE_DIRECTORY", "/var/lib/hushcount:/other", "/var/lib/hushcount"),
    ):
        monkeypatch.setenv(name, value)
        assert str(state_folder()) == folder
