"""Other sensors, through a broker and the tracker to what is published."""

import json
import logging
import re
import threading

import pytest

from edge_daemon.config.inputs import Input, InputSettings
from edge_daemon.config.mqtt import OutputSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.reader import read_settings
from edge_daemon.config.room import Config
from edge_daemon.config.schedule import Sampling
from edge_daemon.errors import UsageError
from edge_daemon.messages.faults import Fault, advice
from edge_daemon.messages.state import State
from edge_daemon.mqtt.broker import Broker
from edge_daemon.mqtt.session import Session
from edge_daemon.occupancy.checkup import SensorHealth
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.check import check_broker
from edge_daemon.outputs.output import Reading, Report
from edge_daemon.rollout.doctor import Doctor
from tests.rig.parts import NOON, ROOT, check_schema, sure_of
from tests.rig.publishing import LAB, LOGIN, logged, settings
from tests.rig.waiting import wait_for

SETTINGS = InputSettings((Input("pir"), Input("radar")), Input("call"), Input("button"))
DOCS = (ROOT / "docs/inputs.md").read_text()


@pytest.fixture
def inputs(clock):
    return Inputs(SETTINGS, clock, logging.getLogger())


def test_a_wrong_field_is_logged_once_without_the_payload(inputs, caplog):
    for _ in range(2):
        inputs.take("pir", b'{"bewegung":true}', retained=False)
    assert logged(caplog, "on pir said neither") == len(caplog.messages) == 1
    assert "bewegung" not in caplog.text


def test_the_documented_settings_are_read_and_a_wildcard_is_refused(tmp_path):
    section = re.search(r"```yaml\ninputs:\n(.*?)```", DOCS, re.S)[1]
    (path := tmp_path / "inputs.yaml").write_text(section)
    assert len(read_settings(path, InputSettings).topics) == 4
    path.write_text(section.replace("pir-3", "+"))
    with pytest.raises(UsageError, match=r"line 2: motion\.topic can't hold a wildcard"):
        read_settings(path, InputSettings)


@pytest.mark.parametrize("qos", [0, 1])
def test_a_press_gets_through_while_motion_messages_flood(broker, publish, inputs, caplog, qos):
    take, devices = inputs.take, broker.subscribe("nothing").client
    let_through = threading.Semaphore(0)

    # However fast this machine is, the flood is read only as far as the test allows.
    def slow_take(topic, payload, retained):
        if topic == "radar":
            let_through.acquire(timeout=60)
        take(topic, payload, retained)

    def flood(count):
        for _ in range(count):
            devices.publish("radar", b"ON".ljust(8000), qos)
        devices.publish("nothing", qos=1).wait_for_publish(60)

    inputs.take = slow_take
    publisher = publish(broker.port, inputs=inputs)
    wait_for(lambda: devices.publish("button", "") and logged(caplog, "on button said neither"))
    try:
        flood(300)
        let_through.release(250)
        wait_for(lambda: logged(caplog, "radar brings over 100 messages a second"))
        flood(3000)
        devices.publish("button", "single", qos).wait_for_publish(60)
    finally:
        let_through.release(10_000)
    wait_for(lambda: inputs.paused)
    assert inputs.motion_sensor_is_on()
    wait_for(lambda: devices.publish("radar", "OFF") and not inputs.motion_sensor_is_on())
    assert publisher.reconnects == 0


def test_inputs_work_where_the_broker_allows_one_connection(mosquitto, publish, inputs):
    login = mosquitto.password_file("lab", "pw")
    devices = mosquitto.start(login, "use_username_as_clientid true").subscribe("nothing").client
    found = check_broker(LAB, settings(mosquitto.port, LOGIN), OutputSettings(), 20, inputs=inputs)
    assert "lets it write" in found.text
    publisher = publish(mosquitto.port, LOGIN, inputs=inputs)
    wait_for(lambda: devices.publish("pir", "ON") and inputs.moved_within(0))
    wait_for(lambda: devices.publish("button", "single") and inputs.paused)
    assert publisher.reconnects == 0


