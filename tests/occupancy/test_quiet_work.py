from dataclasses import replace

import numpy as np
import pytest

from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.messages.state import Basis
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.protocol.count import Background, Count, rounded_probability
from tests.rig.parts import sure_of


def window(talkers, log_odds, level_db):
    return replace(sure_of(talkers, level_db), somebody=rounded_probability(log_odds))


TONE, FAINT, WORK = window(0, -4, -60), window(0, -2, -55), window(0, 4, -42)
TALK, GROUP, NEXT_DOOR = window(1, 5, -30), window(4, 5, -30), window(1, -2, -48)


class Room:
    """It starts known to be vacant."""

    def __init__(self, confusion, interval_s=20, **settings):
        sampling = Sampling(min(interval_s, 5), interval_s)
        self.tracker = Tracker(OccupancySettings(**settings), sampling, confusion)
        self._now, self._interval_s = 0, interval_s
        assert self.hear([TONE], 20)[-1].occupied is False

    def hear(self, pattern, minutes):
        states = []
        for number in range(round(60 * minutes / self._interval_s)):
            self._now += self._interval_s
            states.append(self.tracker.update(pattern[number % len(pattern)], self._now))
        return states

    def close_microphone(self, minutes):
        self._now += 60 * minutes


@pytest.fixture
def room(counter):
    return Room(counter.confusion)


def minutes_in_use(states):
    return sum(state.in_use for state in states) / 3


