"""Any one clock may be wrong: the hub's, a sensor's, or one that they share."""

import pytest

from tests.rig.history import DAY_S, Recording, summary
from tests.rig.parts import NOON

HOUR_S = 3600
TWO_YEARS_S = 730 * DAY_S


def hub_with_a_full_history(folder):
    """It keeps ten days, and has a minute of each. Gives the time at which it stopped."""
    hub = Recording(folder, at=NOON - 9 * DAY_S, keep_days=10)
    for day in range(10):
        hub.clock.sleep((DAY_S - 60) * (day > 0))
        hub.talk(60)
    hub.upkeep.run()
    hub.stop()
    return hub.clock.wall()


@pytest.mark.parametrize("ahead_s", [3 * DAY_S, TWO_YEARS_S])
@pytest.mark.parametrize("sensor_runs", [False, True])
def test_a_start_with_the_hubs_clock_ahead_deletes_nothing(tmp_path, ahead_s, sensor_runs):
    hub = Recording(tmp_path, at=hub_with_a_full_history(tmp_path) + ahead_s, keep_days=10)
    for _ in range(3):
        hub.upkeep.run()
        hub.talk(HOUR_S * sensor_runs, clock_error_s=-ahead_s)
    assert min(hub.in_use_s()) == NOON - 9 * DAY_S


@pytest.mark.parametrize("ahead_s", [2 * DAY_S, TWO_YEARS_S])
def test_a_leap_of_a_clock_that_hub_and_sensor_share_deletes_nothing(tmp_path, caplog, ahead_s):
    at = hub_with_a_full_history(tmp_path) + ahead_s
    hub = Recording(tmp_path, at=at, keep_days=10)
    hub.talk(HOUR_S)
    hub.upkeep.run()
    assert min(hub.in_use_s()) == NOON - 9 * DAY_S
    assert f"makes some figures {9 + ahead_s // DAY_S} days old" in caplog.text


@pytest.mark.parametrize("shared", [False, True])
def test_under_a_clock_that_stays_ahead_figures_last_for_keep_days(tmp_path, database, shared):
    hub = Recording(tmp_path, database, keep_days=100)
    hub.talk(60)
    hub.upkeep.run()
    hub.stop()
    hub = Recording(tmp_path, database, NOON + TWO_YEARS_S, keep_days=100)
    for days, kept in ((40, True), (59, True), (2, False)):
        hub.clock.sleep(days * DAY_S)
        hub.talk(60, clock_error_s=0 if shared else -TWO_YEARS_S)
        hub.upkeep.run()
        assert (NOON in hub.in_use_s()) == kept


def test_a_long_time_in_which_the_hub_ran_with_no_figures_counts_towards_keep_days(tmp_path):
    hub = Recording(tmp_path, keep_days=100)
    hub.talk(60)
    hub.clock.sleep(200 * DAY_S)
    for _ in range(7):
        hub.talk(60)
        hub.clock.sleep(5 * DAY_S)
    hub.upkeep.run()
    assert len(hub.in_use_s()) == 7 and NOON not in hub.in_use_s()


def test_a_hub_whose_clock_is_fast_for_a_moment_files_everything_at_its_real_time(tmp_path):
    hub = Recording(tmp_path)
    hub.talk(300, people=0)
    hub.clock.wall_offset += HOUR_S
    hub.talk(300, clock_error_s=-HOUR_S)
    assert "clock has jumped" in hub.warnings[0]
    hub.clock.wall_offset -= HOUR_S
    hub.talk(300 + HOUR_S, people=2)
    assert hub.stored()[:2] == (900, 600) and hub.stored(NOON + HOUR_S) == (900, 900, 1800, 2, 3)
    assert not hub.warnings


def test_a_shared_clock_that_was_fast_for_a_moment_blocks_none_of_the_later_use(tmp_path):
    hub = Recording(tmp_path, at=NOON + HOUR_S + 600)
    hub.talk(60, people=0)
    hub.clock.wall_offset -= 660
    hub.talk(900)
    assert hub.stored(NOON + HOUR_S)[:2] == (900, 900)


