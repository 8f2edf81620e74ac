import pytest
from edge_daemon.ear.devices import Device

from edge_daemon.cli.init import _microphone, instance_name
from edge_daemon.config.room import load_config
from edge_daemon.ear.source import Format
from edge_daemon.errors import UsageError
from tests.rig.sensor import hushcount


@pytest.fixture
def init(tmp_path):
    folders = ("--config-dir", tmp_path / "etc", "--unit-dir", tmp_path / "units")
    return lambda *words, **options: hushcount("init", *folders, *words, **options)


def test_answers_become_a_config_and_a_unit(init, tmp_path):
    result = init(input="hq\n012\nbroker.example.org\n\n\n")
    config = load_config(tmp_path / "etc/012.yaml")
    assert (config.site, config.room, config.mqtt.uses_tls) == ("hq", "012", True)
    assert f"--config {tmp_path}/etc/%i.yaml" in (tmp_path / "units/hushcount@.service").read_text()
    assert "enable --now hushcount@012" in result.stdout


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


def test_nothing_is_overwritten_unasked(init, tmp_path):
    init("--site", "hq", "--room", "a")
    assert init("--site", "hq", "--room", "b").returncode == 0
    refused = init("--site", "annex", "--room", "a")
    assert (refused.returncode, load_config(tmp_path / "etc/a.yaml").site) == (1, "hq")
    init("--site", "annex", "--room", "a", "--force")
    assert load_config(tmp_path / "etc/a.yaml").site == "annex"


@pytest.mark.parametrize(
    ("words", "cause"), [(("--site", "a/b", "--room", "c"), "holds '/'"), ((), "--site")]
)
def test_a_bad_or_missing_name_writes_nothing(init, tmp_path, words, cause):
    result = init(*words)
    assert result.returncode == 2
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_usb_microphone_is_named_by_its_port():
    devices = [
        Device(0, "USB PnP: Audio (hw:1,0)", Format(48_000, 1), "1-1.2", False),
        Device(1, "googlevoicehat: - (hw:2,0)", Format(48_000, 2), None, True),
        Device(2, "USB PnP: Audio (hw:3,0)", Format(48_000, 1), "1-1.3", False),
    ]
    assert _microphone(devices[:2], "") == {"usb_port": "1-1.2"}
    assert _microphone(devices, "3") == {"usb_port": "1-1.3"}
    assert _microphone(devices, "voicehat") == {"device": "googlevoicehat: -"}
    for ambiguous in ("", "USB"):
        with pytest.raises(UsageError, match=r"(?i)several"):
            _microphone(devices, ambiguous)
