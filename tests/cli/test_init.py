import os
import pty
import select
import subprocess

import pytest

from edge_daemon.config.layout import instance_name
from edge_daemon.config.room import load_config
from tests.rig.sensor import hushcount, patched

CTRL_D = "\x04"

TUNED = """\
# Agreed with the works council
site: hq
room: a
quiet_hours: {start: "19:00", end: "07:00"}
mqtt:
  host: old.example.org   # until March
  username: a
  password: hunter2
  ca_file: ca.pem
microphone:
  usb_port: 1-1.2
outputs:
  summaries_only: true
"""


@pytest.fixture
def init(tmp_path):
    folders = ("--config-dir", tmp_path / "etc", "--unit-dir", tmp_path / "units")
    return lambda *words, **options: hushcount("init", *folders, *words, **options)


@pytest.fixture
def tuned(tmp_path):
    (tmp_path / "etc").mkdir()
    (path := tmp_path / "etc/a.yaml").write_text(TUNED)
    return path


def test_answers_become_a_config_and_units(init, tmp_path):
    result = init(input="hq\n012\nbroker.example.org\n\n\n", umask=0o077)
    config = load_config(path := tmp_path / "etc/012.yaml")
    assert (config.site, config.room, config.mqtt.uses_tls) == ("hq", "012", True)
    assert f"--config {tmp_path}/etc/%i.yaml" in (tmp_path / "units/hushcount@.service").read_text()
    assert f"--config {tmp_path}/etc\n" in (tmp_path / "units/hushcount.service").read_text()
    assert "enable --now hushcount@012" in result.stdout
    # The service is an ordinary user.
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o644, 0o755)


def read_until(terminal, words):
    shown = b""
    while words.encode() not in shown:
        assert select.select([terminal], [], [], 60)[0], f"{words!r} is not in {shown!r}"
        shown += os.read(terminal, 1)


@pytest.mark.parametrize(
    ("typed", "outcome", "status"), [("hunter2\n", "Wrote", 0), (CTRL_D, "--password-file", 2)]
)
def test_a_terminal_shows_each_question(tmp_path, typed, outcome, status):
    answers = {"Site": "hq\n", "Room id": "a\n", "broker": "\n", "username": "u\n"}
    unplugged = patched("import edge_daemon.ear.portaudio as p; p.input_devices = list")
    command = [*unplugged, "init", "--config-dir", tmp_path, "--unit-dir", tmp_path]
    terminal, far_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), far_end)
    with subprocess.Popen(command, start_new_session=True, **streams) as process:
        try:
            for question, answer in (*answers.items(), ("password", typed)):
                read_until(terminal, question)
                os.write(terminal, answer.encode())
            read_until(terminal, outcome)
            assert process.wait(60) == status
        finally:
            process.kill()
            os.close(terminal)
            os.close(far_end)
    assert (tmp_path / "a.yaml").exists() == (status == 0)


def test_a_rooms_name_stays_text_and_its_password_stays_private(init, tmp_path):
    room = "会議室: $(x) %n '3'"
    (source := tmp_path / "pw").write_text("hunter2\n")
    result = init("--site", "no", "--room", room, "--username", "u", "--password-file", source)
    config = load_config(path := tmp_path / f"etc/{instance_name(room)}.yaml")
    assert (config.site, config.room) == ("no", room)
    assert config.mqtt.password_file.read_text() == "hunter2\n"
    assert config.mqtt.password_file.stat().st_mode & 0o077 == 0
    assert "hunter2" not in path.read_text() + result.stdout
    assert instance_name("会議室") != instance_name("応接室")


def test_nothing_is_changed_unasked(init, tuned):
    assert init("--site", "annex", "--room", "a").returncode == 1
    assert tuned.read_text() == TUNED


def test_force_changes_what_was_given_and_keeps_the_rest(init, tuned):
    init("--site", "hq", "--room", "a", "--broker", "new.example.org", "--force")
    assert tuned.read_text() == TUNED.replace("old.example", "new.example")


def test_set_changes_and_removes_single_settings(init, tuned):
    init("--room", "a", "--set", "microphone.channels=[1, 2]", "--set", "quiet_hours=")
    lines = [line for line in TUNED.splitlines(True) if not line.startswith("quiet_hours")]
    assert tuned.read_text() == "".join(lines).replace("1-1.2\n", "1-1.2\n  channels: [1, 2]\n")


def test_another_broker_does_not_inherit_the_lack_of_tls(init, tmp_path):
    init("--site", "hq", "--room", "a", "--no-tls")
    init("--room", "a", "--broker", "far.example.org", "--force")
    assert load_config(tmp_path / "etc/a.yaml").mqtt.uses_tls


@pytest.mark.parametrize(("answer", "array"), [("y", "respeaker-usb"), ("", None)])
def test_a_known_array_is_offered(init, tmp_path, answer, array):
    card = "SoundDevice(0, 'ReSpeaker 4 Mic Array (UAC1.0): USB Audio (hw:1,0)', 6, '1-1', True)"
    plugged_in = f"import edge_daemon.ear.portaudio as p; p.input_devices = lambda: [p.{card}]"
    result = init(input=f"hq\na\n\n\n{answer}\n", program=patched(plugged_in))
    assert "looks like the array respeaker-usb" in result.stdout
    assert load_config(tmp_path / "etc/a.yaml").microphone.array == array


def test_an_older_unit_is_kept_until_it_is_forced(init, tmp_path):
    (tmp_path / "units").mkdir()
    (unit := tmp_path / "units/hushcount@.service").write_text("older")
    assert init("--site", "hq", "--room", "a").returncode == 0
    assert unit.read_text() == "older"
    init("--room", "a", "--force")
    assert "ExecStart=" in unit.read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--site a/b --room c", "holds '/'"),
        ("", "--site"),
        ("--site a --room c --username u --password-file /dev/null", "the password alone"),
        ("--site a --room c --username u --password-file /dev/zero", "the password alone"),
        ("--site a --room c --set occupancy.hold=1", "hold_minutes"),
    ],
)
def test_a_bad_or_missing_answer_writes_nothing(init, tmp_path, words, cause):
    result = init(*words.split())
    assert result.returncode == 2
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())
