"""A seeded week of outages, restarts, repeats and wrong clocks, against its own truth."""

import random
from collections import Counter
from types import SimpleNamespace

import pytest

from edge_daemon.host.clock import SimulatedClock
from edge_daemon.messages.state import Basis
from edge_daemon.messages.status import LISTENING, Heartbeat
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import Topics
from edge_daemon.outputs.summaries import Summaries
from tests.rig.history import DAY_S, Recording
from tests.rig.hub import greeting, state
from tests.rig.parts import NOON

MINUTES = 7 * 24 * 60
ROOMS = "both", "states", "summaries"


class Sensor:
    """It takes a reading each minute. `told` holds the minutes that have reached the hub."""

    def __init__(self, room, chance):
        self.room, self.chance = room, chance
        self.people, self.used, self.told = 0, set(), set()
        self.summaries, self.backlog = [], []
        self.boot(0, clock_error_s=0)

    def boot(self, minute, clock_error_s):
        self.clock = SimulatedClock(NOON + 60 * minute + clock_error_s)
        self.output = Summaries(Topics("hushcount", "hq", self.room), 60, self.clock)
        self.clock_error_s, self.states_in_a_row = clock_error_s, -1 if clock_error_s else 0

    def set_clock(self):
        self.clock.wall_offset -= self.clock_error_s
        self.clock_error_s = 0

    def read(self, minute):
        """Of the minute that has just ended."""
        self.clock.sleep(60)
        if self.chance.random() < 0.05:
            self.people = self.chance.choice((0, 0, 1, 3, 6))
        if self.people:
            self.used.add(minute)
        now = self.clock.wall()
        said = state(self.people, now, basis=self.chance.choice(list(Basis)))
        self.backlog += self.summaries
        report = SimpleNamespace(time=now, state=said, reason=LISTENING)
        self.summaries = [] if self.room == "states" else self.output.on_report(report)
        return Heartbeat(now) if self.room == "summaries" else said

    def deliver(self, hub, minute, live):
        self._send(hub, self.backlog)
        hub.send(live, room=self.room)
        self._send(hub, self.summaries)
        self.states_in_a_row += 1
        if self.room != "summaries" and self.states_in_a_row > 1:
            self.told.add(minute)

    def _send(self, hub, summaries):
        for message in summaries:
            for _ in range(self.chance.choice((1, 1, 2))):
                hub.site.take(message.topic, message.payload)
            said = Summary.decode(message.payload)
            if said.start >= NOON:  # or else it has the time of an old clock
                self.told.update(range(int(said.start - NOON) // 60, int(said.end - NOON) // 60))
        summaries.clear()


class Week:
    def __init__(self, folder, seed):
        self.folder, self.chance = folder, random.Random(seed)
        self.sensors = [Sensor(room, self.chance) for room in ROOMS]
        self.minute, self.broker_is_up = 0, True
        (folder / "disk").mkdir()
        self.start_hub()

    def start_hub(self, clock_error_s=0):
        now = NOON + 60 * self.minute + clock_error_s
        self.hub = Recording(self.folder, self.folder / "disk/history.sqlite", now)
        self.connect()

    def connect(self):
        self.hub.site.set_connection(self.broker_is_up, "")
        for sensor in self.sensors:
            self.hub.send(*greeting(60), room=sensor.room, retained=True)
            sensor.states_in_a_row = 0

    def run(self, least, most):
        for _ in range(self.chance.randint(least, most)):
            if self.hub:
                self.hub.clock.sleep(60)
            for sensor in self.sensors:
                live = sensor.read(self.minute)
                if self.hub and self.broker_is_up:
                    sensor.deliver(self.hub, self.minute, live)
            self.minute += 1
            if self.hub and self.chance.random() < 0.02:
                self.hub.recorder.write()
                self.hub.upkeep.run_if_due()

    def stop_hub(self):
        self.hub.stop()
        self.hub = None

    def broker_outage(self):
        self.broker_is_up = False
        self.connect()
        self.run(1, 200)
        self.broker_is_up = True
        self.connect()

    def hub_restart(self):
        self.stop_hub()
        self.run(0, 100)
        self.start_hub()

    def database_outage(self):
        (self.folder / "disk").rename(self.folder / "away")
        self.run(5, 100)
        self.chance.choice((self.hub_restart, self.broker_outage, self.sensor_boot))()
        self.run(5, 100)
        self.hub.recorder.write()
        assert self.hub.recorder.problem
        (self.folder / "away").rename(self.folder / "disk")

    def hub_clock_jump(self):
        step_s = self.chance.choice((3600, -3600, 730 * DAY_S)) + self.chance.randrange(900)
        self.hub.clock.wall_offset += step_s
        self.run(1, 90)
        self.hub.clock.wall_offset -= step_s

    def hub_boot_with_a_wrong_clock(self):
        self.stop_hub()
        self.run(0, 100)
        self.start_hub(error_s := self.chance.choice((3600, -7200, 730 * DAY_S)))
        for sensor in self.sensors:
            sensor.states_in_a_row = -1  # a clock that disagrees is believed from its second state
        self.run(3, 60)
        self.hub.clock.wall_offset -= error_s

    def sensor_boot(self):
        sensor = self.chance.choice(self.sensors[:2])
        sensor.boot(self.minute, -self.chance.randrange(8 * DAY_S, 300 * DAY_S))
        self.run(3, 40)
        sensor.set_clock()

    def play(self):
        troubles = (
            self.broker_outage,
            self.hub_restart,
            self.database_outage,
            self.hub_clock_jump,
            self.hub_boot_with_a_wrong_clock,
            self.sensor_boot,
        )
        self.run(5, 5)
        while self.minute < MINUTES:
            for trouble in self.chance.sample(troubles, len(troubles)):
                trouble()
                self.run(3, 200)
        self.hub_restart()


def seconds_by_quarter(minutes):
    return Counter(NOON + 900 * (minute // 15) for minute in minutes for _ in range(60))


@pytest.mark.parametrize("seed", (1, 2))
def test_a_bad_week_stores_all_that_reached_the_hub_and_no_more_than_the_truth(tmp_path, seed):
    (week := Week(tmp_path, seed)).play()
    for sensor in week.sensors:
        stored = Counter(week.hub.in_use_s(sensor.room))
        invented = stored - seconds_by_quarter(sensor.used)
        lost = seconds_by_quarter(sensor.used & sensor.told) - stored
        assert (sensor.room, invented, lost) == (sensor.room, {}, {})
        assert len(sensor.told) > week.minute * (0.6 if sensor.room == "states" else 0.9)
