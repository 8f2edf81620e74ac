"""Signal arithmetic on scenes. A scene is one period of a loop, so filters wrap around."""

import numpy as np
import scipy.fft
import soxr
from numpy.random import Generator
from numpy.typing import NDArray

from edge_daemon.arrays import Floats, Scalar, Spectra
from edge_daemon.ear.shredder import FRAME, GAP, LEVEL_BAND_HZ, MAX_FRAMES, RATE

STRIDE = FRAME + GAP
SCENE = (MAX_FRAMES + 1) * STRIDE
HZ = np.fft.rfftfreq(SCENE, 1 / RATE).astype(np.float32)
SECONDS = (np.arange(SCENE) / RATE).astype(np.float32)


def gain(db: float) -> float:
    return float(10 ** (db / 20))


def rms(samples: Floats) -> float:
    return float(np.sqrt(samples.dot(samples) / len(samples))) + 1e-12


def at_level(samples: Floats, db: float = 0) -> Floats:
    return samples * np.float32(gain(db) / rms(samples))


def at_speech_band_level(samples: Floats) -> Floats:
    """An RMS of 1 between 200 and 3,800 Hz, whatever lies outside."""
    band = spectrum(samples)[slice(*np.searchsorted(HZ, LEVEL_BAND_HZ))]
    return samples * np.float32(SCENE / (np.sqrt(2) * np.linalg.norm(band)))


def at_speed(samples: Floats, speed: float) -> Floats:
    return np.asarray(soxr.resample(samples, RATE * speed, RATE), np.float32)


def spectrum(samples: Floats) -> Spectra:
    return np.asarray(scipy.fft.rfft(samples, SCENE), np.complex64)


def waveform(bins: Spectra) -> Floats:
    return np.asarray(scipy.fft.irfft(bins, SCENE), np.float32)


def white(rng: Generator, samples: int = SCENE) -> Floats:
    return rng.standard_normal(samples, np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wander(rng: Generator, samples: int, step_s: float, spread: float) -> Floats:
    """Straight lines between random values about `step_s` apart."""
    knots = rng.normal(0, spread, 2 + int(samples / RATE / step_s))
    times = np.linspace(0, samples, len(knots))
    return np.interp(np.arange(samples), times, knots).astype(np.float32)


def colouring(rng: Generator, ripple_db: float, tilt_db_per_octave: float = 0) -> Floats:
    """A random smooth frequency response."""
    octaves = np.linspace(-5, 3, 13)
    db = rng.normal(0, ripple_db, len(octaves)) + tilt_db_per_octave * octaves
    return np.interp(HZ, 1000 * 2**octaves, 10 ** (db / 20)).astype(np.float32)


def low_pass(cut_hz: float, order: float) -> Floats:
    return np.asarray(1 / np.sqrt(1 + (HZ / cut_hz) ** np.float32(2 * order)), np.float32)


def high_pass(cut_hz: float, order: float) -> Floats:
    return np.sqrt(1 - low_pass(cut_hz, order) ** 2)


def looped(samples: NDArray[Scalar], start: int, length: int) -> NDArray[Scalar]:
    """`length` samples from `start`, wrapping at the end."""
    if start + length <= len(samples):
        return samples[start : start + length]
    repeats, rest = divmod(start + length, len(samples))
    return np.concatenate([samples[start:], *[samples] * (repeats - 1), samples[:rest]])
