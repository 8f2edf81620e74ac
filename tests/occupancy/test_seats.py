from dataclasses import replace
from functools import cache
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.config.arrays import ARRAYS
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.demo.synthetic import synthetic_turns
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.protocol.count import ArrayFault, Count, Direction

SQUARE = MicrophoneSettings(positions_mm=ARRAYS["respeaker-usb"].positions_mm)
PAIR = MicrophoneSettings(array="respeaker-2-hat")
SCREEN = replace(SQUARE, ignore_directions=((340, 20),))
HAT = MicrophoneSettings(array="respeaker-4-hat")
SIX = [40, 95, 130, 200, 250, 310]
MINUTE = 3


@cache
def heard(counter, positions_mm, turns, take, turned=False):
    samples = synthetic_turns(np.random.default_rng(take), turns, positions_mm)
    samples = np.roll(samples, 2 * turned, axis=1)
    listener = Listener(counter, MicrophoneSettings(positions_mm=positions_mm))
    return listener.count(InMemorySource(samples, 16_000), 5, Random(0))


class Room:
    def __init__(self, counter, microphone=SQUARE):
        self.tracker = Tracker(OccupancySettings(), Sampling(), counter.confusion, microphone)
        self._counter, self._positions_mm, self._windows = counter, microphone.geometry_mm, 0

    def hear(self, script, minutes, call=False, turned_share=0, **changes):
        """Each entry of the script, which repeats, is a window's turns."""
        states, chance = [], Random(0)
        for window in range(minutes * MINUTE):
            turns, take = script[window % len(script)], window // len(script) % 2
            turned = chance.random() < turned_share
            count = heard(self._counter, self._positions_mm, turns, take, turned)
            self._windows += 1
            count = replace(count, **changes)
            states.append(self.tracker.update(count, 20 * self._windows, loudspeaker=call))
        return states


def discussion(azimuths):
    """Each holds the floor for a window, and hands it on in the next."""
    people = list(enumerate(azimuths))
    pairs = zip(people, people[1:] + people[:1], strict=True)
    return [turns for one, other in pairs for turns in ((one,), (one, other))]


def span(state):
    return state.participants_low, state.participants, state.participants_high


NOBODY = [()]


@pytest.mark.parametrize("people", [2, 4, 6])
def test_people_who_take_turns_are_counted_by_their_seats(counter, people):
    low, estimate, high = span(Room(counter).hear(discussion(SIX[:people]), 12)[-1])
    assert estimate == people
    assert high - low <= 2


def test_seats_all_round_the_table_are_counted_though_some_voices_sound_alike(counter):
    assert Room(counter).hear(discussion(range(10, 360, 51)), 15)[-1].participants == 7


def test_a_lone_talker_who_leans_reads_one_from_the_start(counter):
    states = Room(counter).hear([((0, azimuth),) for azimuth in (40, 46, 35, 43)], 15)
    assert {state.participants for state in states} == {1}


@pytest.mark.parametrize("stops", [(0, 30, 60, 90, 120), (200, 214, 228, 240, 255, 270)])
def test_one_person_pacing_is_not_a_group(counter, stops):
    walk = [*stops, *stops[-2:0:-1]]
    script = [((0, azimuth),) for azimuth in walk] + [((0, stops[0]), (0, stops[1]))]
    estimates = [state.participants for state in Room(counter).hear(script, 20)]
    assert max(estimates) < 5
    assert estimates[-1] == 1


def test_places_that_one_walk_could_join_never_lift_the_floor(counter):
    states = Room(counter).hear(discussion([40, 80, 120]), 12)
    assert {state.participants_low for state in states[MINUTE:]} == {1}
    assert states[-1].participants == 3


def test_seats_outlast_a_monologue_then_fade_and_vacancy_clears_them(counter):
    room = Room(counter)
    room.hear(discussion(SIX), 12)
    states = room.hear(discussion(SIX[:2]), 25)
    assert (states[8 * MINUTE].participants, states[-1].participants) == (6, 2)
    room.hear(discussion(SIX), 12)
    assert room.hear(NOBODY, 14)[-1].participants == 6
    assert room.hear(NOBODY, 2)[-1].occupied is False
    assert room.hear([((0, 40),)], 1)[-1].participants == 1


def test_a_meeting_that_follows_another_within_the_hold_is_counted_afresh(counter):
    room = Room(counter)
    room.hear(discussion(SIX), 12)
    room.hear(NOBODY, 10)
    assert room.hear(discussion([65, 280]), 4)[-1].participants == 2


def test_two_microphones_give_a_wider_range(counter):
    (low, _, high), (pair_low, _, pair_high) = (
        span(Room(counter, microphone).hear(discussion(SIX[:4]), 12)[-1])
        for microphone in (SQUARE, PAIR)
    )
    assert pair_low <= 4 <= (pair_high or 10)
    assert (pair_high or 10) - pair_low > high - low


def test_a_faulty_array_gives_one_microphones_estimate(counter):
    faulty, plain = Room(counter), Room(counter)
    plain.tracker = Tracker(OccupancySettings(), Sampling(), counter.confusion)
    states = faulty.hear(discussion(SIX), 8, array_fault=ArrayFault.GEOMETRY)
    assert states == plain.hear(discussion(SIX), 8)
    assert faulty.tracker.array_fault == ArrayFault.GEOMETRY


def test_an_array_that_fails_in_two_ways_by_turns_is_faulty(counter):
    room = Room(counter)
    room.hear(discussion(SIX), 2)
    room.hear(discussion(SIX), 1, array_fault=ArrayFault.GEOMETRY)
    assert room.tracker.array_fault == ArrayFault.NONE
    state = room.hear(discussion(SIX), 2, array_fault=ArrayFault.DEAD)[-1]
    assert (room.tracker.array_fault, state.basis) == (ArrayFault.DEAD, "voices")


