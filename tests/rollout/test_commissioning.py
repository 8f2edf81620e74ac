"""The guided test, with its steps played into a virtual microphone; then its judgement alone."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.room import load_config
from edge_daemon.protocol.count import Direction
from edge_daemon.rollout.commissioning import DOOR, FAR, LOUDSPEAKER, SEVERAL, SILENCE, judge
from tests.rig.broker import free_port
from tests.rig.parts import room, sure_of
from tests.rig.sensor import ALONE, write_config

RATE, SECONDS = 16_000, 30
TIME_S = np.arange(SECONDS * RATE) / RATE
BUZZ = sum(0.02 / n * np.sin(2 * np.pi * 100 * n * TIME_S + n * n) for n in range(1, 40))


def talk(talkers, db=0):
    """The room's own tone, and voices this much louder than usual."""
    return room(0, SECONDS) + (room(talkers, SECONDS) - room(0, SECONDS)) * 10 ** (db / 20)


def commission(microphone, tmp_path, steps, answer="n"):
    """A step is what to play, or None to skip it."""
    config = write_config(tmp_path / "room.yaml", free_port())
    command = [*ALONE, "commission", "--config", config, "--walk-s", "1"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=microphone.env, text=True, **pipes) as guide:
        for number, sound in enumerate(steps, 1):
            next(line for line in guide.stdout if line.startswith(f"{number} of 5"))
            if sound is not None:
                microphone.play(sound, RATE)
            print("s" * (sound is None), file=guide.stdin, flush=True)
        print(answer, file=guide.stdin, flush=True)
        guide.stdin.close()
        return guide.stdout.read(), guide.wait(), load_config(config)


def test_a_good_room_passes_and_is_offered_a_level_that_shuts_out_the_door(microphone, tmp_path):
    door = talk(1) / 10
    steps = [talk(0), talk(1), talk(3), door, None]
    said, status, config = commission(microphone, tmp_path, steps, "y")
    assert (status, "The room passes" in said) == (0, True), said
    assert -45 < config.occupancy.min_level_db < -30


@pytest.mark.parametrize(
    ("silence", "far", "advice"),
    [
        (lambda: 0 * BUZZ, lambda: 0 * BUZZ, "muted or dead"),
        (lambda: talk(0) + BUZZ, lambda: talk(1) + BUZZ, "It buzzes"),
        (lambda: talk(0), lambda: talk(1, -34), "too distant"),
    ],
    ids=["muted", "buzzing", "distant"],
)
def test_a_bad_room_fails_with_the_right_advice(microphone, tmp_path, silence, far, advice):
    said, status, _ = commission(microphone, tmp_path, [silence(), far(), None, None, None])
    (failure,) = [line for line in said.splitlines() if line.startswith("FAIL")]
    assert advice in failure
    assert status == 1


def heard_from(azimuth_deg, level_db=-30):
    return replace(sure_of(1, level_db), directions=(Direction(azimuth_deg, 0, 10),))


def offers(heard, microphone=None, rules=None):
    heard = {SILENCE: [sure_of(0, -70)] * 3, **heard}
    findings = judge(heard, microphone or MicrophoneSettings(), rules or OccupancySettings())
    return {key: value for finding in findings for key, value in finding.offer.items()}


@pytest.mark.parametrize("seed", range(20))
def test_an_offered_level_keeps_all_the_talk_that_was_heard_inside(seed):
    far, several, door = np.random.default_rng(seed).uniform(-55, -20, (3, 6)) - [[0], [0], [30]]
    heard = {
        step: [sure_of(talkers, level) for level in levels]
        for step, talkers, levels in ((FAR, 1, far), (SEVERAL, 3, several), (DOOR, 1, door))
    }
    offered = offers(heard, rules=OccupancySettings(min_level_db=-20))["occupancy.min_level_db"]
    assert offered < min(*far, *several)


def test_no_level_is_offered_against_a_door_as_loud_as_a_seat():
    assert offers({FAR: [sure_of(1, -40)] * 6, DOOR: [sure_of(1, -42)] * 4}) == {}


def test_a_loudspeakers_direction_is_offered_unless_somebody_sits_there():
    array = MicrophoneSettings(array="respeaker-usb", ignore_directions=((80, 110),))
    screen = [heard_from(degrees) for degrees in (350, 355, 5, 355)]
    assert offers({FAR: [heard_from(180)] * 6, LOUDSPEAKER: screen}, array) == {
        "microphone.ignore_directions": [[80, 110], [335, 15]]
    }
    assert offers({FAR: [heard_from(10)] * 6, LOUDSPEAKER: screen}, array) == {}
    hat = MicrophoneSettings(array="respeaker-4-hat")
    assert offers({FAR: [heard_from(180)] * 6, LOUDSPEAKER: screen}, hat) == {}


def test_a_noise_gate_and_noise_suppression_are_named():
    def advice(heard):
        findings = judge(
            {FAR: [sure_of(1)] * 6, **heard}, MicrophoneSettings(), OccupancySettings()
        )
        return next(finding.text for finding in findings if finding.verdict == "FAIL")

    assert "noise gate" in advice({SILENCE: [None] * 3})
    assert "noise suppression" in advice(
        {SILENCE: [sure_of(0, -70)] * 3, SEVERAL: [sure_of(1)] * 4}
    )


def test_talk_that_the_model_puts_next_door_is_harmless_outside_and_a_failure_inside():
    clear, muffled = (replace(sure_of(1), somebody=chance) for chance in (0.99, 0.2))

    def findings(far):
        heard = {SILENCE: [sure_of(0, -70)] * 3, FAR: [far] * 6, DOOR: [muffled] * 4}
        return str(judge(heard, MicrophoneSettings(), OccupancySettings()))

    assert "It is not counted" in findings(clear)
    assert "muffled" not in findings(clear)
    assert "muffled" in findings(muffled)