@pytest.mark.parametrize("interval_s", [5, 20, 60])
def test_quiet_work_is_one_participant_who_cannot_be_counted(counter, interval_s):
    states = Room(counter.confusion, interval_s).hear([WORK, TONE, TONE], 60)
    settled = states[len(states) // 10 :]
    assert {
        (s.occupied, s.in_use, s.basis, s.participants, s.participants_low, s.participants_high)
        for s in settled
    } == {(True, True, Basis.PRESENCE, 1, 1, None)}
    assert states[-1].silent_minutes == 79


def test_it_takes_more_to_start_an_occupancy_than_to_keep_one(room):
    now_and_then = [WORK, *[TONE] * 41]
    assert not any(state.occupied for state in room.hear(now_and_then, 56))
    assert room.hear([WORK], 1)[-1].occupied
    assert all(state.occupied for state in room.hear(now_and_then, 56))
    assert room.hear([TONE], 2)[-1].occupied is False


@pytest.mark.parametrize("wavers_db", [0, 4, 10])
def test_a_sound_that_never_stops_does_not_hold_a_room_however_sure_the_model_is(room, wavers_db):
    rng = np.random.default_rng(0)
    clock = [window(0, rng.uniform(2, 6), -40 + wavers_db * rng.uniform(-1, 1)) for _ in range(99)]
    room.hear([TALK], 5)
    assert {state.occupied for state in room.hear(clock, 120)[3 * 26 :]} == {False}


@pytest.mark.parametrize(("interval_s", "minutes"), [(5, 26), (20, 26), (60, 26), (300, 65)])
def test_a_machine_that_starts_in_a_silent_room_soon_lets_it_go(counter, interval_s, minutes):
    room = Room(counter.confusion, interval_s)
    room.hear([WORK], minutes)
    assert {state.occupied for state in room.hear([WORK], 30)} == {False}


@pytest.mark.parametrize("lasts", [1, 6])
def test_noises_that_keep_changing_start_nothing_though_the_model_mistakes_some(room, lasts):
    rng = np.random.default_rng(0)
    noises = [window(0, odds, rng.uniform(-45, -25)) for odds in [*[-3] * 7, 3] * 10]
    day = [each for noise in noises for each in [TONE, *[noise] * lasts]]
    assert not any(state.occupied for state in room.hear(day, 180))


def test_unbroken_noises_of_one_level_start_nothing_though_the_model_mistakes_some(room):
    def noise(log_odds, level_db, background_db):
        return [replace(window(0, log_odds, level_db), background=Background(background_db))] * 6

    day = [*noise(-3, -34, -75), *noise(-4, -25, -45) * 3, *noise(3, -22, -72)]
    assert not any(state.occupied for state in room.hear(day[:24] * 2, 16) + room.hear(day, 120))


def test_a_sound_that_would_do_in_a_quiet_building_is_doubted_in_a_noisy_one(counter):
    likely, siren = window(0, 2, -40), window(0, -4, -35)
    quiet, noisy = Room(counter.confusion), Room(counter.confusion)
    noisy.hear([siren, TONE, TONE], 10)
    assert quiet.hear([TONE, TONE, likely], 30)[-1].occupied
    assert not any(state.occupied for state in noisy.hear([siren, TONE, likely], 30))


def test_yesterdays_work_does_not_help_one_sound_to_start_an_occupancy(room):
    assert room.hear([TONE, WORK], 30)[-1].occupied
    room.close_microphone(12 * 60)
    assert not any(state.occupied for state in room.hear([TONE, WORK, TONE], 1))


@pytest.mark.parametrize("interval_s", [2, 5, 20])
@pytest.mark.parametrize("somebody", [None, 0.95])
def test_one_sure_window_of_talk_renews_the_hold_at_any_interval(counter, interval_s, somebody):
    room = Room(counter.confusion, interval_s, quiet_work=False)
    room.hear([TALK], 2)
    every_ten_minutes = [*[TONE] * (600 // interval_s), replace(TALK, somebody=somebody)]
    assert all(state.occupied for state in room.hear(every_ten_minutes, 30))


def test_somebody_who_seldom_stops_typing_is_no_machine(room):
    assert all(state.occupied for state in room.hear([*[WORK] * 9, TONE], 120)[3:])


def test_work_is_heard_over_a_machine_and_over_the_talk_next_door(counter):
    for background in (window(0, -2, -52), replace(NEXT_DOOR, level_db=-52)):
        room, working = Room(counter.confusion), replace(background, somebody=0.98, level_db=-40)
        assert not any(state.occupied for state in room.hear([background], 20))
        assert all(state.occupied for state in room.hear([working, *[background] * 3], 60)[9:])


def test_it_can_be_turned_off_and_talk_still_counts(counter):
    room = Room(counter.confusion, quiet_work=False)
    assert not any(state.occupied for state in room.hear([WORK, TONE, NEXT_DOOR], 60))
    assert room.hear([TALK], 1)[-1].occupied


def test_sounds_below_min_level_are_ignored_like_talk(counter):
    room = Room(counter.confusion, min_level_db=-40)
    assert not any(state.occupied for state in room.hear([WORK, TONE], 60))


def test_with_a_model_that_only_counts_talkers_talk_alone_counts(room):
    work, tone, talk = (replace(each, somebody=None) for each in (WORK, TONE, NEXT_DOOR))
    assert not any(state.occupied for state in room.hear([work, tone], 60))
    assert room.hear([talk], 1)[-1].occupied


def test_talk_next_door_has_no_talkers_and_its_odd_clear_phrase_starts_nothing(room):
    clear = window(1, 4, -48)
    assert [room.tracker.possibly_inside(each).talkers for each in (NEXT_DOOR, clear)] == [0, 1]
    states = room.hear([*[NEXT_DOOR] * 6, clear, clear], 60)
    assert {state.occupied for state in states} == {False}
    assert room.hear([TALK], 4 / 3)[-1].occupied


def test_a_room_turns_vacant_while_the_meeting_next_door_goes_on(room):
    room.hear([TALK], 10)
    states = room.hear([*[NEXT_DOOR] * 8, window(1, 4, -48)], 60)
    assert {state.occupied for state in states[3 * 16 :]} == {False}


def test_talk_next_door_is_not_use_of_a_room_whose_hold_is_running_out(room):
    room.hear([GROUP], 30)
    after = room.hear([NEXT_DOOR, window(1, 0, -48), NEXT_DOOR, window(1, 2, -48)], 30)
    assert minutes_in_use(after) <= 3
    assert {state.basis for state in after if state.occupied} == {Basis.VOICES}


def test_a_meetings_hold_adds_at_most_three_minutes_of_use_though_people_leave_noisily(room):
    room.hear([GROUP, TONE, GROUP], 30)
    after = room.hear([WORK], 1) + room.hear([TONE], 30)
    assert 1 <= minutes_in_use(after) <= 3
    assert {(s.participants, s.basis) for s in after if s.occupied} == {(4, Basis.VOICES)}


@pytest.mark.parametrize("interval_s", [5, 20])
def test_use_ends_140_seconds_after_work_falls_silent_and_the_hold_goes_on(counter, interval_s):
    room = Room(counter.confusion, interval_s)
    room.hear([TONE, TONE, WORK], 10)
    assert all(state.in_use for state in room.hear([TONE], 2))
    room.hear([TONE], 1 / 3)
    after = room.hear([FAINT, TONE], 12)
    assert {(state.in_use, state.occupied) for state in after} == {(False, True)}


def test_faint_sounds_carry_use_through_ten_minutes_after_a_clear_one_and_no_longer(room):
    room.hear([TONE, TONE, WORK], 10)
    assert minutes_in_use(room.hear([*[TONE] * 4, FAINT], 15)) == pytest.approx(10, abs=0.4)


def test_at_a_long_interval_a_few_silent_windows_do_not_end_use(counter):
    room = Room(counter.confusion, interval_s=60)
    assert all(state.in_use for state in room.hear([WORK, *[TONE] * 4], 60)[10:])


def test_one_who_stays_on_to_work_after_a_meeting_is_not_taken_for_its_group(room):
    room.hear([GROUP], 30)
    working = room.hear([WORK, TONE, TONE], 30)
    assert {(s.participants, s.basis) for s in working[3 * 6 :]} == {(1, Basis.PRESENCE)}
    assert minutes_in_use(working) > 28
    assert room.hear([GROUP], 2)[-1].basis == Basis.VOICES


def test_the_sign_of_somebody_leaves_the_ear_as_one_of_25_values():
    sent = [replace(TONE, somebody=chance).pack() for chance in np.linspace(0, 1, 2000)]
    received = [Count.unpack(packed).somebody for packed in sent]
    assert len(set(sent)) == 25
    assert received == pytest.approx(np.linspace(0, 1, 2000), abs=0.07)
    assert Count.unpack(sure_of(1).pack()).somebody is None


def test_doubtful_talk_is_in_the_room_if_it_is_loud_and_next_door_if_it_is_faint(room):
    def doubtful(level_db):
        return replace(window(1, 1, level_db), background=Background(treble_db=-70))

    assert not any(state.occupied for state in room.hear([doubtful(-50)], 30))
    assert room.hear([doubtful(-35)], 2)[-1].occupied


def test_talk_that_shows_no_talkers_does_not_end_the_silent_minutes(room):
    muffled, clear = window(1, 0, -48), window(1, 2, -48)
    assert room.hear([muffled, NEXT_DOOR, clear], 30)[-1].silent_minutes == 49
    assert room.hear([TALK], 1)[-1].silent_minutes == 0


def test_doubtful_talk_amid_talk_next_door_has_no_talkers_but_a_meeting_has(room):
    def talkers(windows):
        return [room.hear([each], 1 / 3) and room.tracker.talkers(each) for each in windows]

    muffled, clear = window(1, 0, -48), window(1, 2, -48)
    assert talkers([muffled, NEXT_DOOR, NEXT_DOOR, clear, muffled]) == [0] * 5
    assert talkers([GROUP] * 3)[1:] == [4, 4]
    assert talkers([TONE] * 9 + [TALK])[-1] == 1


def test_a_lone_window_of_doubtful_talk_has_no_talkers_but_sure_or_lasting_talk_has(room):
    def talkers(windows):
        return [room.hear([each], 1 / 3) and room.tracker.talkers(each) for each in windows]

    doubtful = window(1, 2.5, -48)
    assert talkers([doubtful, TONE, TONE, TALK, *[TONE] * 3]) == [0, 0, 0, 1, 0, 0, 0]
    assert talkers([doubtful] * 3) == [0, 1, 1]
