from random import Random

import numpy as np
import pytest

from edge_daemon.ear.bands import EDGES_HZ
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import FRAME, Shredder, Steps, stride_samples
from tests.rig.parts import room


def bands(samples, rate=16_000, shredder=None):
    shredder = shredder or Shredder(rate, Vault())
    block = 4 * stride_samples(rate)
    for start in range(0, len(samples), block):
        shredder.add(samples[start : start + block], Random(0))
    return shredder.take().bands.copy()


def talk(frames=31, seed=0):
    return room(1, seed=seed)[: frames * stride_samples(16_000)]


@pytest.mark.parametrize("frames", [12, 31])
def test_they_agree_with_plain_sums_over_every_frame(frames):
    samples = talk(frames)
    power = np.abs(np.fft.rfft(samples.reshape(frames, -1)[:, :FRAME].astype(float))) ** 2
    edges = np.round(np.array(EDGES_HZ) * FRAME / 16_000).astype(int)
    in_band = np.stack([part.sum(axis=1) for part in np.split(power, edges, axis=1)[1:-1]], 1)
    logs = np.log(in_band)
    plain = np.stack([np.log(in_band.mean(0)), logs.mean(0), logs.max(0), logs.min(0)])
    unfaded = Shredder(16_000, Vault(), Steps(flatten=False))
    assert bands(samples, shredder=unfaded) == pytest.approx(plain - plain.mean(), abs=1e-3)


def test_neither_the_gain_nor_the_order_of_frames_shows_in_them():
    samples = talk()
    shuffled = np.random.default_rng(0).permutation(samples.reshape(31, -1)).ravel()
    assert bands(shuffled / 100) == pytest.approx(bands(samples), abs=1e-3)


def test_a_window_leaves_nothing_to_the_next():
    shredder = Shredder(16_000, Vault())
    bands(100 * talk(seed=1), shredder=shredder)
    assert np.array_equal(bands(talk(), shredder=shredder), bands(talk()))
