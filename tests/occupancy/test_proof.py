from dataclasses import replace
from random import Random

import numpy as np
import pytest

from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.protocol.count import Background
from tests.rig.parts import room, sure_of

SAMPLES = 80_000
EMPTY = 8  # windows: longer than the hold


def noise(rng, db, tilt=0):
    spectrum = np.fft.rfft(rng.normal(size=SAMPLES)) / np.arange(1, SAMPLES // 2 + 2) ** (tilt / 2)
    return np.fft.irfft(spectrum) * 10 ** (db / 20) / np.fft.irfft(spectrum).std()


def knock(rng):
    return np.roll(noise(rng, -30) * np.exp(-np.arange(SAMPLES) / 2000), 20_000)


def talk(rng):
    seed = rng.integers(1000)
    return room(1, seed=seed) - room(0, seed=seed)


def hiss(rng):
    return noise(rng, -70)


def tone(rng):
    return room(0, seed=rng.integers(1000))


def pink(rng):
    return noise(rng, -50, 1)


def quieter(sound):
    return lambda rng: sound(rng) * 10 ** (-15 / 20)


def over(sound, background):
    return lambda rng: sound(rng) + background(rng)


def dying(rng):
    return over(talk, tone)(rng) * (np.arange(SAMPLES) < 40_000) + hiss(rng)


@pytest.fixture
def occupied(counter):
    def after(*script):
        """Each step is a sound and its number of windows. Returns the last step's states."""
        listener, rng, now = Listener(counter), np.random.default_rng(0), 0
        tracker = Tracker(OccupancySettings(hold_minutes=2), Sampling(), counter.confusion)
        for sound, windows in script:
            states = []
            for _ in range(windows):
                count = listener.count(InMemorySource(sound(rng), 16_000), 5, Random(0))
                states.append(tracker.update(count, now := now + 20).occupied)
        return states

    return after


@pytest.mark.parametrize("dead", [hiss, pink])
def test_hiss_from_the_start_is_never_vacant(occupied, dead):
    assert set(occupied((dead, 3 * EMPTY))) == {None}


@pytest.mark.parametrize("sound", [knock, talk])
@pytest.mark.parametrize("background", [hiss, pink])
def test_a_quiet_room_becomes_vacant_once_real_sound_is_heard(occupied, sound, background):
    script = (background, 2), (over(sound, background), 1 if sound is knock else 4)
    assert occupied(*script, (background, EMPTY))[-1] is False


def test_sure_talk_counts_even_where_the_signal_looks_like_bare_hiss(counter):
    tracker = Tracker(OccupancySettings(), Sampling(), counter.confusion)
    buried = replace(sure_of(1), background=Background(steady=True, room_tone=False))
    assert tracker.update(buried, 0).occupied is True


@pytest.mark.parametrize("background", [tone, pink])
def test_a_microphone_that_dies_in_a_meeting_never_reads_vacant(occupied, background):
    states = occupied((over(talk, background), 5), (dying, 1), (hiss, 2 * EMPTY))
    assert (states[0], states[-1]) == (True, None)
    assert False not in states


def test_a_vacant_room_is_unknown_as_soon_as_its_tone_gives_way_to_hiss(occupied):
    assert occupied((tone, EMPTY))[-1] is False
    assert set(occupied((tone, EMPTY), (hiss, EMPTY))) == {None}


@pytest.mark.parametrize("background", [tone, pink])
def test_the_same_tone_15_db_quieter_still_becomes_vacant(occupied, background):
    script = (over(talk, background), 4), (background, 2), (quieter(background), EMPTY)
    assert occupied(*script)[-1] is False


def downpour(rng):
    """As flat as a circuit's hiss, and loud enough to drown the room's tone."""
    return noise(rng, rng.uniform(-39, -31))


def test_heavy_rain_from_the_start_does_not_keep_an_empty_room_unknown(occupied):
    assert set(occupied((downpour, 2 * EMPTY), (downpour, 2 * EMPTY))) == {False}


def test_a_microphone_that_dies_in_heavy_rain_is_unknown_at_once(occupied):
    assert set(occupied((downpour, 3 * EMPTY), (hiss, 3 * EMPTY))) == {None}


def test_loud_static_after_heavy_rain_is_unknown_within_five_minutes(occupied):
    def static(rng):
        return noise(rng, -20)

    assert set(occupied((downpour, 3 * EMPTY), (static, 15), (static, 3 * EMPTY))) == {None}


def hiss_at(treble_db):
    return replace(sure_of(0), background=Background(treble_db, steady=True, room_tone=False))


LIGHT_RAIN, DEAD = [hiss_at(-60), hiss_at(-64)] * 10, hiss_at(-70)


def tracked(counter, interval_s, counts):
    tracker = Tracker(OccupancySettings(2), Sampling(5, interval_s), counter.confusion)
    return [tracker.update(count, interval_s * i).occupied for i, count in enumerate(counts)]


@pytest.mark.parametrize("interval_s", [20, 60, 300])
def test_a_microphone_that_dies_in_light_rain_is_unknown_after_six_minutes(counter, interval_s):
    states = tracked(counter, interval_s, LIGHT_RAIN + [DEAD] * 40)
    assert states[len(LIGHT_RAIN) - 1] is False
    assert set(states[len(LIGHT_RAIN) + 360 // interval_s + 1 :]) == {None}


def test_rain_that_has_stopped_is_no_proof_for_a_microphone_that_dies_later(counter):
    states = tracked(counter, 20, LIGHT_RAIN + [sure_of(0)] * 30 + [DEAD] * 20)
    assert states[-21] is False
    assert set(states[-20:]) == {None}


def test_a_dead_microphones_faint_pink_hiss_is_not_the_loud_pink_rain_before_it(occupied):
    def rain(rng):
        return noise(rng, -38, 1)

    script = (over(talk, rain), 3), (rain, EMPTY)
    assert occupied(*script)[-1] is False
    assert set(occupied(*script, (lambda rng: noise(rng, -65, 1), 2 * EMPTY))) == {None}
