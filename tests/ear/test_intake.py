from random import Random

import numpy as np
import pytest

from edge_daemon.demo.held import HeldAudio
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.source import EndOfInput, NoSignal, Overflow
from tests.rig.parts import room

TALK = room(2)


@pytest.fixture
def listener(counter):
    return Listener(counter)


@pytest.fixture
def hear(listener):
    return lambda samples, rate=16_000: listener.count(HeldAudio(samples, rate), 5, Random(0))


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
    assert hear(faulty).posterior == pytest.approx(hear(TALK).posterior, abs=0.05)


def test_channels_do_not_change_the_level(hear):
    for channels in ([TALK, TALK], [TALK, -TALK], [0 * TALK, TALK]):
        assert hear(np.column_stack(channels)).level_db == pytest.approx(
            hear(TALK).level_db, abs=0.1
        )


def test_talkers_on_separate_channels_are_all_heard(hear):
    first = room(1)
    assert hear(np.column_stack([first, TALK - first])).talkers == hear(TALK).talkers


@pytest.mark.parametrize("rate", [8000, 11_025, 22_050, 32_000, 44_100, 48_000, 96_000])
@pytest.mark.parametrize("talkers", [0, 1, 2])
def test_every_rate_counts_the_same(hear, rate, talkers):
    assert hear(room(talkers, rate=rate), rate).talkers == talkers


def test_a_very_quiet_room_is_not_a_dead_microphone(hear):
    last_bit = np.round(np.random.default_rng(0).normal(0, 0.3, 80_000))
    assert hear(last_bit / 2**15).talkers == hear(last_bit / 2**23).talkers == 0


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


def test_every_buffer_is_wiped_when_a_window_fails(listener):
    class Failing(HeldAudio):
        def read(self, into):
            if super().read(into) and self._position > 40_000:
                raise Overflow
            return len(into)

    with pytest.raises(Overflow):
        listener.count(Failing(TALK, 16_000), 5, Random(0))
    assert not any(region.any() for region in listener._intake.vault._regions)
