import re
import ssl
import time
from pathlib import Path

import pytest

from edge_daemon.config.mqtt import MqttSettings, OutputSettings
from edge_daemon.errors import UsageError
from edge_daemon.mqtt.broker import Broker, BrokerState
from edge_daemon.mqtt.credentials import credential, read_password
from edge_daemon.outputs.check import check_broker
from tests.rig.parts import ROOT, report
from tests.rig.publishing import LAB, logged, settings
from tests.rig.waiting import wait_for


@pytest.mark.parametrize("saved", [b"0123 x", b"0123 x\n", b"\xef\xbb\xbf0123 x\r\n\r\n"])
def test_the_password_file_is_read_as_people_save_it(mosquitto, publish, tmp_path, saved):
    mosquitto.start(mosquitto.password_file("lab", "0123 x"))
    (path := tmp_path / "password").write_bytes(saved)
    assert publish(mosquitto.port, {"username": "lab", "password_file": path}).connected


@pytest.mark.parametrize("saved", [b"", b"\n", b"a\nb", b"p\0w\0", "pw".encode("utf-16")])
def test_a_file_that_is_not_one_password_is_refused(tmp_path, saved):
    (path := tmp_path / "password").write_bytes(saved)
    with pytest.raises(UsageError, match="password_file"):
        read_password(path)


@pytest.mark.parametrize("copy", ["secret_password", "secret_lab_password"])
def test_the_password_can_be_a_systemd_credential(mosquitto, publish, tmp_path, monkeypatch, copy):
    mosquitto.start(mosquitto.password_file("lab", "pw"))
    (tmp_path / copy).write_text("pw")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    mqtt = {"username": "lab", "password_file": tmp_path / "secrets/lab/password"}
    assert publish(mosquitto.port, mqtt).connected


@pytest.mark.parametrize(
    ("unit", "copy", "its_file", "another_file"),
    [
        ("hushcount-hub", "secret_password", "hub/secrets/password", "secrets/password"),
        ("hushcount@", "secret_password", "secrets/lab/password", "secrets/oak/password"),
        ("hushcount", "secret_lab_password", "secrets/lab/password", "old/secrets/lab/password"),
    ],
)
def test_a_credential_stands_only_for_the_file_that_was_copied(
    tmp_path, monkeypatch, unit, copy, its_file, another_file
):
    text = (ROOT / f"systemd/{unit}.service").read_text()
    text = text.replace("/etc/hushcount", str(tmp_path)).replace("%i", "lab")
    name, folder = re.search(r"^Environment=(.*)=(.*)", text, re.MULTILINE).groups()
    assert f"LoadCredential=secret:{folder}\n" in text
    (tmp_path / copy).write_text("pw")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    elsewhere = tmp_path / "any/lab/password"
    assert credential(elsewhere) == elsewhere  # even under a unit that doesn't name the folder
    monkeypatch.setenv(name, folder)
    assert credential(tmp_path / its_file) == tmp_path / copy
    for other in (elsewhere, tmp_path / another_file):
        assert credential(other) == other


@pytest.mark.parametrize("key", ["password_file", "ca_file", "cert_file"])
def test_a_missing_endless_or_wrong_file_is_a_config_error(tmp_path, key):
    for path in (tmp_path / "absent", tmp_path, Path("/dev/zero"), Path(__file__)):
        with pytest.raises(UsageError, match=key):
            Broker(MqttSettings(username="u", **{key: path}))


def test_a_wrong_password_is_named_once(mosquitto, publish, caplog):
    mosquitto.start(mosquitto.password_file("lab", "right"))
    login = {"username": "lab", "password": "hunter2"}
    publisher = publish(mosquitto.port, login, wait=False, plain=True)
    wait_for(lambda: publisher.broker_state == BrokerState.LOGIN_REFUSED)
    time.sleep(0.7)
    assert logged(caplog, "wrong username or password") == len(caplog.messages) == 1
    assert "hunter2" not in caplog.text


@pytest.fixture
def strict(monkeypatch):
    """Python 3.13's default, on any Python."""
    create = ssl.create_default_context

    def create_strict(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", create_strict)


@pytest.mark.parametrize("fault", ["unknown CA", "wrong name"])
def test_an_untrusted_certificate_is_named_once(mosquitto, publish, caplog, certificates, fault):
    ca, cert, key = certificates
    mosquitto.start("allow_anonymous true", f"certfile {cert}", f"keyfile {key}")
    mqtt = {"ca_file": ca} if fault == "wrong name" else {"host": "localhost", "tls": True}
    publisher = publish(mosquitto.port, mqtt, wait=False)
    wait_for(lambda: publisher.broker_state == BrokerState.UNTRUSTED)
    time.sleep(0.7)
    assert logged(caplog, "is not trusted") == len(caplog.messages) == 1


def test_a_simple_private_ca_and_a_client_certificate_work(
    mosquitto, publish, certificates, strict
):
    ca, cert, key = certificates
    tls = (f"certfile {cert}", f"keyfile {key}", f"cafile {ca}", "require_certificate true")
    heard = mosquitto.start(*tls, "use_identity_as_username true").subscribe()
    mqtt = {"host": "localhost", "ca_file": ca, "cert_file": cert, "key_file": key}
    assert (
        "with TLS" in check_broker(LAB, settings(mosquitto.port, mqtt), OutputSettings(), 20).text
    )
    publish(mosquitto.port, mqtt).report(report(2))
    heard.wait_count("state", 1)
