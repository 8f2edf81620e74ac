import threading
import time

import pytest

from edge_daemon.mqtt import client, session
from edge_daemon.mqtt.broker import BrokerState
from edge_daemon.outputs import publisher as publisher_module
from edge_daemon.outputs.home_assistant import HomeAssistant
from edge_daemon.outputs.publisher import close_all
from tests.rig.broker import Relay
from tests.rig.parts import check_schema, report
from tests.rig.publishing import logged
from tests.rig.waiting import wait_for


@pytest.fixture
def impatient(monkeypatch):
    for module in (client, session):
        monkeypatch.setattr(module, "ANSWER_S", 1.5)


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
    assert publisher.broker_state == BrokerState.UNREACHABLE
    time.sleep(1)
    # Keep the sensor waiting until the observer has subscribed.
    with publisher._clients[0]._lock:
        time.sleep(0.1)
        heard = mosquitto.start().subscribe()
    check_caught_up(heard, publisher, clock, 96)
    assert heard.json("summary")[0]["start"] == "2026-12-31T12:00:00Z"
    assert logged(caplog, "Can't reach the broker") == 1
    wait_for(lambda: publisher.broker_state == BrokerState.CONNECTED)
    assert caplog.messages[-1].startswith("Connected to the broker")
    assert publisher.reconnects == restart


def test_a_broker_that_drops_off_silently_is_rejoined(broker, publish, clock, impatient):
    relay, heard = Relay(broker.port), broker.subscribe()
    publisher = publish(relay.port, summaries=True)
    relay.go_silent()
    pass_quarters(publisher, clock, 2)
    check_caught_up(heard, publisher, clock, 2)
    relay.close()


def test_the_queue_holds_a_day_and_is_flushed_on_stop(
    mosquitto, publish, clock, caplog, monkeypatch
):
    monkeypatch.setattr(client.random, "uniform", lambda *_: 1000)
    publisher = publish(mosquitto.port, summaries_only=True, wait=False)
    wait_for(lambda: logged(caplog, "Can't reach the broker"))
    pass_quarters(publisher, clock, 100)
    clock.sleep(60)
    heard = mosquitto.start().subscribe()
    publisher.close()
    heard.wait_count("summary", 97)
    assert heard.json("summary")[0]["start"] == "2026-12-31T13:00:00Z"
    assert heard.json("summary")[-1]["end"] == "2027-01-01T13:01:00Z"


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


def test_a_stalled_link_delivers_no_count_late(broker, publish, caplog, impatient):
    relay, heard = Relay(broker.port), broker.subscribe()
    publisher = publish(relay.port, plain=True)
    publisher.report(report(2))
    heard.wait_last("plain/valid", b"1")
    heard.wait_last("plain/occupied", b"1")
    heard.wait_count("state", 1)
    time.sleep(0.5)  # windows are seconds apart
    relay.flowing.clear()
    publisher.report(report(0))
    wait_for(lambda: not any(each.connected for each in publisher._clients))
    relay.flowing.set()
    wait_for(lambda: publisher.connected)
    heard.wait_last("plain/valid", b"0")
    publisher.report(report(7))
    heard.wait_last("plain/participants", b"7")
    heard.wait_count("state", 2)
    assert heard.payloads("plain/participants") == [b"2", b"7"]
    assert [state["participants"] for state in heard.json("state")] == [2, 7]
    assert b"0" not in heard.payloads("plain/occupied")
    assert logged(caplog, "stopped answering") == 1
    relay.close()


def test_a_stalled_room_delays_no_other_rooms_goodbye(broker, publish, monkeypatch):
    monkeypatch.setattr(publisher_module, "FLUSH_S", 30)
    relay, heard = Relay(broker.port), broker.subscribe()
    publishers = [publish(relay.port, room="stalled"), publish(broker.port)]
    relay.flowing.clear()
    (closing := threading.Thread(target=close_all, args=[publishers])).start()
    heard.wait_last("lab/availability", b"offline")
    assert closing.is_alive()
    relay.flowing.set()
    closing.join()
    relay.close()
