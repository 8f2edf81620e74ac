"""A room's inputs and loop on a simulated clock, with an ear that hears what it is told."""

import logging

import pytest

from edge_daemon.config.inputs import InputSettings
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.monitor.activity import Activity
from edge_daemon.occupancy.checkup import Checkup
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.protocol.failures import EndOfInput
from edge_daemon.sensor.loop import Loop
from tests.rig.parts import NOON, sure_of

HOUR, DAY = 3600, 86_400
QUIET = sure_of(0)


class RoomWithInputs:
    """It takes one window a minute."""

    def __init__(
        self, confusion, state, microphone=MicrophoneSettings(), quiet_hours=None, **inputs
    ):
        self.clock = SimulatedClock(NOON)
        self.settings = InputSettings(**inputs)
        self.state, self.quiet_hours = state, quiet_hours
        self.pause_changes = []
        self._confusion, self._microphone = confusion, microphone
        self.restart()

    def restart(self):
        log, sampling = logging.getLogger("room"), Sampling(5, 60)
        self.inputs = Inputs(self.settings, self.clock, log, self._pause_changed, self.state)
        self._tracker = Tracker(OccupancySettings(), sampling, self._confusion, self._microphone)
        checkup = Checkup(self._tracker, self.inputs, self.clock, log)
        parts = (sampling, self, self._tracker, self._publish, self.clock, Activity(), log)
        self._loop = Loop(*parts, self.quiet_hours, self.inputs, send_after_s=0, checkup=checkup)

    def say(self, topic, payload, retained=False):
        self.inputs.take(topic, payload.encode(), retained)

    def minutes(self, count, heard=QUIET):
        """The reports of so many windows. A pause is waited out first."""
        self._windows, self._reports = iter([heard] * count), []
        self._loop.run()
        return self._reports

    def cycles(self, count, heard=QUIET):
        """The reports of so many minutes, whether the microphone is open or not."""
        self._windows, self._reports = iter([heard] * count), []
        for _ in range(count):
            self._loop._cycle()
        return self._reports

    def occupied(self, minutes):
        return [report.reading.occupancy.occupied for report in self.minutes(minutes)]

    def health(self, minutes=16):
        return self.minutes(minutes)[-1].health

    def count(self):
        if (count := next(self._windows, None)) is None:
            raise EndOfInput
        return count

    def release(self): ...

    def _publish(self, report):
        self._reports.append(report)
        return report.reason

    def _pause_changed(self):
        self.pause_changes.append(self.inputs.paused)


@pytest.fixture
def room_with(counter, tmp_path):
    return lambda **inputs: RoomWithInputs(counter.confusion, tmp_path / "state/lab", **inputs)
