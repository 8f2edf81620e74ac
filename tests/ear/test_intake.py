import itertools
from random import Random

import numpy as np
import pytest

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.errors import UsageError
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import EndOfInput, NoSignal, Overflow
from tests.rig.parts import room

TALK = room(2)
SEEDS = itertools.count()
RNG = np.random.default_rng(0)
TIME_S = np.arange(80_000) / 16_000


@pytest.fixture
def listener(counter):
    return Listener(counter)


@pytest.fixture
def hear(listener):
    return lambda samples, rate=16_000: listener.count(InMemorySource(samples, rate), 5, Random(0))


@pytest.mark.parametrize(
    "faulty",
    [
        TALK + 0.4,
        TALK * 1e-4,
        TALK * 1e-2 - 0.2,
        TALK * 32_768,
        np.column_stack([TALK, TALK]),
        np.column_stack([TALK, -TALK]),
        np.column_stack([0 * TALK, TALK]),
        np.column_stack([0 * TALK + 0.9, TALK]),
        np.column_stack([0 * TALK, -TALK, TALK, TALK, 0 * TALK, 0 * TALK]),
    ],
    ids=["dc", "faint", "faint dc", "unscaled", "stereo", "inverted", "dead", "stuck", "array"],
)
def test_a_faulty_microphone_counts_as_a_clean_one(hear, faulty):
    assert hear(faulty).posterior == pytest.approx(hear(TALK).posterior, abs=0.15)


def test_channels_do_not_change_the_level(hear):
    for channels in ([TALK, TALK], [TALK, -TALK], [0 * TALK, TALK]):
        assert hear(np.column_stack(channels)).level_db == pytest.approx(
            hear(TALK).level_db, abs=0.1
        )


def test_talkers_on_separate_channels_are_all_heard(hear):
    first = room(1)
    count = hear(np.column_stack([first, TALK - first]))
    assert (count.talkers, count.channels) == (2, (1, 2))


@pytest.mark.parametrize("rate", [8000, 11_025, 22_050, 32_000, 44_100, 48_000, 96_000])
@pytest.mark.parametrize("talkers", [0, 1, 2])
def test_every_rate_counts_the_same(hear, rate, talkers):
    assert hear(room(talkers, rate=rate), rate).talkers == talkers


def test_a_very_quiet_room_is_not_a_dead_microphone(hear):
    assert hear(room(0) * 1e-4).talkers == 0
    assert hear(np.round(RNG.normal(0, 3, 80_000)) / 2**15).talkers == 0


def hiss(db, tilt=0, samples=80_000):
    """A tilt of 1 is pink."""
    spectrum = np.fft.rfft(np.random.default_rng(next(SEEDS)).normal(size=samples))
    noise = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** (tilt / 2))
    return noise * 10 ** (db / 20) / noise.std()


def hum(hz, db, harmonics=1):
    orders = np.arange(1, harmonics + 1)[:, None]
    return 10 ** (db / 20) * (np.sin(2 * np.pi * hz * orders * TIME_S + orders**2) / orders).sum(0)


DEAD = {
    "last bit": -RNG.integers(2, size=80_000) / 2**15,
    "last bits of 24": RNG.integers(-1, 2, size=80_000) / 2**23 + 0.01,
    "last bit, filtered": np.convolve(RNG.integers(2, size=80_000), [0.9, 0.1, -0.03, 0.01], "same")
    / 2**15,
    "ticks": (np.arange(80_000) % 800 == 0) / 2**15,
    "loud random ticks": RNG.normal(0, 0.3, 80_000) * (RNG.random(80_000) < 0.002),
    "rails": RNG.choice([-1.0, 1.0], 80_000),
    "clipped noise": hiss(20).clip(-1, 1),
    "hum": hum(50, -30),
    "16-bit hum": np.round(hum(60, -50) * 2**15) / 2**15,
    "buzz": hum(50.2, -30, 60),
    "whine": hum(1017, -20),
}


@pytest.mark.parametrize("name", DEAD)
def test_every_kind_of_dead_input_is_no_signal(hear, name):
    for channels in ([DEAD[name]], [DEAD[name], DEAD[name][::-1]]):
        with pytest.raises(NoSignal):
            hear(np.column_stack(channels))
    assert hear(np.column_stack([DEAD[name], TALK])).channels == (2,)


@pytest.mark.parametrize(
    "noise",
    [
        hiss(-80),
        hiss(-30),
        hiss(-50, 1),
        hiss(-75) + hum(50, -40, 30),
        hiss(-70) + DEAD["ticks"] * 999,
    ],
    ids=["faint", "loud", "pink", "with buzz", "with ticks"],
)
def test_hiss_is_told_from_room_tone_and_from_sound(hear, noise):
    assert hear(noise).background.bare_hiss
    assert not hear(noise + room(0) * noise.std() * 10_000).background.bare_hiss
    assert not hear(noise + room(1) * noise.std() * 1000).background.bare_hiss


