"""Brokers that refuse or lack something: what the sensor logs, and what doctor finds."""

import re

import pytest

from edge_daemon.config.inputs import Input, InputSettings
from edge_daemon.config.mqtt import OutputSettings
from edge_daemon.errors import HushcountError
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt import probe, session
from edge_daemon.mqtt.acl import acl_lines
from edge_daemon.mqtt.broker import Broker, BrokerState
from edge_daemon.mqtt.probe import find_holder
from edge_daemon.outputs import check
from tests.rig.broker import Relay
from tests.rig.parts import ROOT, report
from tests.rig.publishing import EVERY_OUTPUT, LAB, LOGIN, OLD_ACL, logged, settings, start_with_acl
from tests.rig.waiting import wait_for

READ_ONLY = ("user lab", "topic read #")


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(session, "ECHO_S", 0.3)
    monkeypatch.setattr(probe, "_SLACK_S", 0.5)


@pytest.fixture
def far_away(monkeypatch):
    """The sensor is on another machine, so doctor has only the broker to ask."""
    monkeypatch.setattr(check, "running_state", lambda *_: None)


def doctor(port, mqtt=None, **outputs):
    broker = settings(port, mqtt)
    topics = Topics(broker.topic_prefix, "hq", "lab")
    return check.check_broker(topics, broker, OutputSettings(**outputs), interval_s=0.2)


def reaches(publisher, state):
    publisher.report(report(2))
    wait_for(lambda: publisher.broker_state == state)
    return publisher


def test_a_denying_acl_is_named_and_the_sensor_recovers_when_it_is_mended(
    mosquitto, publish, caplog
):
    heard = start_with_acl(mosquitto, *READ_ONLY).subscribe()
    with pytest.raises(HushcountError, match=r"ACL .* write hushcount/hq/lab/"):
        doctor(mosquitto.port, LOGIN)
    publisher = reaches(publish(mosquitto.port, LOGIN, interval_s=0.2), BrokerState.DENIED)
    with pytest.raises(HushcountError, match="ACL"):
        doctor(mosquitto.port, LOGIN)
    assert logged(caplog, "ACL") == len(caplog.messages) == 1
    mosquitto.acl_file(*OLD_ACL)
    mosquitto.reload()
    heard.wait_last("availability", b"online")
    reaches(publisher, BrokerState.CONNECTED)
    assert logged(caplog, "Connected") == 1


def test_an_acl_that_changes_under_a_live_sensor_is_noticed(mosquitto, publish, clock):
    start_with_acl(mosquitto, *OLD_ACL)
    publisher = reaches(publish(mosquitto.port, LOGIN, interval_s=0.2), BrokerState.CONNECTED)
    mosquitto.acl_file(*READ_ONLY)
    mosquitto.reload()
    wait_for(lambda: clock.sleep(600) or publisher.broker_state == BrokerState.DENIED)


@pytest.mark.parametrize(
    "acl",
    [
        OLD_ACL,
        ("user lab", "topic write hushcount/hq/lab/#"),
        ("user lab", *(f"topic {LAB}/{leaf}" for leaf in ("state", "status", "availability"))),
    ],
    ids=["as 0.2.0 documents", "write only", "each topic by name"],
)
def test_an_acl_that_lets_the_sensor_write_raises_no_alarm(mosquitto, publish, caplog, acl):
    heard = start_with_acl(mosquitto, *acl).subscribe()
    assert "lets it write" in doctor(mosquitto.port, LOGIN).text
    sent = [(message.topic, message.payload) for message in heard.settle().messages]
    assert sent in ([(LAB.check, b"")], [(f"{LAB}/availability", b"offline")])
    assert not mosquitto.subscribe().settle().messages
    heard.messages.clear()
    reaches(publish(mosquitto.port, LOGIN), BrokerState.CONNECTED)
    assert logged(caplog, "Connected") == len(caplog.messages) == 1
    assert set(heard.settle().payloads("availability")) == {b"online"}


