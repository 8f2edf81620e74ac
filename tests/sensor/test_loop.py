"""The loop on a simulated clock."""

import logging
from datetime import time
from zoneinfo import ZoneInfo

import pytest

from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import QuietHours, Sampling, Weekday
from edge_daemon.host.clock import SimulatedClock, iso_time
from edge_daemon.monitor.activity import Activity
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.protocol.failures import EndOfInput, NoMicrophone, NoSignal, Overflow
from edge_daemon.sensor.loop import Loop
from tests.rig.parts import NOON, sure_of

TALK, QUIET = sure_of(2), sure_of(0)


class Script:
    """Each step is a window's count, or an error to raise."""

    def __init__(self, steps, clock):
        self._steps, self._clock, self.opened_at = iter(steps), clock, []

    def count(self):
        step = next(self._steps, EndOfInput())
        if callable(step):
            step = step(self._clock)
        if isinstance(step, Exception):
            raise step
        self.opened_at.append(self._clock.monotonic())
        return step

    def release(self): ...


@pytest.fixture
def run(counter):
    def run(steps, shown=None, **options):
        clock, reports = SimulatedClock(NOON), []

        def publish(report):
            reports.append(report)
            return shown or report.reason

        tracker = Tracker(OccupancySettings(), Sampling(), counter.confusion)
        loop = Loop(
            Sampling(), Script(steps, clock), tracker, publish, clock, Activity(), **options
        )
        loop.run()
        return loop, reports

    return run


def test_dead_microphone_is_unavailable_not_vacant(run, caplog):
    caplog.set_level(logging.INFO)
    _, reports = run([TALK] * 3 + [NoSignal()] * 100 + [QUIET])
    assert {(r.reason, r.reading) for r in reports[3:-1]} == {("no_signal", None)}
    assert reports[-1].reading.occupancy.occupied is None
    assert [message[:8] for message in caplog.messages] == ["Listenin", "Offline:", "Listenin"]


def test_the_log_and_the_totals_show_no_more_than_the_broker_is_shown(run, caplog):
    caplog.set_level(logging.INFO)
    loop, _ = run([TALK, NoSignal(), NoSignal(), TALK], shown="listening")
    assert caplog.messages == ["Listening."]
    assert loop.activity.windows_counted == 4


def test_each_cause_of_one_outage_is_logged_once(run, caplog):
    run([NoMicrophone("Absent."), NoMicrophone("Busy.")] * 3)
    assert [message.split()[1] for message in caplog.messages] == ["Absent.", "Busy."]


def test_one_overflow_is_dropped_and_a_run_of_them_is_offline(run):
    loop, reports = run([TALK, Overflow(), TALK, *[Overflow()] * 3, TALK])
    assert [r.reason for r in reports] == ["listening", "listening", "no_microphone", "listening"]
    assert (loop.activity.windows_counted, loop.activity.windows_dropped) == (3, 4)


def test_a_wall_clock_step_does_not_move_the_schedule_or_vacate_the_room(run):
    def step(clock):
        clock.wall_offset += 86_400
        return QUIET

    loop, reports = run([TALK, TALK, step, QUIET])
    assert loop.ear.opened_at == [0, 20, 40, 60]
    assert reports[-1].reading.occupancy.occupied is True


def test_windows_missed_while_frozen_are_counted_and_not_made_up(run):
    def freeze(clock):
        clock.sleep(100)
        return NoMicrophone()

    loop, _ = run([TALK, freeze, TALK, TALK])
    assert loop.ear.opened_at == pytest.approx([0, 120, 140], abs=0.25)
    assert loop.activity.windows_dropped == 4


def test_a_loop_that_stands_still_is_not_on_time(run):
    loop, _ = run([TALK])
    assert loop.on_time
    loop.clock.sleep(90)
    assert not loop.on_time


def test_quiet_hours_keep_the_microphone_closed_in_the_sites_time_zone(run):
    hours = QuietHours(time(21, 1), time(6), ZoneInfo("Asia/Tokyo"))
    loop, reports = run([TALK] * 4, quiet_hours=hours)
    opened = [iso_time(NOON + seconds)[11:19] for seconds in loop.ear.opened_at]
    assert opened == ["12:00:00", "12:00:20", "12:00:40", "21:00:00"]
    assert {r.reason for r in reports[3:-1]} == {"quiet_hours"}


@pytest.mark.parametrize(
    ("nights", "reopens"), [((None, None), "01-03T15:00"), ((time(0), time(7)), "01-03T22:00")]
)
def test_a_weekend_is_closed_from_midnight_to_midnight(run, nights, reopens):
    # It is Thursday, 21:00, in Tokyo.
    days = (Weekday.FRIDAY, Weekday.SATURDAY, Weekday.SUNDAY)
    loop, _ = run([TALK] * 541, quiet_hours=QuietHours(*nights, ZoneInfo("Asia/Tokyo"), days))
    opened = [iso_time(NOON + seconds)[5:16] for seconds in loop.ear.opened_at[-2:]]
    assert opened == ["12-31T14:59", reopens]


def test_a_report_leaves_at_the_same_moment_however_long_tracking_took(run, monkeypatch):
    clocks, update = [], Tracker.update

    def slower_when_busy(tracker, count, *rest):
        clocks[0].sleep(0.005 * count.talkers)
        return update(tracker, count, *rest)

    monkeypatch.setattr(Tracker, "update", slower_when_busy)
    monkeypatch.setattr("random.SystemRandom.uniform", lambda _, least, most: least)
    _, reports = run([lambda clock: clocks.append(clock) or QUIET, TALK, QUIET])
    assert [report.time - reports[0].time for report in reports] == pytest.approx(
        [0, 20, 40], abs=1e-4
    )
