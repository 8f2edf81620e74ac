from dataclasses import replace
from random import Random

import numpy as np
import pytest

from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import Shredder
from tests.rig.parts import room


def echoing(samples, delay_s, rate=16_000):
    return samples + np.roll(samples, round(delay_s * rate)) / 2


def shredded(shredder, samples):
    random = Random(0)
    for block in samples[: 28 * shredder.stride].reshape(7, -1):
        shredder.add(block, random)
    return shredder.take()


@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize("delay_s", [0.07, 0.13, 0.2, 0.25, 0.35])
def test_an_echo_is_found_and_then_forgotten(rate, delay_s):
    shredder, talk = Shredder(rate, Vault()), room(3, rate=rate)
    assert shredded(shredder, echoing(talk, delay_s, rate)).echo
    assert not shredded(shredder, talk).echo


@pytest.mark.parametrize("hz", [50, 60, 100, 120, 217, 1000])
def test_a_buzz_repeats_but_is_no_echo(hz):
    buzz = (np.arange(80_000) * hz / 16_000 % 1 - 0.5).astype(np.float32)
    for level in (0.03, 0.3):
        assert not shredded(Shredder(16_000, Vault()), room(1) + level * buzz).echo


@pytest.mark.parametrize("talkers", [2, 3])
def test_a_found_echo_brings_the_count_back_towards_the_truth(counter, talkers):
    shreds = shredded(Shredder(16_000, Vault()), echoing(room(talkers), 0.25))
    features = counter.extractor(Vault())(shreds)
    told, untold = counter(features), counter(replace(features, echo=False))
    assert features.echo
    assert talkers <= told.talkers < untold.talkers


@pytest.mark.parametrize("talkers", [0, 1])
def test_an_echo_wrongly_found_neither_fills_nor_empties_a_room(counter, talkers):
    features = counter.extractor(Vault())(shredded(Shredder(16_000, Vault()), room(talkers)))
    assert counter(replace(features, echo=True)).talkers == talkers
