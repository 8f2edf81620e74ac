import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.messages.state import Occupancy
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.protocol.count import Count
from tests.rig.parts import sure_of

INTERVALS = pytest.mark.parametrize("interval_s", [5, 10, 20, 30])


class Room:
    def __init__(self, confusion, interval_s=20, **settings):
        self.tracker = Tracker(OccupancySettings(**settings), Sampling(5, interval_s), confusion)
        self.now, self._interval_s = 0, interval_s

    def hear(self, talkers, seconds=None, **inputs):
        """`talkers` is one count, or a pattern to repeat."""
        states = []
        for count in np.resize(talkers, round((seconds or self._interval_s) / self._interval_s)):
            self.now += self._interval_s
            states.append(self.tracker.update(sure_of(count), self.now, **inputs))
        return states


@INTERVALS
def test_unknown_until_the_hold_has_passed_then_vacant(counter, interval_s):
    room = Room(counter.confusion, interval_s)
    assert {state.occupied for state in room.hear(0, 14.5 * 60)} == {None}
    assert room.hear(0)[0] == Occupancy(None, None, None, None, 14, None, None)
    assert room.hear(0, 90)[-1] == Occupancy(0, 0, 0, False, 16, False, None)


@pytest.mark.parametrize("interval_s", [5, 20, 60, 300])
def test_one_stray_window_does_not_occupy_an_empty_room(counter, interval_s):
    room = Room(counter.confusion, interval_s)
    room.hear(0, 1200)
    states = room.hear(3) + room.hear(0, 600) + room.hear(1) + room.hear(0, 600)
    assert {state.occupied for state in states} == {False}


@INTERVALS
def test_steady_talk_occupies_within_a_minute_and_a_pause_does_not_vacate(counter, interval_s):
    room = Room(counter.confusion, interval_s)
    room.hear(0, 1200)
    assert room.hear(1, 60)[-1].occupied is True
    assert all(state.occupied and state.participants for state in room.hear(0, 14.5 * 60))
    assert room.hear(0, 90)[-1].occupied is False


def test_the_hold_is_configurable(counter):
    room = Room(counter.confusion, hold_minutes=2)
    room.hear(2, 60)
    assert [state.occupied for state in room.hear(0, 160)] == [True] * 6 + [False] * 2


def test_time_without_hearing_is_not_silence(counter):
    room = Room(counter.confusion)
    room.hear(2, 120)
    room.hear(0, 600)
    room.now += 600
    state = room.hear(0)[0]
    assert (state.occupied, state.silent_minutes) == (True, 10)


@pytest.mark.parametrize("talkers", [0, 2])
def test_a_long_deafness_makes_the_room_unknown(counter, talkers):
    room = Room(counter.confusion)
    room.hear(talkers, 1200)
    room.now += 3600
    assert room.hear(0)[0].occupied is None
    assert room.hear(2, 60)[-1].occupied is True


def test_people_taking_turns_outnumber_the_talkers_in_any_window(counter):
    discussion = Room(counter.confusion).hear([1, 2, 1, 3, 2, 1, 0, 2], 1200)[-1]
    monologue = Room(counter.confusion).hear([1, 1, 1, 0], 1200)[-1]
    assert monologue.participants == 1
    assert (monologue.participants_low, monologue.participants_high) == (1, 1)
    assert 3 <= discussion.participants <= 5
    assert (discussion.participants_low <= 4, discussion.participants_high) == (True, None)


def test_a_group_does_not_shrink_during_a_monologue(counter):
    room = Room(counter.confusion)
    room.hear([1, 2, 1, 3, 2, 1, 0, 2], 600)
    assert min(state.participants for state in room.hear(1, 900)) >= 3


def test_a_lone_talker_reads_one_from_the_start(counter):
    assert {state.participants for state in Room(counter.confusion).hear(1, 1200)} == {1}


