import time
from dataclasses import replace

import pytest

from edge_daemon.messages.state import Basis, Occupancy
from edge_daemon.mqtt.broker import Broker
from edge_daemon.outputs.output import Reading, Report
from edge_daemon.outputs.plain import PlainNumbers, PlainOccupied
from tests.rig.broker import Relay
from tests.rig.parts import NOON, check_schema, report
from tests.rig.publishing import EVERY_OUTPUT, LAB


def test_state_is_as_documented_under_any_prefix_and_script(broker, publish):
    heard = broker.subscribe()
    publisher = publish(broker.port, {"topic_prefix": "acme/bâtiment 1"}, "会議室 3")
    for participants in (None, 0, 3, 10):
        publisher.report(report(participants))
    heard.wait_count("state", 4)
    assert {message.topic.rpartition("/")[0] for message in heard.messages} == {
        "acme/bâtiment 1/hq/会議室 3"
    }
    assert heard.json("state")[2] == {
        "time": "2026-12-31T12:00:00Z",
        "talkers": 3,
        "participants": 3,
        "participants_low": 3,
        "participants_high": 3,
        "occupied": True,
        "silent_minutes": 0,
        "in_use": True,
        "basis": "seats",
        "ventilate_for": 3,
    }
    assert len(heard.payloads("status")) == 1
    for state in heard.json("state"):
        check_schema("state", state)


def test_home_assistant_is_told_again_when_it_restarts(broker, publish):
    heard = broker.subscribe()
    publish(broker.port, room="{{ 1 - 1 }}", home_assistant=True)
    heard.wait_count("config", 1)
    heard.client.publish("homeassistant/status", "online")
    heard.wait_count("config", 2)
    discovery = heard.json("config")[0]
    assert discovery["state_topic"] == "hushcount/hq/{{ 1 - 1 }}/state"
    assert {c["value_template"] for c in discovery["components"].values()} == {
        f"{{{{ value_json.{field} }}}}" for field in report(1).state.values()
    }


def test_plain_values_fail_safe():
    outputs = (PlainNumbers(LAB, padded=False), PlainOccupied(LAB))

    def sent(event):
        news = {m.topic.rpartition("/")[2]: m.payload for output in outputs for m in event(output)}
        return (news.pop("valid"), news.pop("occupied")), news

    assert sent(lambda o: o.on_connect()) == ((b"0", b"1"), {})
    assert sent(lambda o: o.on_report(report(None))) == ((b"0", b"1"), {})
    flags, numbers = sent(lambda o: o.on_report(report(10)))
    assert (*flags, numbers["participants"], numbers["participants_high"]) == (
        *(b"1", b"1"),
        *(b"10", b"10"),
    )
    for loss in (lambda o: o.on_report(Report(NOON, "no_signal")), lambda o: o.on_connect()):
        flags, numbers = sent(lambda o: o.on_report(report(0)))
        assert (flags, numbers["participants"]) == ((b"1", b"0"), b"0")
        assert sent(loss) == ((b"0", b"1"), {})


def test_a_broker_that_comes_back_alone_restores_only_safe_plain_values(mosquitto, publish):
    persistent = (
        "allow_anonymous true",
        "persistence true",
        f"persistence_location {mosquitto.folder}/",
    )
    heard = mosquitto.start(*persistent).subscribe()
    publisher = publish(mosquitto.port, capacity=6, plain=True)
    publisher.report(report(0))
    heard.wait_last("plain/valid", b"1")
    heard.wait_last("plain/occupied", b"0")
    heard.wait_last("plain/ventilate_for", b"0")
    mosquitto.save()
    mosquitto.stop()
    publisher.close()
    restored = mosquitto.start(*persistent).subscribe(f"{LAB}/plain/#").settle().messages
    assert {m.topic.rpartition("/")[2]: m.payload for m in restored} == {
        "valid": b"0",
        "occupied": b"1",
        "ventilate_for": b"6",
    }


