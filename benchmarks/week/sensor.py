"""The real loop, tracker and outputs of one room, fed with counts that were heard beforehand."""

import logging
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import numpy as np

from benchmarks.week.plan import DAY, OPENS
from edge_daemon import __version__
from edge_daemon.config.inputs import Input, InputSettings
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.mqtt import MqttSettings, OutputSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import QuietHours
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.lab.scenes.visits import SAMPLING
from edge_daemon.messages.status import STOPPED, Status
from edge_daemon.messages.topics import Topics
from edge_daemon.monitor.activity import Activity
from edge_daemon.occupancy.checkup import Checkup
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.routes import routes
from edge_daemon.protocol.failures import EndOfInput, NoSignal
from edge_daemon.sensor.loop import Loop

MONDAY = int(datetime(2026, 11, 2, tzinfo=UTC).timestamp())
SITE, ZONE = "hq", ZoneInfo("UTC")
_MOTION_TOPIC = "motion"
_LOG = logging.getLogger(__name__)
_LOG.setLevel(logging.ERROR)


def wall_time(window):
    return MONDAY + round(window * SAMPLING.interval_s)


class SimulatedSensor:
    """After `run`, it has the `messages` that it sent and its `ventilate_for`, by window."""

    def __init__(self, name, plan, counts, confusion, array, motion=None):
        """`motion` says when the room's motion sensor is on, if it has one."""
        self.name, self.plan = name, plan
        self.messages = defaultdict(list)
        self.ventilate_for = np.zeros(plan.days * DAY, int)
        self._counts, self._motion, self._motion_was_on = counts, motion, False
        self._clock = clock = SimulatedClock(MONDAY)
        sensors = () if motion is None else (Input(_MOTION_TOPIC),)
        self._inputs = inputs = Inputs(InputSettings(motion=sensors), clock, _LOG)
        # Each meeting draws an array of its own, but all flat ones are alike to the tracker.
        microphone = MicrophoneSettings(array="respeaker-usb" if array else None)
        tracker = Tracker(OccupancySettings(), SAMPLING, confusion, microphone)
        about = Status(STOPPED, None, __version__, "", SAMPLING.interval_s, capacity=plan.capacity)
        topics, outputs = Topics("hushcount", SITE, name), OutputSettings(summaries=True)
        (self._route,) = routes(topics, MqttSettings(), outputs, about, clock, inputs)
        quiet_hours = QuietHours(time(plan.closes), time(OPENS), ZONE)
        parts = SAMPLING, self, tracker, self._publish, clock, Activity(), _LOG, quiet_hours
        checkup = Checkup(tracker, inputs, clock, _LOG)
        self._loop = Loop(*parts, inputs, send_after_s=0, checkup=checkup)

    def run(self):
        self._loop.run()
        return self

    def count(self):
        self._clock.sleep(SAMPLING.window_s)
        self._take_motion()
        if (count := self._counts[self._window]) is None:
            raise NoSignal
        return count

    def release(self):
        """The loop calls it at each interval of quiet hours."""
        if self._window < len(self.ventilate_for):
            self._take_motion()

    @property
    def _window(self):
        return int(self._clock.monotonic() // SAMPLING.interval_s)

    def _take_motion(self):
        if self._motion is not None and self._motion[self._window] != self._motion_was_on:
            self._motion_was_on = not self._motion_was_on
            self._inputs.take(_MOTION_TOPIC, b"on" if self._motion_was_on else b"off", False)

    def _publish(self, report):
        if self._window == len(self.ventilate_for):
            raise EndOfInput
        report = replace(report, motion=self._inputs.moved_within(60), capacity=self.plan.capacity)
        self.ventilate_for[self._window] = report.ventilate_for
        for output in self._route.handlers:
            self.messages[self._window] += output.on_report(report)
        return report.reason
