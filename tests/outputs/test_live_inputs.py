"""The whole daemon, under the ACL that it asks for, with other devices on its broker."""

import numpy as np

from edge_daemon.config.room import load_config
from edge_daemon.config.schedule import Weekday
from edge_daemon.mqtt.acl import acl_lines
from tests.rig.broker import free_port
from tests.rig.parts import check_schema, room
from tests.rig.publishing import LOGIN, start_with_acl
from tests.rig.sensor import Sensor, scrape, write_config
from tests.rig.waiting import wait_for

INPUTS = {
    "motion": [{"topic": "zigbee2mqtt/pir 3", "field": "occupancy"}],
    "loudspeaker": {"topic": "av/lab/in-call"},
    "pause": {"topic": "buttons/lab"},
}


def test_motion_a_call_and_a_pause_reach_a_live_sensor(microphone, mosquitto, tmp_path):
    path = write_config(
        tmp_path / "lab.yaml",
        mosquitto.port,
        mqtt=LOGIN,
        inputs=INPUTS,
        occupancy={"hold_minutes": 0.1},
        outputs={"plain": True},
    )
    config = load_config(path)
    acl = acl_lines(config.topics, config.outputs, config.inputs)
    heard = start_with_acl(mosquitto, "user lab", *acl).subscribe()
    tell = heard.client.publish

    def states(count):
        before = len(heard.payloads("state"))
        heard.wait_count("state", before + count)
        return heard.json("state")[before:]

    tell("zigbee2mqtt/pir 3", '{"occupancy":false}', retain=True)
    microphone.play(room(0, 90), 16_000)
    sensor = Sensor(path, env=microphone.env)
    try:
        heard.wait_last("plain/occupied", b"0", 60)
        assert not any(state["motion"] for state in heard.json("state"))

        tell("zigbee2mqtt/pir 3", '{"occupancy":true}')
        heard.wait_last("plain/occupied", b"1")
        for state in states(5):  # longer than the hold
            assert (state["occupied"], state["talkers"], state["motion"]) == (True, 0, True)
            check_schema("state", state)

        tell("av/lab/in-call", "ON")
        microphone.play(np.concatenate([room(4, 10), room(0, 60)]), 16_000)
        call = states(5)
        assert max(state["talkers"] for state in call) > 1
        assert {state["participants"] for state in call} == {1}
        tell("zigbee2mqtt/pir 3", '{"occupancy":false}')
        heard.wait_last("plain/occupied", b"0")

        assert microphone.is_open()
        tell("buttons/lab", '{"action":"single"}')
        wait_for(lambda: heard.json("status")[-1]["reason"] == "paused")
        wait_for(lambda: not microphone.is_open())
        heard.wait_last("availability", b"offline")
        heard.wait_last("plain/occupied", b"1")
        counted = len(heard.payloads("state"))
        heard.wait_count("heartbeat", len(heard.payloads("heartbeat")) + 2)
        assert len(heard.payloads("state")) == counted
        assert heard.payloads("plain/valid")[-1] == b"0"
        assert not microphone.is_open()
    finally:
        sensor.kill()
        sensor.wait()


def test_a_pause_outlasts_a_crash_and_the_microphone_stays_closed(microphone, broker, start_sensor):
    heard, port = broker.subscribe(), free_port()
    settings = {"inputs": INPUTS, "options": {"env": microphone.env}}
    microphone.play(room(1, 60), 16_000)
    sensor = start_sensor(**settings)
    heard.wait_last("availability", b"online", 60)
    heard.client.publish("buttons/lab", '{"action":"single"}')
    wait_for(lambda: heard.json("status")[-1]["reason"] == "paused")
    sensor.kill()
    sensor.wait()

    heard = broker.subscribe()
    sensor = start_sensor(monitor={"prometheus_port": port}, **settings)
    opened = []
    wait_for(
        lambda: opened.append(microphone.is_open()) or len(heard.payloads("heartbeat")) > 1, 60
    )
    assert not any(opened)
    assert {status["reason"] for status in heard.json("status")} == {"paused"}
    # The motion sensor never spoke, which shows even while the room is paused.
    assert heard.json("status")[-1]["faults"][0]["code"] == "motion_never_heard"
    assert "zigbee2mqtt/pir 3: A motion sensor has never" in sensor.log
    assert 'code="motion_never_heard",room="lab",site="hq"} 1' in scrape(port)


def test_a_switch_that_is_on_at_the_start_keeps_the_microphone_closed(
    microphone, broker, start_sensor
):
    heard, opened = broker.subscribe(), []
    heard.client.publish("buttons/lab", "ON", retain=True)
    microphone.play(room(1, 60), 16_000)
    start_sensor(inputs={"pause": INPUTS["pause"]}, options={"env": microphone.env})
    wait_for(lambda: opened.append(microphone.is_open()) or heard.payloads("heartbeat"), 60)
    assert not any(opened)
    assert {status["reason"] for status in heard.json("status")} == {"paused"}
    heard.client.publish("buttons/lab", "OFF", retain=True)
    heard.wait_last("availability", b"online")


def test_summaries_only_stays_online_through_a_noise_gate(microphone, broker, start_sensor):
    heard = broker.subscribe()
    microphone.play(room(1, 60), 16_000)
    sensor = start_sensor(outputs={"summaries_only": True}, options={"env": microphone.env})
    heard.wait_last("availability", b"online")
    microphone.hush()
    heard.wait_count("heartbeat", len(heard.payloads("heartbeat")) + 4)
    assert heard.payloads("availability") == [b"online"]
    assert len(heard.payloads("status")) == 1
    assert "no_signal" not in sensor.log


def test_in_quiet_hours_a_live_sensor_reports_from_motion_alone_across_a_restart(broker, tmp_path):
    path = write_config(
        tmp_path / "lab.yaml",
        broker.port,
        capacity=4,
        quiet_hours={"weekdays": [day.name for day in Weekday], "motion_only": True},
        inputs={"motion": [{"topic": "pir"}]},
        occupancy={"hold_minutes": 0.1},
        outputs={"plain": True},
    )
    heard = broker.subscribe()
    with Sensor(path) as sensor:
        heard.wait_last("availability", b"offline", 60)
        for word in ("on", "off"):
            heard.client.publish("pir", word)
        heard.wait_last("plain/ventilate_for", b"0", 60)
        assert heard.payloads("availability")[-1] == b"online"
        assert heard.json("status")[-1]["reason"] == "motion_only"
        sensor.terminate()
        sensor.wait()
    states = heard.json("state")
    assert [(s["talkers"], s["ventilate_for"]) for s in (states[0], states[-1])] == [
        (None, 4),
        (None, 0),
    ]
    check_schema("state", states[-1])
    heard.wait_last("plain/ventilate_for", b"4")
    with Sensor(path):
        heard.wait_last("plain/ventilate_for", b"0", 60)