def test_an_ignored_loudspeaker_leaves_an_empty_room_vacant(counter):
    call = discussion([355, 5])
    states = Room(counter, SCREEN).hear(call, 30)
    assert not any(state.occupied for state in states)
    assert states[-1].occupied is False
    assert Room(counter).hear(call, 2)[-1].occupied is True


def test_an_ignored_loudspeaker_takes_no_seat_and_holds_the_room_for_two_hours(counter):
    room = Room(counter, SCREEN)
    assert room.hear(discussion([0, 95, 200]), 10)[-1].participants == 2
    states = room.hear([((0, 0),)], 140)
    assert {state.participants for state in states[: 130 * MINUTE]} == {2}
    assert states[-1].occupied is False


def test_a_long_film_changes_no_count(counter):
    room = Room(counter, SCREEN)
    before = room.hear(discussion([95, 200, 280]), 10)[-1]
    room.hear([((0, 0),)], 40)
    assert room.hear([((0, 95),)], 1)[-1].participants == before.participants == 3


def test_seats_are_kept_through_a_long_film(counter):
    room = Room(counter, SCREEN)
    room.hear(discussion(SIX[1:5]), 10)
    room.hear([((0, 0),)], 40)
    assert room.hear([((0, 95),)], 1)[-1].participants == 4


def a_call(azimuths):
    """Two callers speak from 0 degrees, and hand over to each other and to the room."""
    return discussion([0, *azimuths, 0])


@pytest.mark.parametrize("microphone", [SCREEN, SQUARE], ids=["ignored", "no arc"])
@pytest.mark.parametrize("people", [2, 4])
def test_the_people_in_the_room_are_counted_during_a_call(counter, microphone, people):
    state = Room(counter, microphone).hear(a_call(SIX[1 : 1 + people]), 15, call=True)[-1]
    assert (state.participants, state.basis) == (people, "seats")


@pytest.mark.parametrize("microphone", [SCREEN, SQUARE], ids=["ignored", "no arc"])
def test_a_calls_silent_audience_has_an_open_range(counter, microphone):
    room = Room(counter, microphone)
    room.tracker.update(heard(counter, SQUARE.geometry_mm, (), 0), 0, motion=True)
    state = room.hear(a_call([]), 10, call=True)[-1]
    assert (span(state), state.basis) == ((1, 1, None), "presence")


def test_a_faulty_array_counts_nobody_during_a_call(counter):
    state = Room(counter).hear(a_call(SIX), 8, call=True, array_fault=ArrayFault.DEAD)[-1]
    assert (span(state), state.basis) == ((1, 1, None), "presence")


@pytest.mark.parametrize(
    "seats", [[40], [40, 130], [40, 220], [40, 95, 200], SIX[:4], [0, 90, 180, 270]], ids=str
)
def test_a_hat_that_opens_half_turned_counts_no_seat_twice(counter, seats):
    states = Room(counter, HAT).hear(discussion(seats), 15, turned_share=1 / 3)
    for low, estimate, high in map(span, states[5 * MINUTE :]):
        assert low <= len(seats) <= (high or 10)
        assert estimate <= len(seats) + 1


def test_a_half_turned_hat_still_ignores_its_loudspeaker(counter):
    room = Room(counter, replace(HAT, ignore_directions=SCREEN.ignore_directions))
    assert not any(state.occupied for state in room.hear(a_call([]), 20, turned_share=1 / 3))


def test_the_odd_window_whose_channels_are_out_of_order_makes_no_seat(counter):
    room = Room(counter)
    for _ in range(5):
        room.hear(discussion([40, 130]), 2)
        state = room.hear(discussion([250, 340]), 1, array_fault=ArrayFault.DEAD)[-1]
    assert (state.participants, state.basis) == (2, "seats")


def test_talk_behind_an_ignored_door_does_not_hold_the_room(counter):
    room = Room(counter, SCREEN)
    room.hear(discussion([95, 200]), 5)
    states = room.hear([((0, 0),)], 16, somebody=0.3, level_db=-70)
    assert (states[4 * MINUTE].in_use, states[-1].occupied) == (False, False)


@pytest.mark.parametrize("call", [False, True])
def test_ignored_talk_that_comes_and_goes_holds_the_room_only_in_a_call(counter, call):
    room = Room(counter, SCREEN)
    room.hear(discussion([95, 200]), 5)
    passers_by = NOBODY * (6 * MINUTE) + [((0, 0),)] * MINUTE
    assert room.hear(passers_by, 21, call=call)[-1].occupied is call


@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@given(st.integers(0, 2**32 - 1), st.sampled_from([SCREEN, PAIR, HAT]))
def test_any_directions_give_a_consistent_state(counter, seed, microphone):
    rng, now = np.random.default_rng(seed), 0
    tracker = Tracker(OccupancySettings(), Sampling(), counter.confusion, microphone)
    for _ in range(40):
        most = rng.choice([5, 30, 256])
        rows = rng.integers([0, -90, 0, 0, 0], [360, 91, most, most, most], (rng.integers(7), 5))
        directions = tuple(Direction(*row) for row in rows.tolist())
        now += rng.choice([0, 5, 20, 20, 800])
        count = Count(rng.dirichlet([0.1] * 11), -30, directions=directions)
        if (state := tracker.update(count, now, loudspeaker=rng.random() < 0.2)).occupied:
            assert (
                1 <= state.participants_low <= state.participants <= (state.participants_high or 10)
            )
