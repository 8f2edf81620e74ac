import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edge_daemon import __version__, cli
from tests.rig.broker import free_port
from tests.rig.parts import room
from tests.rig.sensor import ALONE, hushcount, patched, write_config


def test_the_demo_needs_no_portaudio_or_torch_and_follows_the_room():
    absent = "import sys\nsys.modules.update(sounddevice=None, torch=None, scipy=None)"
    result = subprocess.run([*patched(absent), "demo"], capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
    rows = re.findall(r"(?m)^ *\d+:\d\d +(\d+) +(\d+) .* (\w+)$", result.stdout)
    assert len(rows) == 30
    assert all(
        abs(int(true) - int(heard)) <= 1 and (true == "0") == (heard == "0")
        for true, heard, _ in rows
    )
    assert [rows[i][2] for i in (0, 4, 15, 29)] == ["unknown", "no", "yes", "no"]
    assert "Synthetic" in result.stdout
    assert result.stdout.endswith("offline\n")


@pytest.mark.parametrize(
    ("words", "absent", "extra"),
    [("audit --tiny", "matplotlib", "audit"), ("demo --hub --no-browser", "aiohttp", "hub")],
)
def test_a_missing_library_names_the_commands_own_extra(words, absent, extra):
    without = patched(f"import sys\nsys.modules['{absent}'] = None")
    result = hushcount(*words.split(), program=without)
    assert result.returncode == 2
    assert result.stderr.endswith(f"pip install '.[{extra}]'\n")


def test_help_lists_each_command_once_under_its_users_with_the_lab_last():
    groups = re.findall(r"(?m)^(.+):\n((?:  [a-z].*\n)+)", hushcount("--help").stdout)
    listed = {heading: re.findall(r"(?m)^  (\w+)", lines) for heading, lines in groups}
    modules = Path(cli.__file__).parent.glob("*.py")
    commands = [module.stem for module in modules if "def add_arguments(" in module.read_text()]
    assert sorted(name for names in listed.values() for name in names) == sorted(commands)
    assert "init" in listed["for installers"]
    assert list(listed.values())[-1] == ["corpus", "train", "evaluate", "audit"]


def test_version():
    assert hushcount("--version").stdout == f"hushcount {__version__}\n"


@pytest.mark.parametrize("command", ["run", "doctor", "watch"])
def test_a_wrong_config_exits_2_with_one_line(tmp_path, command):
    (path := tmp_path / "room.yaml").write_text("site: hq\nrom: a\n")
    result = hushcount(command, "--config", path)
    assert result.returncode == 2
    assert (
        result.stderr
        == f"hushcount: {path}, line 2: unknown key 'rom'; the nearest valid key is room.\n"
    )


def test_doctor_passes_a_working_sensor_and_publishes_only_its_empty_check(
    microphone, broker, tmp_path
):
    heard = broker.subscribe()
    microphone.play(room(1, 30), 16_000)
    config = write_config(tmp_path / "room.yaml", broker.port)
    result = hushcount("doctor", "--config", config, env=microphone.env, program=ALONE)
    assert result.returncode == 0
    assert -40 < int(re.search(r"level (-\d+) dBFS, 1 talking", result.stdout)[1]) < -20
    assert "min_level_db" not in result.stdout
    assert "system service can't reach" in result.stdout
    sent = [(message.topic, message.payload) for message in heard.settle().messages]
    assert sent == [("hushcount/hq/lab/check", b"")]


def test_doctor_gives_a_fix_for_each_failure(microphone, tmp_path):
    config = write_config(tmp_path / "room.yaml", free_port(), model="absent.onnx")
    result = hushcount("doctor", "--config", config, env=microphone.env, program=ALONE)
    assert result.returncode == 1
    failures = dict(re.findall(r"FAIL +(\w+) +(.*)", result.stdout))
    assert "shipped one" in failures["model"]
    assert "Check mqtt.host" in failures["broker"]
    assert "not muted" in failures["microphone"]


def test_doctor_does_not_pass_bare_hiss(microphone, broker, tmp_path):
    microphone.play(np.random.default_rng(0).normal(0, 0.001, 30 * 48_000), 48_000)
    config = write_config(tmp_path / "room.yaml", broker.port)
    result = hushcount("doctor", "--config", config, env=microphone.env, program=ALONE)
    assert result.returncode == 1
    assert "only hiss" in result.stdout


@pytest.mark.parametrize(
    "absent",
    [
        {"model": "absent.onnx"},
        {"mqtt": {"ca_file": "absent.pem"}},
        {"mqtt": {"username": "a", "password_file": "absent"}},
    ],
)
def test_config_only_fails_on_a_missing_file_and_syntax_only_does_not(tmp_path, absent):
    fine = write_config(tmp_path / "fine.yaml", free_port())
    config = write_config(tmp_path / "room.yaml", free_port(), **absent)
    result = hushcount("doctor", "--config", config, "--config-only")
    assert result.returncode == 1
    assert re.search("FAIL.*absent", result.stdout)
    assert hushcount("doctor", "--config", config, "--syntax-only").returncode == 0
    assert hushcount("doctor", "--config", fine, "--config-only").returncode == 0


def test_benchmark_reports_every_figure():
    results = json.loads(hushcount("benchmark", "--json", "--windows", 5).stdout)
    assert results["windows"] == 5
    assert results["pss_mb"] > 0
    assert (results["energy_wh"] is None) == bool(results["no_energy_reason"])
    for stage in ("shred", "features", "network", "track", "publish", "total"):
        assert results["latency_ms"][stage]["median"] > 0
    assert list(results["median_ms_by_window_s"]) == ["2", "3", "4", "5"]
    assert results["day"]["windows"] == 4320
    assert results["machine"]["onnxruntime"]
    assert "Start-up" in hushcount("benchmark", "--windows", 1).stdout