@pytest.mark.parametrize("error_s", [HOUR_S + 100, -HOUR_S - 100, TWO_YEARS_S])
def test_what_a_hub_filed_before_its_clock_was_set_is_moved(tmp_path, database, error_s):
    earlier = Recording(tmp_path, database, NOON - HOUR_S)
    earlier.talk(120, people=5)
    earlier.stop()
    hub = Recording(tmp_path, database, NOON + error_s)
    hub.talk(320, clock_error_s=-error_s)
    assert sum(hub.in_use_s().values()) > 120  # it is stored meanwhile
    assert "may be the hub's own" in hub.warnings[0]
    hub.clock.wall_offset -= error_s
    hub.talk(100)
    assert hub.in_use_s() == {NOON - HOUR_S: 120, NOON: 400} and not hub.warnings
    assert hub.stored(NOON - HOUR_S) == (120, 120, 600, 5, 6)
    assert [use.hours_in_use for use in hub.use()] == [0.11]


def test_what_an_earlier_run_filed_in_the_future_is_moved(tmp_path):
    wrong = Recording(tmp_path, at=NOON + HOUR_S)
    wrong.talk(320, clock_error_s=-HOUR_S)
    wrong.stop()
    hub = Recording(tmp_path, at=NOON + 400)
    hub.talk(100)
    assert hub.in_use_s() == {NOON: 400}


def test_summaries_that_come_before_the_hubs_clock_is_set_are_kept(tmp_path):
    hub = Recording(tmp_path, at=NOON - HOUR_S)
    hub.send(summary(0, 15, 5))
    hub.clock.wall_offset = NOON + 1000
    hub.talk(0)
    assert hub.in_use_s() == {NOON: 300}


@pytest.mark.parametrize("slow_s", [3 * DAY_S, 3 * DAY_S + 400])
def test_a_sensor_that_boots_with_an_old_clock_is_counted_once(tmp_path, slow_s):
    hub = Recording(tmp_path)
    hub.talk(300, clock_error_s=-slow_s)
    hub.talk(20)  # its clock is set, and it ends the period that it had begun
    hub.send(summary(0, 5, 5, shift_s=-slow_s))
    assert list(hub.in_use_s()) == [NOON] and 300 <= hub.in_use_s()[NOON] <= 320


@pytest.mark.parametrize("outage", ["broker", "hub", "lost states"])
def test_a_summary_that_straddles_two_quarters_counts_nothing_twice(tmp_path, outage):
    """The room is used for four minutes, and the summary of them ends at 12:25."""
    hub, slow_s = Recording(tmp_path, at=NOON + 580), 600
    hub.talk(260, clock_error_s=-slow_s)
    if outage == "hub":
        hub.stop()
        hub = Recording(tmp_path, at=hub.clock)
    hub.site.set_connection(outage != "broker", "")
    hub.clock.sleep(1000)
    hub.talk(20, people=0, clock_error_s=-slow_s)
    hub.send(summary(0, 15, 4))
    assert sum(hub.in_use_s().values()) == hub.in_use_s()[NOON] == 240
    # Of its 11 vacant minutes, at most 5 fit in the first quarter.
    assert hub.stored(NOON + 900)[0] == 360
    hub.clock.sleep(900)
    hub.send(summary(30, 45, 15))
    assert sum(hub.in_use_s().values()) > 240 + 850


def test_a_wrong_clock_is_remembered_for_the_summaries_that_waited_for_the_hub(tmp_path):
    first = Recording(tmp_path)
    first.talk(300, clock_error_s=-3 * DAY_S)
    first.stop()
    hub = Recording(tmp_path, at=NOON + HOUR_S)
    hub.send(summary(0, 15, 10, shift_s=-3 * DAY_S))
    assert hub.in_use_s() == {NOON: 600}
