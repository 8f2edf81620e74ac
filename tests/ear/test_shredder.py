from collections import Counter
from itertools import permutations
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import FRAME, GAP, Shredder, Steps

STRIDE = FRAME + GAP
seeded = settings(derandomize=True, max_examples=25, deadline=None, database=None)
seeds, lengths = st.integers(0, 2**32 - 1), st.integers(1, 31)


def noise(seed, frames):
    return np.random.default_rng(seed).normal(0, 0.1, frames * STRIDE).astype(np.float32)


def shred(samples, seed=0, rate=16_000, block=4, **steps):
    shredder, random = Shredder(rate, Vault(), Steps(**steps)), Random(seed)
    for start in range(0, len(samples), block * shredder.stride):
        shredder.add(samples[start : start + block * shredder.stride], random)
    return np.fft.irfft(shredder.take().spectra)


def plainly_flattened(stride, rate):
    """One frame, as the tuned shredder computes it, in textbook steps and double precision."""
    size = round(0.128 * rate / 64) * 64
    frame, ramp = stride[:size] - stride[:size].mean(dtype=float), size // 16
    frame[:ramp] *= np.hanning(2 * ramp)[:ramp]
    frame[-ramp:] *= np.hanning(2 * ramp)[ramp:]
    spectrum = np.pad(np.fft.rfft(frame) / size, (0, 1025))[:1025]
    level = np.linalg.norm(spectrum[26:486])  # 200 to 3,800 Hz
    trapezoid = np.convolve(np.ones(32), np.arange(36) % 5 == 0)
    flat = spectrum / (np.convolve(np.abs(spectrum), trapezoid, "same") + 0.002 * level)
    return np.fft.irfft(flat * level / np.linalg.norm(flat)) * FRAME