@pytest.mark.parametrize(
    ("output", "topic"), [("sparkplug", "spBv1.0"), ("home_assistant", "home")]
)
def test_doctor_names_an_output_that_the_acl_leaves_out(mosquitto, output, topic):
    start_with_acl(mosquitto, *(line for line in OLD_ACL if topic not in line))
    with pytest.raises(HushcountError, match=f"ACL .* write {topic}"):
        doctor(mosquitto.port, LOGIN, **{output: True})


def test_the_log_names_an_acl_that_leaves_out_home_assistant(mosquitto, publish, caplog):
    start_with_acl(mosquitto, *OLD_ACL[:4])
    reaches(publish(mosquitto.port, LOGIN, home_assistant=True), BrokerState.DENIED)
    assert logged(caplog, "write homeassistant/device/")


@pytest.mark.parametrize("limit", ["max_qos 2", "max_qos 1"])
def test_doctor_tells_allowed_from_denied_and_leaves_nothing_behind(mosquitto, limit):
    acl = mosquitto.acl_file(*OLD_ACL)
    heard = mosquitto.start(mosquitto.password_file("lab", "pw"), acl, limit).subscribe()
    assert "lets it write" in doctor(mosquitto.port, LOGIN, **EVERY_OUTPUT).text
    with pytest.raises(HushcountError, match="ACL"):
        doctor(mosquitto.port, LOGIN | {"topic_prefix": "other"})
    assert len(heard.settle().messages) == 3
    assert not mosquitto.subscribe().settle().messages


@pytest.mark.parametrize("acl", [OLD_ACL, ("user lab", "topic #")], ids=["0.2.0's", "open"])
def test_doctor_never_disturbs_a_sensor_on_another_machine(mosquitto, publish, far_away, acl):
    heard = start_with_acl(mosquitto, *acl).subscribe()
    publisher = publish(mosquitto.port, LOGIN, interval_s=0.2, **EVERY_OUTPUT)
    reaches(publisher, BrokerState.CONNECTED)
    heard.wait_last("plain/valid", b"1")
    heard.wait_count("NDATA/lab", 1)
    heard.wait_count("plain/occupied", 2)
    heard.settle().messages.clear()
    finding = doctor(mosquitto.port, LOGIN, **EVERY_OUTPUT)
    assert finding.live_reason == (None if acl == OLD_ACL else "listening")
    assert find_holder(Broker(settings(mosquitto.port, LOGIN)), LAB, 20).reason == "listening"
    assert {m.topic for m in heard.settle().messages} <= {f"{LAB}/heartbeat", LAB.check}
    assert publisher.reconnects == 0


def test_a_retained_online_is_not_believed_without_fresh_messages(broker):
    heard = broker.subscribe()
    heard.client.publish(f"{LAB}/availability", "online", retain=True)
    heard.wait_count("availability", 1)
    assert find_holder(Broker(settings(broker.port)), LAB, interval_s=0.2) is None
    assert "live sensor" not in doctor(broker.port).text


def test_a_retained_online_does_not_hide_a_denying_acl_from_doctor(mosquitto):
    heard = start_with_acl(mosquitto, *READ_ONLY).subscribe()
    heard.client.publish(f"{LAB}/availability", "online", retain=True)
    heard.wait_count("availability", 1)
    with pytest.raises(HushcountError, match="ACL"):
        doctor(mosquitto.port, LOGIN)


@pytest.mark.parametrize(
    ("limit", "fix", "setting"),
    [
        ("retain_available false", "Set mqtt.retain: false", {"retain": False}),
        ("max_qos 0", "Set mqtt.qos: 0", {"qos": 0}),
    ],
)
def test_a_limited_broker_is_named_and_works_with_its_setting(
    mosquitto, publish, caplog, clock, limit, fix, setting
):
    mosquitto.start("allow_anonymous true", limit)
    with pytest.raises(HushcountError, match=fix):
        doctor(mosquitto.port)
    reaches(publish(mosquitto.port, wait=False), BrokerState.UNSUPPORTED).close()
    assert logged(caplog, fix) == len(caplog.messages) == 1

    assert "lets it write" in doctor(mosquitto.port, setting, **EVERY_OUTPUT).text
    publisher = publish(mosquitto.port, setting, interval_s=0.2, **EVERY_OUTPUT)
    reaches(publisher, BrokerState.CONNECTED)
    late = mosquitto.subscribe()
    late.wait_last("availability", b"online")
    clock.sleep(5)
    publisher.close()
    late.wait_last("availability", b"offline")
    late.wait_count("summary", 1)


