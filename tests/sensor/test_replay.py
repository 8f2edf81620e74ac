import json
import subprocess

import numpy as np
import pytest
import soundfile

from tests.rig.parts import room
from tests.rig.sensor import HUSHCOUNT, hushcount


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "room.yaml").write_text(
        "site: hq\nroom: a\ncapacity: 4\noccupancy: {hold_minutes: 0.5}"
    )
    return path


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def visit(tmp_path):
    # Only the first 5 s of each 20 may be heard. The last window is a piece of 3 s.
    windows = [room(1), room(1, seed=1), np.zeros(80_000), room(0), room(0, seed=1)]
    sound = np.concatenate([*(p for w in windows for p in (w, room(3, 15))), room(0, 3)])
    soundfile.write(path := tmp_path / "visit.flac", sound, 16_000)
    return path


def test_a_room_with_only_its_ventilation_turns_vacant(config, visit):
    lines = rows(hushcount("replay", "--config", config, visit).stdout)
    assert [line["talkers"] for line in lines[3:]] == [0, 0, 0]
    assert lines[5]["occupied"] is False and lines[5]["ventilate_for"] == 0


def test_it_samples_by_the_config_and_tracks_the_room(config, visit):
    result = hushcount("replay", "--config", config, visit)
    assert (result.returncode, result.stderr) == (0, "")
    lines = rows(result.stdout)
    assert [line["start_s"] for line in lines] == [0, 20, 40, 60, 80, 100]
    assert [line["talkers"] for line in lines[:4]] == [1, 1, None, 0]
    assert [lines[i]["occupied"] for i in (1, 3)] == [True, True]
    unknown = (
        "participants",
        "participants_low",
        "participants_high",
        "occupied",
        "silent_minutes",
        "in_use",
        "basis",
    )
    assert lines[2] == {
        "start_s": 40,
        "reason": "no_signal",
        "ventilate_for": 4,
        **dict.fromkeys(("talkers", *unknown)),
    }
    piped = subprocess.check_output(
        [*HUSHCOUNT, "replay", "--config", config, "-"], input=visit.read_bytes()
    )
    assert rows(piped) == lines


def test_a_paused_input_plays_on_unheard_and_then_ends(broker, start_sensor, tmp_path):
    soundfile.write(path := tmp_path / "talk.flac", room(1, 12), 16_000)
    heard = broker.subscribe()
    sensor = start_sensor("--input", path, inputs={"pause": {"topic": "button"}})
    heard.wait_count("state", 1)
    heard.client.publish("button", "on")
    assert sensor.wait(40) == 0
    assert "paused" in [status["reason"] for status in heard.json("status")]
    assert len(heard.payloads("state")) < 6


@pytest.mark.parametrize(
    ("seconds", "kept", "message"),
    [(1, 1, "short"), (60, 0.5, "cut off"), (5, 0, "not audio")],
)
def test_a_bad_recording_is_named_without_a_traceback(config, tmp_path, seconds, kept, message):
    soundfile.write(path := tmp_path / "talk.flac", room(1, seconds), 16_000)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    result = hushcount("replay", "--config", config, path)
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert message in result.stderr
    assert "talk.flac" in result.stderr