@pytest.mark.parametrize("mqtt311", [False, True], ids=["MQTT 5", "MQTT 3.1.1"])
def test_a_huge_message_is_never_held_in_memory(broker, mqtt311):
    sizes, reader = [], Broker(settings(broker.port))
    reader.only_mqtt311 = mqtt311
    session = Session(reader, lambda _, payload, __: sizes.append(len(payload)))
    session.subscribe({"pir": 1})
    session.round_trip()
    devices = broker.subscribe("nothing").client
    devices.publish("pir", b" " * 5_000_000, qos=1)
    devices.publish("pir", b"ON", qos=1)
    assert session.pump_until(lambda: sizes[-1:] == [2], 30)
    session.disconnect()
    assert len(sizes) == 1 + mqtt311
    assert max(sizes) < 300_000


def test_status_and_doctor_tell_of_faults_until_they_end(broker, publish, monkeypatch):
    heard, publisher = broker.subscribe(), publish(broker.port, interval_s=2)
    config = Config("hq", "lab", mqtt=settings(broker.port))

    def findings():
        doctor = Doctor(config, None, print)
        doctor.broker()
        return [finding.text for finding in doctor.faults()]

    stuck = SensorHealth((Fault.MOTION_STUCK,), motion_working=False)
    for health in (stuck, stuck):
        publisher.report(Report(NOON, "quiet_hours", health=health))
    heard.wait_count("status", 1)
    (status,) = heard.json("status")
    check_schema("status", status)
    assert status["faults"] == [{"code": "motion_stuck", "advice": advice("motion_stuck")}]
    (nearby,) = findings()
    assert advice("motion_stuck") in nearby
    with monkeypatch.context() as far_away:
        far_away.setattr("edge_daemon.outputs.check.running_state", lambda *_: None)
        assert findings() == [nearby]

    publisher.report(Report(NOON, "quiet_hours", health=SensorHealth((), motion_working=True)))
    wait_for(lambda: heard.json("status")[-1]["motion_working"])
    assert heard.json("status")[-1]["faults"] == findings() == []


class Building:
    """A room's tracker and publisher, and a subscriber at the broker's other end."""

    def __init__(self, broker, publish, clock, inputs, confusion):
        self.heard, self._clock, self._inputs = broker.subscribe(), clock, inputs
        self.publisher = publish(broker.port, interval_s=60, inputs=inputs, summaries=True)
        self._tracker = Tracker(OccupancySettings(), Sampling(5, 60), confusion)

    def move(self, moving):
        self._clock.sleep(1)
        payload = json.dumps({"occupancy": moving, "battery": 90})
        wait_for(
            lambda: (
                self.heard.client.publish("pir", payload) and self._inputs.moved_within(0) == moving
            )
        )

    def minutes(self, count, talkers=0):
        for _ in range(count):
            clock = self._clock
            clock.sleep(60)
            occupancy = self._tracker.update(
                sure_of(talkers), clock.monotonic(), self._inputs.motion()
            )
            sent = len(self.heard.json("state"))
            self.publisher.report(Report(clock.wall(), "listening", Reading(talkers, occupancy)))
            self.heard.wait_count("state", sent + 1)
            yield self.heard.json("state")[-1]

    def wait(self, minutes, talkers=0):
        return [*self.minutes(minutes, talkers)][-1]


@pytest.fixture
def building(broker, publish, clock, inputs, counter):
    building = Building(broker, publish, clock, inputs, counter.confusion)
    building.wait(2, talkers=1)
    return building


def test_an_hour_of_silent_motion_stays_occupied_and_is_vacant_after_the_hold(building):
    assert building.wait(16)["occupied"] is False
    building.move(True)
    hour = list(building.minutes(60))
    assert {(state["occupied"], state["participants"], state["motion"]) for state in hour} == {
        (True, 1, True)
    }
    check_schema("state", hour[-1])
    building.move(False)
    assert [state["occupied"] for state in building.minutes(18)] == [True] * 16 + [False] * 2
    building.publisher.close()
    building.heard.wait_count("summary", 7)
    in_use = sum(summary["minutes_in_use"] for summary in building.heard.json("summary"))
    # Two minutes of talk, the hour, and the window in which the motion ended.
    assert in_use == pytest.approx(2 + 60 + 1, abs=0.1)


def test_a_room_whose_motion_sensor_is_still_on_never_passes_for_a_no_show(building, clock):
    building.move(True)
    clock.sleep(115 * 60)  # an "on" is motion for two hours
    states = [State.decode(json.dumps(state).encode()) for state in building.minutes(15)]
    assert states[-1].occupancy.occupied and not states[-1].occupancy.in_use
    assert not any(state.no_sign for state in states)