def test_one_connection_for_each_login_is_named_and_doctor_evicts_nobody(
    mosquitto, publish, caplog
):
    mosquitto.start(mosquitto.password_file("lab", "pw"), "use_username_as_clientid true")
    with pytest.raises(HushcountError, match="one connection for each login"):
        doctor(mosquitto.port, LOGIN, plain=True)
    publisher = reaches(publish(mosquitto.port, LOGIN), BrokerState.CONNECTED)
    assert doctor(mosquitto.port, LOGIN).live_reason == "listening"
    assert publisher.connected and publisher.reconnects == 0
    publisher.close()
    reaches(publish(mosquitto.port, LOGIN, wait=False, plain=True), BrokerState.UNSUPPORTED)
    assert logged(caplog, "one connection for each login") == 1
    assert not logged(caplog, "cloned")


def test_a_shared_client_id_is_named_once_by_each_sensor(broker, publish, caplog):
    for publisher in (publish(broker.port), publish(broker.port, wait=False)):
        reaches(publisher, BrokerState.EVICTED)
    assert logged(caplog, "shares its client id") == 2


def test_the_client_id_can_be_set(mosquitto, publish):
    acl = mosquitto.acl_file("pattern hushcount/hq/%c/#")
    heard = mosquitto.start("allow_anonymous true", acl).subscribe()
    assert "client id lab;" in doctor(mosquitto.port, {"client_id": "lab"}).text
    relay = Relay(mosquitto.port)
    reaches(publish(relay.port, {"client_id": "lab"}, sparkplug=True), BrokerState.CONNECTED)
    heard.wait_count("state", 1)
    assert any(b"lab-sparkplug" in sent for sent in relay.sent)
    relay.close()


def test_client_ids_differ_whenever_topics_do():
    names = [("a-b", "c"), ("a", "b-c"), ("a", "B-c"), ("a b", "会議室")]
    ids = {Topics("p", *pair).identifier(role) for pair in names for role in ("", "sparkplug")}
    assert len(ids) == 8
    assert all(re.fullmatch("[a-z0-9]{23}", client_id) for client_id in ids)


def test_the_documented_acl_is_the_one_that_is_generated():
    topics, inputs = Topics("hushcount", "hq", "meeting-3"), (Input("zigbee2mqtt/pir-3"),)
    lines = acl_lines(topics, OutputSettings(**EVERY_OUTPUT), InputSettings(inputs))
    assert "\n".join(("user meeting-3", *lines)) in (ROOT / "docs/broker.md").read_text()


@pytest.mark.parametrize("room", ["lab", "big lab"])
def test_the_generated_acl_confines_a_sensor_to_its_own_topics(mosquitto, publish, room):
    lines = acl_lines(
        Topics("hushcount", "hq", room), OutputSettings(**EVERY_OUTPUT), InputSettings()
    )
    heard = start_with_acl(mosquitto, "user lab", *lines).subscribe()
    reaches(publish(mosquitto.port, LOGIN, "boardroom", **EVERY_OUTPUT), BrokerState.DENIED)
    reaches(publish(mosquitto.port, LOGIN, room, **EVERY_OUTPUT), BrokerState.CONNECTED)
    for ending in ("state", "plain/valid", "plain/occupied", "config", f"NDATA/{room}"):
        heard.wait_count(ending, 1)
    assert not any(b"boardroom" in m.topic.encode() + m.payload for m in heard.messages)
