import re
import subprocess
import time

import pytest

from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.config.room import Config
from edge_daemon.errors import UsageError
from edge_daemon.messages.topics import identifier
from edge_daemon.mqtt import broker as broker_module
from edge_daemon.mqtt import connection, link
from edge_daemon.mqtt.broker import Broker
from edge_daemon.outputs.home_assistant import HomeAssistant
from tests.rig.broker import Relay
from tests.rig.parts import NOON, ROOT, check_schema, need_programs, report
from tests.rig.waiting import wait_for


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(connection, "MAX_BACKOFF_S", 1)
    for module in (broker_module, link):
        monkeypatch.setattr(module, "KEEPALIVE_S", 5)


def pass_quarters(publisher, clock, quarters):
    for _ in range(45 * quarters):
        clock.sleep(20)
        publisher.report(report(3, clock.wall()))


def check_caught_up(heard, publisher, clock, quarters):
    heard.wait_count("summary", quarters, 40)
    heard.wait_last("availability", b"online")
    publisher.report(report(7, clock.wall()))
    heard.wait_count("state", 1)
    assert [state["talkers"] for state in heard.json("state")] == [7]
    starts = [summary["start"] for summary in heard.json("summary")]
    assert len(starts) == quarters
    assert starts == sorted(set(starts))
    check_schema("summary", heard.json("summary")[0])


def logged(caplog, text):
    return sum(text in message for message in caplog.messages)


@pytest.mark.parametrize("restart", [False, True])
def test_a_late_or_restarted_broker_gets_every_summary_and_no_stale_state(
    mosquitto, publish, clock, caplog, restart
):
    if restart:
        mosquitto.start()
    publisher = publish(mosquitto.port, summaries=True, wait=restart)
    mosquitto.stop()
    wait_for(lambda: logged(caplog, "Can't reach the broker"))
    pass_quarters(publisher, clock, 96)
    time.sleep(2)
    # Keep the sensor waiting until the observer has subscribed.
    with publisher._connections[0]._lock:
        time.sleep(0.1)
        heard = mosquitto.start().subscribe()
    check_caught_up(heard, publisher, clock, 96)
    assert heard.json("summary")[0]["start"] == "2026-12-31T12:00:00Z"
    assert logged(caplog, "Can't reach the broker") == 1


def test_a_broker_that_drops_off_silently_is_rejoined(broker, publish, clock):
    relay, heard = Relay(broker.port), broker.subscribe()
    publisher = publish(relay.port, summaries=True)
    relay.go_silent()
    pass_quarters(publisher, clock, 2)
    check_caught_up(heard, publisher, clock, 2)
    relay.close()


def test_the_queue_holds_a_day_and_is_flushed_on_stop(
    mosquitto, publish, clock, caplog, monkeypatch
):
    monkeypatch.setattr(connection.random, "uniform", lambda *_: 100)
    publisher = publish(mosquitto.port, summaries_only=True, wait=False)
    wait_for(lambda: logged(caplog, "Can't reach the broker"))
    pass_quarters(publisher, clock, 100)
    clock.sleep(60)
    heard = mosquitto.start().subscribe()
    publisher.close()
    heard.wait_count("summary", 97)
    assert heard.json("summary")[0]["start"] == "2026-12-31T13:00:00Z"
    assert heard.json("summary")[-1]["end"] == "2027-01-01T13:01:00Z"


@pytest.mark.parametrize("saved", [b"0123 x", b"0123 x\n", b"\xef\xbb\xbf0123 x\r\n\r\n"])
def test_the_password_file_is_read_as_people_save_it(mosquitto, publish, tmp_path, saved):
    mosquitto.start(mosquitto.password_file("lab", "0123 x"))
    (path := tmp_path / "password").write_bytes(saved)
    assert publish(mosquitto.port, {"username": "lab", "password_file": path}).connected


def test_the_password_can_be_a_systemd_credential(mosquitto, publish, tmp_path, monkeypatch):
    mosquitto.start(mosquitto.password_file("lab", "pw"))
    (tmp_path / "secret_password").write_text("pw")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    mqtt = {"username": "lab", "password_file": tmp_path / "unreadable/password"}
    assert publish(mosquitto.port, mqtt).connected


def test_a_missing_password_file_or_ca_is_a_config_error(tmp_path):
    for key in ("password_file", "ca_file", "cert_file"):
        with pytest.raises(UsageError, match=key):
            Broker(MqttSettings(username="u", **{key: tmp_path / "absent"}))