@seeded
@given(seeds, lengths, st.sampled_from([8000, 16_000, 44_100, 48_000]))
def test_the_tuned_shredder_agrees_with_a_plain_one(seed, frames, rate):
    rng = np.random.default_rng(seed)
    hiss = rng.normal(0.2, 0.1, (frames, rate * 16 // 100))
    strides = (hiss + np.sin(hiss.cumsum(axis=1)) * rng.random((frames, 1))).astype(np.float32)
    tuned = shred(strides.ravel(), seed, rate, ripple=False)
    plain = np.array([plainly_flattened(stride, rate) for stride in strides])
    errors = np.minimum(*(np.abs(tuned[:, None, ::way] - plain).max(axis=2) for way in (1, -1)))
    assert sorted(errors.argmin(axis=1)) == list(range(frames))
    assert (errors.min(axis=0) < 1e-3 * plain.std(axis=1)).all()


@seeded
@given(seeds, lengths)
def test_discarded_samples_have_no_effect(seed, frames):
    samples = noise(seed, frames)
    changed = samples.reshape(frames, STRIDE).copy()
    changed[:, FRAME:] = 1
    assert np.array_equal(shred(samples, seed), shred(changed.ravel(), seed))


@seeded
@given(seeds, lengths)
def test_every_frame_is_kept_once_forwards_or_backwards(seed, frames):
    samples = noise(seed, frames)
    originals = samples.reshape(frames, STRIDE)[:, :FRAME]
    shreds = shred(samples, seed, flatten=False)
    same = [np.abs(shreds[:, None, ::way] - originals).max(axis=2) < 1e-5 for way in (1, -1)]
    matches = same[0] | same[1]
    assert (matches.sum(axis=0) == 1).all()
    assert (matches.sum(axis=1) == 1).all()


@seeded
@given(seeds, lengths, st.integers(1, 3))
def test_block_size_changes_nothing(seed, frames, block):
    first, second = (shred(noise(seed, frames), block=size, ripple=False) for size in (block, 4))
    assert np.allclose(first, second, atol=1e-6)


def test_each_frame_gets_a_secret_ripple_of_half_a_decibel():
    def ripples_db(seed):
        rippled, flat = (
            np.abs(np.fft.rfft(shred(noise(0, 4), seed, shuffle=False, ripple=ripple)))[:, 20::41]
            for ripple in (True, False)
        )
        return 20 * np.log10(rippled / flat)

    ripples = np.vstack([ripples_db(0), ripples_db(1)])
    assert np.ptp(ripples, axis=1) == pytest.approx(0.9, abs=0.15)
    assert np.abs(np.corrcoef(ripples) - np.eye(8)).max() < 0.7


def test_every_order_is_equally_likely_and_half_are_reversed():
    ramps = np.concatenate([np.linspace(i, i + 0.5, STRIDE, dtype="f4") for i in range(3)])
    draws = [shred(ramps, seed, flatten=False)[:, [0, -1]] for seed in range(600)]
    orders = Counter(tuple(ends.mean(axis=1).astype(int)) for ends in draws)
    assert set(orders) == set(permutations(range(3)))
    assert all(70 < count < 130 for count in orders.values())
    assert np.mean([ends[:, 0] > ends[:, 1] for ends in draws]) == pytest.approx(0.5, abs=0.04)


@seeded
@given(st.floats(300, 900), st.floats(1200, 2500), st.floats(90, 160))
def test_flattening_removes_formants_and_leaves_harmonics(first, second, pitch):
    harmonics = np.arange(pitch, 7900, pitch)[:, None]
    formants = 0.03 + sum(np.exp(-(((harmonics - f) / 300) ** 2)) for f in (first, second))
    phases = np.random.default_rng(0).uniform(0, 7, harmonics.shape)
    waves = np.sin(2 * np.pi * harmonics * np.arange(STRIDE) / 16_000 + phases)
    vowel = (formants * waves).sum(axis=0).astype(np.float32)

    def measure(frame):
        power = np.abs(np.fft.rfft(frame * np.hanning(FRAME))) ** 2
        on, off = (
            power[np.round(harmonics[2:30] * 0.128 + s * pitch * 0.128).astype(int)]
            for s in (0, 0.5)
        )
        return np.ptp(
            10 * np.log10(power[32:512].reshape(-1, 60).sum(axis=1))
        ), on.sum() / off.sum()

    (before_db, _), (after_db, harmonicity) = measure(vowel[:FRAME]), measure(shred(vowel)[0])
    assert before_db > 22
    assert after_db < 7
    assert harmonicity > 100


@seeded
@given(seeds, st.floats(-80, 0))
def test_flattening_keeps_the_level(seed, db):
    samples, gain = noise(seed, 4), np.float32(10 ** (db / 20))
    assert np.allclose(shred(samples * gain) / gain, shred(samples), atol=1e-4)
    # White noise has 45% of its power in the level band, and the fades take 8%.
    assert shred(samples).std() == pytest.approx(0.1 * np.sqrt(0.45 * 0.92), rel=0.06)


@pytest.mark.parametrize("rate", [8000, 11_025, 22_050, 44_100, 48_000, 96_000])
def test_any_rate_becomes_16_khz_without_aliasing(rate):
    time = np.arange(rate * 16 // 100) / rate
    tones = np.sin(2 * np.pi * 1000 * time) + (rate > 22_000) * np.sin(2 * np.pi * 10_500 * time)
    spectrum = np.abs(np.fft.rfft(shred(tones, rate=rate, flatten=False)[0] * np.hanning(FRAME)))
    assert spectrum.argmax() == 128
    assert spectrum[150:1000].max() < 1e-3 * spectrum.max()


def test_only_shreds_and_band_totals_outlive_a_block_and_a_wipe_clears_them():
    vault = Vault()
    shredder = Shredder(16_000, vault)
    for frames in (4, 2):
        shredder.add(noise(0, frames), Random(0))
    shreds = shredder.take()
    kept, totals = [region for region in vault._regions if region.any()]
    assert totals.nbytes == shreds.bands.nbytes == 4 * 4 * 12
    assert np.shares_memory(totals, shreds.bands)
    assert np.shares_memory(kept, shreds.spectra)
    vault.wipe()
    assert not any(region.any() for region in vault._regions)


def test_printing_shreds_shows_no_sample():
    shredder = Shredder(16_000, Vault())
    shredder.add(noise(0, 1), Random(0))
    assert "array" not in repr(shredder.take())
