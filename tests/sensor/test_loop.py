"""The loop on a simulated clock."""

import logging
from datetime import time
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from edge_daemon.clock import SimulatedClock, iso_time
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import QuietHours, Sampling
from edge_daemon.demo.held import HeldAudio
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.source import EndOfInput, NoMicrophone, Overflow
from edge_daemon.monitor.activity import Activity
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.sensor.loop import PULSE_S, Daemon
from tests.rig.parts import NOON, room

TALK, QUIET = room(2), room(0)


class Script(HeldAudio):
    """Each step is a window's samples, or an error to raise."""

    def __init__(self, steps, clock):
        self._steps, self._clock, self.opened_at = iter(steps), clock, []

    def begin_window(self):
        step = next(self._steps, EndOfInput())
        if callable(step):
            step = step(self._clock)
        if isinstance(step, Exception):
            raise step
        self.opened_at.append(self._clock.monotonic())
        super().__init__(step, 16_000)
        return super().begin_window()


@pytest.fixture
def run(counter):
    def run(steps, sampling=None, **options):
        clock, activity, reports, sampling = (
            SimulatedClock(NOON),
            Activity(),
            [],
            sampling or Sampling(),
        )
        tracker = Tracker(OccupancySettings(), sampling, counter.habits)
        source, listener = Script(steps, clock), Listener(counter)
        daemon = Daemon(
            sampling, source, listener, tracker, reports.append, clock, activity, **options
        )
        daemon.run()
        return daemon, reports

    return run


def test_dead_microphone_is_unavailable_not_vacant(run, caplog):
    caplog.set_level(logging.INFO)
    _, reports = run([TALK] * 3 + [np.zeros(80_000)] * 100 + [QUIET])
    assert {(r.reason, r.reading) for r in reports[3:-1]} == {("no_signal", None)}
    assert reports[-1].reading.occupancy.occupied is None
    assert [message[:8] for message in caplog.messages] == ["Listenin", "Offline:", "Listenin"]


def test_one_overflow_is_dropped_and_a_run_of_them_is_offline(run):
    daemon, reports = run([TALK, Overflow(), TALK, *[Overflow()] * 3, TALK])
    assert [r.reason for r in reports] == ["listening", "listening", "no_microphone", "listening"]
    assert (daemon.activity.windows_counted, daemon.activity.windows_dropped) == (3, 4)


def test_a_wall_clock_step_does_not_move_the_schedule_or_vacate_the_room(run):
    def step(clock):
        clock.wall_offset += 86_400
        return QUIET

    daemon, reports = run([TALK, TALK, step, QUIET])
    assert daemon.source.opened_at == [0, 20, 40, 60]
    assert reports[-1].reading.occupancy.occupied is True


def test_windows_missed_while_frozen_are_counted_and_not_made_up(run):
    def freeze(clock):
        clock.sleep(100)
        return NoMicrophone()

    daemon, _ = run([TALK, freeze, TALK, TALK])
    assert daemon.source.opened_at == [0, 120, 140]
    assert daemon.activity.windows_dropped == 4


def test_quiet_hours_keep_the_microphone_closed_in_the_sites_time_zone(run):
    hours = QuietHours(time(21, 1), time(6), ZoneInfo("Asia/Tokyo"))
    daemon, reports = run([TALK] * 4, quiet_hours=hours)
    opened = [iso_time(NOON + seconds)[11:19] for seconds in daemon.source.opened_at]
    assert opened == ["12:00:00", "12:00:20", "12:00:40", "21:00:00"]
    assert {r.reason for r in reports[3:-1]} == {"quiet_hours"}


def test_the_watchdog_is_fed_during_a_long_interval(run):
    pulses = []
    run([TALK], Sampling(5, 300), on_progress=lambda: pulses.append(1))
    assert len(pulses) == 300 / PULSE_S