def test_a_wrong_password_is_named_once(mosquitto, publish, caplog):
    mosquitto.start(mosquitto.password_file("lab", "right"))
    publish(mosquitto.port, {"username": "lab", "password": "hunter2"}, wait=False, plain=True)
    time.sleep(3)
    assert logged(caplog, "wrong username or password") == len(caplog.messages) == 1
    assert "hunter2" not in caplog.text


@pytest.fixture
def certificate(tmp_path):
    """Self-signed for `localhost`: the CA, the broker's certificate and the client's in one."""
    need_programs("openssl")
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -nodes -days 2 -newkey rsa:2048 -subj /CN=localhost -addext"
    command = [*make.split(), "subjectAltName=DNS:localhost", "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


@pytest.mark.parametrize("fault", ["unknown CA", "wrong name"])
def test_an_untrusted_certificate_is_named_once(mosquitto, publish, caplog, certificate, fault):
    cert, key = certificate
    mosquitto.start("allow_anonymous true", f"certfile {cert}", f"keyfile {key}")
    mqtt = {"ca_file": cert} if fault == "wrong name" else {"host": "localhost", "tls": True}
    publisher = publish(mosquitto.port, mqtt, wait=False)
    time.sleep(3)
    assert logged(caplog, "is not trusted") == len(caplog.messages) == 1
    assert not publisher.connected


def test_a_private_ca_and_a_client_certificate_work(mosquitto, publish, certificate):
    cert, key = certificate
    tls = (f"certfile {cert}", f"keyfile {key}", f"cafile {cert}", "require_certificate true")
    heard = mosquitto.start(*tls, "use_identity_as_username true").subscribe()
    mqtt = {"host": "localhost", "ca_file": cert, "cert_file": cert, "key_file": key}
    publish(mosquitto.port, mqtt).report(report(2))
    heard.wait_count("state", 1)


def test_a_shared_client_id_is_named_once_by_each_sensor(broker, publish, caplog):
    publish(broker.port)
    publish(broker.port, wait=False)
    wait_for(lambda: logged(caplog, "shares its client id") == 2)
    time.sleep(3)
    assert logged(caplog, "shares its client id") == logged(caplog, "Connected") == 2


def test_client_ids_differ_whenever_topics_do():
    names = [("a-b", "c"), ("a", "b-c"), ("a", "B-c"), ("a b", "会議室")]
    ids = {identifier(Config(*pair), role) for pair in names for role in ("", "sparkplug")}
    assert len(ids) == 8
    assert all(re.fullmatch("[a-z0-9]{23}", client_id) for client_id in ids)


def test_no_message_can_stop_publishing(broker, publish, monkeypatch, caplog):
    monkeypatch.setattr(HomeAssistant, "on_message", lambda *_: 1 / 0)
    heard = broker.subscribe()
    publisher = publish(broker.port, home_assistant=True)
    wait_for(
        lambda: heard.client.publish("homeassistant/status", b"\xff") and logged(caplog, "failed")
    )
    publisher.report(report(2))
    heard.wait_count("state", 1)


def test_nothing_follows_the_goodbye(broker, publish):
    heard = broker.subscribe()
    publisher = publish(broker.port)
    publisher.close()
    publisher.report(report(2))
    heard.wait_last("availability", b"offline")
    assert heard.payloads("availability") == [b"offline"]


def test_the_documented_acl_confines_a_sensor_to_its_own_topics(
    mosquitto, publish, tmp_path, clock
):
    documented = re.search(
        r"```\n(user meeting-3\n.*?)```", (ROOT / "docs/mqtt.md").read_text(), re.S
    )
    (acl := tmp_path / "acl").write_text(documented[1])
    heard = mosquitto.start(
        mosquitto.password_file("meeting-3", "pw"), f"acl_file {acl}"
    ).subscribe()
    login = {"username": "meeting-3", "password": "pw"}
    everything = dict.fromkeys(("plain", "home_assistant", "sparkplug"), True)
    for room in ("boardroom", "meeting-3"):
        publish(mosquitto.port, login, room, **everything).report(report(2, NOON))
    for ending in ("state", "plain/valid", "plain/occupied", "config", "NDATA/meeting-3"):
        heard.wait_count(ending, 1)
    assert not [
        message
        for message in heard.messages
        if b"boardroom" in message.topic.encode() + message.payload
    ]