def test_three_people_talking_at_once_never_read_over_five(counter):
    """Not even when the counter, besides its usual errors, now and then takes them for a crowd."""
    rng, errors = np.random.default_rng(0), counter.confusion.all_at_once[3]
    counts = rng.choice(11, 200, p=errors / errors.sum())
    counts[10::20] = rng.integers(6, 11, 10)
    tracker = Tracker(OccupancySettings(), Sampling(), counter.confusion)
    for window, talkers in enumerate(counts):
        state = tracker.update(Count(counter.confusion.all_at_once[talkers], -30), 20 * window)
        assert (state.participants or 0) <= 5


@pytest.mark.parametrize("talkers", range(1, 11))
def test_people_all_talking_at_once_are_taken_at_their_number(counter, talkers):
    state = Room(counter.confusion).hear(talkers, 600)[-1]
    assert state.participants == talkers
    assert talkers < 10 or state.participants_high is None


def test_the_estimate_follows_elapsed_time_not_the_number_of_windows(counter):
    def minutes_to_notice(interval_s):
        room = Room(counter.confusion, interval_s)
        room.hear(4, 600)
        return [s.participants for s in room.hear(1, 7200)].index(1) * interval_s / 60

    assert minutes_to_notice(5) == pytest.approx(minutes_to_notice(20), rel=0.1)


def test_an_hour_of_silent_motion_stays_occupied_and_then_the_hold_runs(counter):
    room = Room(counter.confusion)
    room.hear(0, 1200)
    states = room.hear(0, 3600, motion=True)
    assert {(state.occupied, state.participants, state.participants_low) for state in states} == {
        (True, 1, 1)
    }
    assert states[-1].silent_minutes == 79
    assert [state.occupied for state in room.hear(0, 920)] == [True] * 45 + [False]


def test_talk_does_not_raise_participants_while_a_loudspeaker_is_in_use(counter):
    room = Room(counter.confusion)
    before = room.hear([1, 1, 1, 0], 600)[-1]
    during = room.hear([3, 2, 4], 3600, loudspeaker=True)
    assert {(state.occupied, state.participants) for state in during} == {
        (True, before.participants)
    }
    assert {(state.basis, state.participants_high) for state in during} == {("presence", None)}
    assert Room(counter.confusion).hear(4, 600, loudspeaker=True)[-1].participants == 1


def test_a_posterior_rounded_for_the_pipe_keeps_no_tails_and_tracks_the_same(counter):
    exact, rounded = Room(counter.confusion).tracker, Room(counter.confusion).tracker
    assert set(Count.unpack(sure_of(2).pack()).posterior) == {0, 1}
    for window, talkers in enumerate([0] * 50 + [1, 2, 1, 3] * 8 + [0] * 50):
        count = sure_of(talkers)
        crossed = Count.unpack(count.pack())
        assert rounded.update(crossed, 20 * window) == exact.update(count, 20 * window)


def test_talk_below_min_level_is_ignored(counter):
    tracker = Room(counter.confusion, min_level_db=-50).tracker
    assert [tracker.possibly_inside(sure_of(2, db)).talkers for db in (-51, -49)] == [0, 2]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(0, 2**32 - 1))
def test_any_counts_give_a_consistent_state(counter, seed):
    rng, room = np.random.default_rng(seed), Room(counter.confusion, hold_minutes=1)
    for _ in range(100):
        room.now += rng.choice([0, 20, 20, 20, 1e4])
        posterior = rng.dirichlet([0.05] * 11) if rng.random() < 0.5 else np.eye(11)[0]
        state = room.tracker.update(count := Count(posterior, -30), room.now)
        numbers = [state.participants_low, state.participants, state.participants_high]
        if state.occupied:
            assert 1 <= numbers[0] <= numbers[1] <= (numbers[2] or 10)
        else:
            assert numbers == [None if state.occupied is None else 0] * 3
        assert (state.basis is not None) == bool(state.occupied)
        assert state.occupied or state.in_use is state.occupied
        assert not (count.talkers and state.silent_minutes)