def test_a_buzz_is_measured_against_the_noise_under_it(hear):
    assert hear(hiss(-50)).background.hum_db <= 1
    assert hear(room(0)).background.hum_db <= 3
    assert hear(hiss(-50) + hum(100, -20, 30)).background.hum_db == pytest.approx(28, abs=2)


def capsules(sound):
    return [np.roll(sound, delay) + hiss(-70) for delay in (0, 1, 3, 2)]


@pytest.mark.parametrize("talkers", [0, 1, 2])
def test_only_the_channels_that_carry_the_room_are_counted(hear, talkers):
    sound, far_end = room(talkers), 10 * room(3, seed=5)
    notes = hum(220, -10, 8) * (TIME_S % 0.5 < 0.3) + hiss(-60)
    cards = [
        ([hiss(-10), sound], (2,)),
        ([*capsules(sound), notes], (1, 2, 3, 4)),
        ([far_end, far_end, *capsules(sound)], (3, 4, 5, 6)),
        ([4 * np.roll(sound, 1600), *capsules(sound)], (2, 3, 4, 5)),
        ([sound, 4 * np.roll(sound, 3000)], (1,)),
        ([0 * sound] * 11 + [sound], (12,)),
    ]
    for channels, in_use in cards:
        count = hear(np.column_stack(channels))
        assert (count.talkers, count.channels) == (talkers, in_use)


def test_a_gate_that_opens_late_on_one_channel_is_heard(hear):
    gated = room(1) * (TIME_S > 2)
    assert hear(np.column_stack([0 * gated, gated])).talkers == 1


def test_the_config_can_name_the_channels(counter):
    card = InMemorySource(np.column_stack([TALK, room(0), room(1, seed=3)]), 16_000)

    def talkers(*channels):
        return (
            Listener(counter, MicrophoneSettings(channels=channels))
            .count(card, 5, Random(0))
            .talkers
        )

    assert [talkers(1), talkers(2), talkers(2, 3)] == [2, 0, 1]
    with pytest.raises(UsageError, match="needs channel 4, but the input has only 3"):
        talkers(1, 4)


def test_the_network_runs_as_often_behind_a_closed_gate(counter, hear, monkeypatch):
    runs, run = [], type(counter).__call__
    monkeypatch.setattr(type(counter), "__call__", lambda *given: runs.append(1) or run(*given))
    with pytest.raises(NoSignal):
        hear(0 * TALK)
    assert len(runs) == 1


def test_a_count_crosses_the_pipe_whole(hear):
    count = hear(np.column_stack([hiss(-10), TALK]))
    crossed = Count.unpack(count.pack())
    assert (crossed.background, crossed.channels) == (count.background, (2,))


@pytest.mark.parametrize("value", [0, 0.3, -1])
@pytest.mark.parametrize("channels", [1, 2])
def test_a_constant_is_no_signal(hear, value, channels):
    with pytest.raises(NoSignal):
        hear(np.full((80_000, channels), value))


def test_a_click_on_a_dead_line_is_no_signal_but_gated_talk_is_heard(hear):
    with pytest.raises(NoSignal):
        hear(np.eye(1, 80_000, 9000)[0])
    assert hear(room(1) * (np.arange(80_000) < 30_000)).talkers == 1


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
@pytest.mark.parametrize("channels", [1, 2])
def test_samples_that_are_not_numbers_never_become_a_count(hear, value, channels):
    broken = np.column_stack([TALK] * channels)
    broken[40_001, -1] = value
    with pytest.raises(NoSignal):
        hear(broken)
    assert hear(TALK).talkers == 2


def test_two_seconds_are_the_least_that_is_counted(hear):
    assert hear(TALK[:32_000]).talkers > 0
    with pytest.raises(EndOfInput):
        hear(TALK[:31_999])


def test_a_listener_that_has_rested_hears_just_as_before(listener):
    before = listener.count(InMemorySource(TALK, 16_000), 5, Random(0))
    listener.rest()
    assert listener.count(InMemorySource(TALK, 16_000), 5, Random(0)).pack() == before.pack()


def test_every_buffer_is_wiped_when_a_window_fails(listener):
    class Failing(InMemorySource):
        def read(self, into):
            if super().read(into) and self._position > 40_000:
                raise Overflow
            return len(into)

    with pytest.raises(Overflow):
        listener.count(Failing(TALK, 16_000), 5, Random(0))
    assert not any(region.any() for region in listener._intake.vault._regions)
