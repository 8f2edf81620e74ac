"""Other sensors: alone, then through a broker and the tracker to the documented recipes."""

import json
import logging
import re

import pytest

from edge_daemon.config.inputs import Input, InputSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.reader import read_settings
from edge_daemon.config.schedule import Sampling
from edge_daemon.errors import UsageError
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.output import Reading, Report
from tests.rig.parts import NOON, ROOT, check_schema, sure_of
from tests.rig.publishing import LAB, logged
from tests.rig.waiting import wait_for

SETTINGS = InputSettings((Input("pir"), Input("radar")), Input("call"), Input("button"))
DOCS = (ROOT / "docs/inputs.md").read_text()
HOUR = 3600


@pytest.fixture
def inputs(clock):
    inputs = Inputs(SETTINGS, clock, logging.getLogger(), lambda: changes.append(inputs.paused))
    inputs.changes = changes = []
    return inputs


def after(clock, seconds, ask):
    """The answer for the window that ends then."""
    clock.sleep(seconds - 20)
    ask()
    clock.sleep(20)
    return ask()


def test_motion_between_two_windows_is_told_once(inputs, clock):
    assert not inputs.motion()
    for payload in (b"ON", b"OFF"):
        clock.sleep(5)
        inputs.take("pir", payload, retained=False)
    clock.sleep(10)
    assert inputs.motion()
    assert not after(clock, 20, inputs.motion)


def test_motion_lasts_until_its_own_sensors_off(inputs, clock):
    inputs.take("radar", b"ON", retained=False)
    inputs.take("pir", b"OFF", retained=False)
    assert after(clock, HOUR, inputs.motion)
    inputs.take("radar", b"OFF", retained=False)
    assert not after(clock, 21, inputs.motion)


def test_a_retained_or_old_message_is_not_motion_now(inputs, clock):
    inputs.take("pir", b"ON", retained=True)
    for _ in range(3):
        inputs.take("radar", b'{"occupancy":true,"last_seen":%d}' % (NOON - 600), retained=False)
        clock.sleep(20)
    assert not inputs.motion()


@pytest.mark.parametrize("error_s", [-HOUR, HOUR])
def test_a_motion_sensor_with_a_wrong_clock_still_counts(inputs, clock, error_s):
    for on in (b"false", b"true"):
        clock.sleep(100)
        inputs.take("pir", b'{"motion":%s,"timestamp":%d}' % (on, clock.wall() + error_s), False)
    assert inputs.motion()


def test_a_sensor_that_dies_while_on_lets_go(inputs, clock):
    inputs.take("pir", b"ON", retained=False)
    assert not after(clock, 2 * HOUR + 21, inputs.motion)


def test_a_stuck_sensor_lets_go_until_it_has_a_break(inputs, clock):
    held = []
    for hour in range(48):
        inputs.take("pir", b'{"occupancy":true,"battery":%d}' % hour, retained=False)
        held.append(after(clock, HOUR, inputs.motion))
    assert held == [True] * 13 + [False] * 35
    inputs.take("pir", b"OFF", retained=False)
    inputs.take("pir", b"ON", retained=False)
    assert inputs.motion()


@pytest.mark.parametrize(
    ("payloads", "still_on"),
    [([b"1"] * 3, False), ([b"0", *[b"1"] * 3], True), ([b"1", b"on", b"ON"], True)],
    ids=["pulses", "says off", "other news"],
)
def test_a_sensor_that_only_pulses_is_off_when_they_stop(inputs, clock, payloads, still_on):
    for payload in payloads:
        inputs.take("pir", payload, retained=False)
        assert after(clock, 60, inputs.motion) == (payload != b"0")
    assert after(clock, 300, inputs.motion) == still_on


def test_a_retained_call_is_believed_but_reconnecting_does_not_prolong_it(inputs, clock):
    held = []
    for _ in range(6):
        inputs.take("call", b"1", retained=True)
        held.append(after(clock, HOUR, inputs.loudspeaker))
    assert held == [True] * 4 + [False] * 2
    assert not inputs.motion()


def test_a_press_pauses_for_an_hour_whatever_the_button_says_next(inputs, clock):
    inputs.take("button", b"1", retained=True)
    assert not inputs.paused
    inputs.take("button", b"1", retained=False)
    for wait_s in (1, 30, HOUR - 32):
        clock.sleep(wait_s)
        inputs.take("button", b"0", retained=False)
        assert inputs.paused
    clock.sleep(2)
    assert (inputs.paused, inputs.changes) == (False, [True])


def test_a_switch_can_end_its_pause(inputs, clock):
    inputs.take("button", b"ON", retained=False)
    clock.sleep(600)
    inputs.take("button", b"OFF", retained=True)
    assert inputs.paused
    inputs.take("button", b"OFF", retained=False)
    assert inputs.changes == [True, False]


def test_a_repeated_event_is_not_another_press(inputs, clock):
    for _ in range(3):
        inputs.take("button", b'{"event":"S","event_cnt":2}', retained=False)
        clock.sleep(HOUR / 2)
    assert not inputs.paused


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


class Building:
    """A room's tracker and publisher, and the recipes at the broker's other end."""

    def __init__(self, broker, publish, clock, inputs, confusion):
        self.recipes = {}
        exec("\n".join(re.findall(r"```python\n(.*?)```", DOCS, re.S)), self.recipes)
        self.heard, bms = broker.subscribe(), broker.subscribe("nothing")
        self.room = self.recipes["Room"](bms.client, str(LAB), 60, clock.monotonic)
        self._bms, self._clock, self._inputs = bms.settle(), clock, inputs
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
            self.publisher.report(Report(clock.wall(), "listening", Reading(talkers, occupancy)))
            wait_for(lambda: self.room.heard_at == self._clock.monotonic())
            yield self.room.latest

    def wait(self, minutes, talkers=0):
        return [*self.minutes(minutes, talkers)][-1]

    def airflow(self):
        return self.recipes["airflow"](self.room, standby=10, usual=40, per_person=8)

    def releases(self, minutes=15):
        booking = self.recipes["Booking"](self.room)
        return [booking.should_release() for _ in self.minutes(minutes)]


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
    assert in_use == pytest.approx(61, abs=1.1)


def test_the_ventilation_recipe_cuts_airflow_only_in_a_room_known_to_be_vacant(building, clock):
    building.wait(16)
    assert building.airflow() == 40  # the motion sensor has yet to show that it works
    building.move(True)
    building.wait(1)
    assert building.airflow() >= 40
    building.wait(5, talkers=6)
    assert building.airflow() >= 58
    building.move(False)
    building.wait(17)
    assert building.airflow() == 10
    clock.sleep(200)
    assert building.airflow() == 40
    building.wait(1)
    assert building.airflow() == 10
    building.publisher.report(Report(clock.wall(), "paused"))
    wait_for(lambda: building.airflow() == 40)


def test_the_booking_recipe_releases_a_no_show_and_nothing_else(building, clock):
    building.wait(2)
    assert not any(building.releases())  # the motion sensor may be dead
    building.move(True)
    assert not any(building.releases())  # somebody reads in silence
    building.move(False)
    assert building.wait(2)["occupied"]
    assert building.releases() == [False] * 14 + [True]
    booking = building.recipes["Booking"](building.room)
    clock.sleep(200)
    assert not any([booking.should_release(), building.wait(15) and booking.should_release()])
