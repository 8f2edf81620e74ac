import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.host.clock import SimulatedClock
from edge_daemon.messages.state import Basis, Occupancy
from edge_daemon.messages.summary import Summary
from edge_daemon.outputs.output import Reading, Report
from edge_daemon.outputs.summaries import QuarterlyHearing, Summaries
from tests.rig.parts import NOON, check_schema, report
from tests.rig.publishing import LAB

HELD = Reading(0, Occupancy(4, 3, None, True, 5, False, Basis.VOICES))
WORKING = Reading(0, Occupancy(1, 1, None, True, 5, True, Basis.PRESENCE))


def reports(clock, *stretches):
    """Each stretch is minutes, and participants, a reason for not hearing, or a whole report."""
    for minutes, what in stretches:
        for _ in range(round(3 * minutes)):
            clock.sleep(20)
            if isinstance(what, Report):
                yield replace(what, time=clock.wall())
            else:
                yield (
                    Report(clock.wall(), what)
                    if isinstance(what, str)
                    else report(what, clock.wall())
                )


@pytest.fixture
def summarise(clock):
    output = Summaries(LAB, 20, clock)

    def summarise(*stretches):
        sent = [m.payload for each in reports(clock, *stretches) for m in output.on_report(each)]
        for payload in sent:
            check_schema("summary", json.loads(payload))
        return [*map(Summary.decode, sent)]

    return summarise


def test_a_summary_covers_only_what_was_heard(summarise):
    assert summarise((5, 4), (5, "no_signal"), (5, 0), (15, "quiet_hours"), (15, None)) == [
        Summary(
            NOON,
            NOON + 900,
            2,
            4,
            5,
            10,
            5,
            10,
            4,
            minutes_seats=5,
            minutes_voices=0,
            minutes_presence=0,
            mean_group=4,
            mean_high=4,
        ),
        Summary(NOON + 900, NOON + 1800, None, None, None, 0, minutes_known=0),
        Summary(NOON + 1800, NOON + 2700, None, None, None, 15, minutes_known=0),
    ]


def test_the_hold_is_not_use_but_silent_presence_is(summarise):
    held = Report(0, "listening", HELD)
    talk, motion = summarise((2, 4), (13, held), (10, replace(held, reading=WORKING)), (5, held))
    assert (talk.minutes_occupied, talk.minutes_in_use, talk.peak_high) == (15, 2, 4)
    assert (motion.minutes_occupied, motion.minutes_in_use, motion.peak_high) == (15, 10, 10)


def test_use_is_given_by_basis_and_presence_leaves_a_counted_range_closed(summarise):
    (mixed,) = summarise((4, 3), (11, Report(0, "listening", WORKING)))
    assert (mixed.minutes_seats, mixed.minutes_voices, mixed.minutes_presence) == (4, 0, 11)
    assert (mixed.minutes_in_use, mixed.peak_high) == (15, 3)


@pytest.mark.parametrize("step_s", [86_400 * 365, -3600])
def test_a_clock_step_invents_no_period_and_loses_no_minute(summarise, clock, step_s):
    summarise((5, 2))
    clock.wall_offset += step_s
    assert [(s.peak, s.minutes_heard) for s in summarise((10, 3))] == [(2, 5), (3, 10)]


@settings(derandomize=True, max_examples=40, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 40), st.sampled_from([-3600, -900, -60, -7, 500]))))
def test_no_two_summaries_share_a_start_however_the_clock_steps(minutes_and_steps):
    clock, sent = SimulatedClock(NOON), []
    output = Summaries(LAB, 20, clock)
    for minutes, step_s in minutes_and_steps:
        sent += [m for each in reports(clock, (minutes, 2)) for m in output.on_report(each)]
        clock.wall_offset += step_s
    sent += output.on_report(Report(clock.wall(), "stopped"))
    summaries = [Summary.decode(message.payload) for message in sent]
    assert len({summary.start for summary in summaries}) == len(summaries)
    assert sum(summary.minutes_heard for summary in summaries) == pytest.approx(
        sum(minutes for minutes, _ in minutes_and_steps), abs=0.06 * len(summaries)
    )


def test_summaries_only_does_not_show_when_a_gated_microphone_hears_talk(broker, publish, clock):
    heard = broker.subscribe()
    publisher = publish(broker.port, summaries_only=True)
    shown = {*map(publisher.report, reports(clock, *[(1, 3), (6, "no_signal")] * 6))}
    publisher.close()
    heard.wait_count("summary", 3)
    assert shown == {"listening"}
    assert heard.payloads("availability") == [b"online", b"offline"]
    assert [status["reason"] for status in heard.json("status")] == ["listening", "stopped"]
    assert {m.topic.rpartition("/")[2] for m in heard.messages} <= {
        *("summary", "availability", "status", "heartbeat")
    }


def test_summaries_only_shows_deafness_when_a_summary_would(clock):
    hearing, changes = QuarterlyHearing(), []
    stretches = (1, "no_signal"), (4, 2), (45, "no_signal"), (1, "no_microphone"), (10, 2)
    for each in reports(clock, *stretches):
        if not changes or hearing.shown(each) != changes[-1][1]:
            changes.append((int(each.time - NOON) // 60, hearing.shown(each)))
    assert changes == [
        (0, "no_signal"),
        (15, "listening"),
        (30, "no_signal"),
        (50, "no_microphone"),
        (51, "no_signal"),
        (60, "listening"),
    ]


def test_time_known_from_motion_alone_is_kept_apart_from_time_that_was_heard(summarise):
    vacant, moving, unknown = (
        Report(0, "motion_only", replace(reading, talkers=None), motion=False)
        for reading in (report(0).reading, WORKING, report(None).reading)
    )
    (quarter,) = summarise((3, 0), (2, unknown), (6, vacant), (4, moving))
    assert (quarter.minutes_motion_only, quarter.minutes_motion_only_in_use) == (10, 4)
    assert (quarter.minutes_heard, quarter.minutes_known, quarter.minutes_in_use) == (3, 3, 0)
