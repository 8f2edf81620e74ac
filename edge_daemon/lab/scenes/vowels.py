"""Hums, fillers and laughs, which read speech lacks, built from a speaker's own pitch cycles."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.signal
from numpy.random import Generator

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.scenes.signals import SECONDS, at_level, gain, log_uniform, wander, white

_BLOCK = RATE // 25
_SHORTEST_PERIOD, _LONGEST_PERIOD = RATE // 400, RATE // 65
_CYCLES = 8


@dataclass(frozen=True)
class Vowels:
    pitch_hz: float  # the speaker's median
    cycles: list[Floats]  # each two periods long, tapered


def find_vowels(speech: Floats) -> Vowels:
    """The most periodic moments of some speech, near its usual pitch."""
    blocks = speech[: len(speech) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    blocks = blocks - blocks.mean(axis=1, keepdims=True)
    blocks = blocks[blocks.var(axis=1) >= np.median(blocks.var(axis=1))]
    correlation = scipy.fft.irfft(np.abs(scipy.fft.rfft(blocks, 2 * _BLOCK)) ** 2)
    periods = _SHORTEST_PERIOD + correlation[:, _SHORTEST_PERIOD:_LONGEST_PERIOD].argmax(axis=1)
    periodicity = correlation[np.arange(len(blocks)), periods] / (correlation[:, 0] + 1e-12)
    periodicity /= 1 - periods / _BLOCK
    usual = np.median(periods[periodicity >= np.median(periodicity)])
    cycles = []
    for best in np.argsort(np.abs(np.log(periods / usual)) - periodicity)[:_CYCLES]:
        block, period = blocks[best], periods[best]
        pulse = period + np.abs(block[period:-period]).argmax()
        taper = np.hanning(2 * period).astype(np.float32)
        cycles.append(block[pulse - period : pulse + period] * taper)
    return Vowels(float(RATE / usual), cycles)


def hum(rng: Generator, vowels: Vowels, speed: float, samples: int) -> Floats:
    """One or two long syllables, sometimes creaky, as in "um", "yeah" and "mm-hm"."""
    creaky = rng.random() < 0.12
    pitch_hz = speed * vowels.pitch_hz * np.exp(rng.normal(-0.35 if creaky else -0.04, 0.09))
    contour = pitch_hz * np.exp(wander(rng, samples, 0.25, log_uniform(rng, 0.015, 0.12)))
    jitter = rng.uniform(0.04, 0.12) if creaky else log_uniform(rng, 0.002, 0.02)
    voiced = _voiced(rng, vowels, contour, jitter, breath_db=rng.uniform(-35, -12))
    syllables = np.sin(np.linspace(0, np.pi * rng.choice([1, 1, 2]), samples, dtype=np.float32))
    voiced *= np.abs(syllables) ** np.float32(rng.uniform(0.2, 0.8))
    return at_level(voiced)


def laugh(rng: Generator, vowels: Vowels, speed: float, samples: int) -> Floats:
    """Breathy, raised bursts, about five a second."""
    phase = SECONDS[:samples] * rng.uniform(4, 6) % 1
    contour = speed * vowels.pitch_hz * rng.uniform(1.1, 1.8) * (1 - rng.uniform(0, 0.3) * phase)
    contour *= np.exp(wander(rng, samples, 0.3, 0.1))
    voiced = _voiced(rng, vowels, contour, 0.02, breath_db=rng.uniform(-14, 0))
    return at_level(np.asarray(voiced * np.sin(np.pi * phase) ** 4, np.float32))


def loud_laugh(rng: Generator, vowels: Vowels, samples: int) -> Floats:
    """From a chuckle to a shriek: higher, more uneven and more breathless than `laugh`."""
    pace = rng.uniform(3, 8) * np.exp(wander(rng, samples, 0.4, 0.15))
    phase = (np.cumsum(pace, dtype=float) / RATE % 1).astype(np.float32)
    pitch_hz = min(vowels.pitch_hz * log_uniform(rng, 1.1, 3.2), 800)
    drift = wander(rng, samples, log_uniform(rng, 0.08, 0.6), rng.uniform(0.05, 0.25))
    contour = np.asarray(pitch_hz * np.exp(drift), np.float32)
    contour *= 1 + rng.uniform(0, 0.3) * np.sin(np.pi * phase) - rng.uniform(0, 0.3) * phase
    jitter = log_uniform(rng, 0.001, 0.04)
    voiced = _voiced(rng, vowels, contour, jitter, breath_db=rng.uniform(-40, 2))
    bursts = np.abs(np.sin(np.pi * phase)) ** np.float32(log_uniform(rng, 0.5, 6))
    bursts *= np.exp(wander(rng, samples, 0.3, 0.5))
    # A raised voice is brighter than the one that was read aloud.
    bright = np.diff(voiced, prepend=voiced[:1]) * rng.choice([0, 1, 4]) + voiced
    panting = np.convolve(white(rng, samples), vowels.cycles[0][::2], "same")
    sound = at_level(bright * bursts) + at_level(panting * (1 - phase), rng.uniform(-40, -6))
    return np.asarray(sound, np.float32)


def _voiced(
    rng: Generator, vowels: Vowels, pitch_hz: Floats, jitter: float, breath_db: float
) -> Floats:
    """A pulse for each period, ringing as one of the speaker's cycles and gliding to another."""
    samples = len(pitch_hz)
    turns = np.cumsum(pitch_hz, dtype=float) / RATE
    beats = np.arange(turns[-1])
    times = np.interp(beats + rng.normal(0, jitter, len(beats)), turns, np.arange(samples))
    # Sharing a pulse between two samples keeps rounding from roughening the upper harmonics.
    whole, part = times.astype(int), times % 1
    pulses = np.zeros(samples + 1, np.float32)
    strengths = 1 + rng.normal(0, 0.03 + 2 * jitter, len(beats))
    pulses[whole] += strengths * (1 - part)
    pulses[whole + 1] += strengths * part
    source = at_level(pulses[:-1]) + white(rng, samples) * gain(breath_db)
    first, last = (
        at_level(scipy.signal.fftconvolve(source, vowels.cycles[i], "same"))
        for i in rng.integers(len(vowels.cycles), size=2)
    )
    return np.asarray(first + (last - first) * np.linspace(0, 1, samples, dtype="f4"), np.float32)