def test_plain_asks_for_a_full_room_when_the_sensor_is_deaf_or_crashes(broker, publish):
    heard, relay = broker.subscribe(), Relay(broker.port)
    publisher = publish(relay.port, capacity=6, plain=True)
    for window, people in ((report(3), b"3"), (Report(NOON, "no_signal"), b"6"), (report(0), b"0")):
        publisher.report(window)
        heard.wait_last("plain/ventilate_for", people)
    relay.close()
    relay.cut()
    heard.wait_last("plain/ventilate_for", b"6")


@pytest.mark.parametrize("output", ["plain", "summaries_only"])
def test_the_heartbeat_is_the_time_alone_and_ends_when_the_loop_hangs(
    broker, publish, clock, output
):
    heard = broker.subscribe()
    publisher = publish(broker.port, interval_s=0.1, **{output: True})
    publisher.report(report(3))
    heard.wait_count("heartbeat", 3)
    clock.sleep(60)
    time.sleep(0.5)
    publisher.close()
    heard.wait_last("availability", b"offline")
    assert set(heard.payloads("heartbeat")) == {b"%d" % NOON}
    assert not broker.subscribe().settle().payloads("heartbeat")


def test_a_sensor_that_sends_no_state_shows_that_it_is_alive(broker, publish):
    heard = broker.subscribe()
    publish(broker.port, interval_s=0.1).report(Report(NOON, "no_microphone"))
    heard.wait_count("heartbeat", 1)


def record_lengths(stream):
    """Of TLS records, whose headers are not encrypted."""
    lengths, at = [], 0
    while at < len(stream):
        lengths.append(int.from_bytes(stream[at + 3 : at + 5]))
        at += 5 + lengths[-1]
    return lengths


# With these long names a second digit makes a packet's header grow.
@pytest.mark.parametrize(
    ("room", "mqtt5"),
    [("lab", True), ("r" * 88, True), ("r" * 91, True), ("lab", False), ("r" * 92, False)],
)
def test_an_eavesdropper_on_tls_sees_the_same_in_every_window(
    mosquitto, publish, certificates, monkeypatch, room, mqtt5
):
    always = property(lambda _: not mqtt5, lambda *_: None)
    monkeypatch.setattr(Broker, "only_mqtt311", always, raising=False)
    ca, cert, key = certificates
    heard = mosquitto.start(
        "allow_anonymous true", f"certfile {cert}", f"keyfile {key}"
    ).subscribe()
    relay = Relay(mosquitto.port)
    publisher = publish(relay.port, {"host": "localhost", "ca_file": ca}, room, **EVERY_OUTPUT)
    long_vacant = replace(
        report(0), reading=Reading(0, Occupancy(0, 0, 0, False, 20_000, False, None))
    )
    by_basis = [
        replace(report(1), reading=Reading(0, Occupancy(1, 1, None, True, 0, False, basis)))
        for basis in Basis
    ]
    endings = {"state": 1, "padding": 2, "plain/occupied": 1, f"NDATA/{room}": 1}
    unheard = Report(NOON, "listening", replace(long_vacant.reading, talkers=None))
    windows = []
    heard.wait_count("plain/occupied", 1)
    heard.wait_count("plain/ventilate_for", 1)
    for window in (report(3), report(None), report(0), report(10), *by_basis, long_vacant, unheard):
        before = [len(stream) for stream in relay.sent]
        counts = {ending: len(heard.payloads(ending)) for ending in endings}
        publisher.report(window)
        for ending, count in counts.items():
            heard.wait_count(ending, count + endings[ending])
        windows.append([record_lengths(s[at:]) for s, at in zip(relay.sent, before, strict=True)])
    # The first window also carries status. Short records are the round trips.
    seen = [[[n for n in lengths if n > 30] for lengths in window] for window in windows[1:]]
    assert all(len(lengths) == 1 for lengths in seen[0])
    assert seen == [seen[0]] * 8
    relay.close()
