import json
import subprocess

import numpy as np
import pytest
import soundfile

from tests.rig.parts import room
from tests.rig.sensor import HUSHCOUNT, hushcount


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "room.yaml").write_text("site: hq\nroom: a\noccupancy: {hold_minutes: 0.5}")
    return path


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def test_it_samples_by_the_config_and_tracks_the_room(config, tmp_path):
    # Only the first 5 s of each 20 may be heard. The last window is a piece of 3 s.
    windows = [room(1), room(1, seed=1), np.zeros(80_000), room(0), room(0, seed=1)]
    sound = np.concatenate([*(p for w in windows for p in (w, room(3, 15))), room(0, 3)])
    soundfile.write(path := tmp_path / "visit.flac", sound, 16_000)
    result = hushcount("replay", "--config", config, path)
    assert (result.returncode, result.stderr) == (0, "")
    lines = rows(result.stdout)
    assert [line["start_s"] for line in lines] == [0, 20, 40, 60, 80, 100]
    assert [line["talkers"] for line in lines] == [1, 1, None, 0, 0, 0]
    assert [lines[i]["occupied"] for i in (1, 3, 5)] == [True, True, False]
    unknown = (
        "participants",
        "participants_low",
        "participants_high",
        "occupied",
        "silent_minutes",
    )
    assert lines[2] == {
        "start_s": 40,
        "reason": "no_signal",
        **dict.fromkeys(("talkers", *unknown)),
    }
    piped = subprocess.check_output(
        [*HUSHCOUNT, "replay", "--config", config, "-"], input=path.read_bytes()
    )
    assert rows(piped) == lines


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
