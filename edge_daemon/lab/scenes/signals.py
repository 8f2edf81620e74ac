"""Signal arithmetic on scenes. A scene is one period of a loop, so filters wrap around."""

import numpy as np
import scipy.fft
import soxr
from numpy.random import Generator
from numpy.typing import NDArray

from edge_daemon.array_types import Floats, Scalar, Spectra
from edge_daemon.ear.shredder import FRAME, GAP, LEVEL_BAND_HZ, MAX_FRAMES, RATE

STRIDE = FRAME + GAP
SCENE = (MAX_FRAMES + 1) * STRIDE
HZ = np.fft.rfftfreq(SCENE, 1 / RATE).astype(np.float32)
SECONDS = (np.arange(SCENE) / RATE).astype(np.float32)
_SHORT = 256
_SHORT_TAPER = np.sin(np.pi * (np.arange(_SHORT) + 0.5) / _SHORT).astype(np.float32)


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


def filtered(samples: Floats, response: Floats | Spectra) -> Floats:
    return waveform(spectrum(samples) * response)


def waveform(bins: Spectra) -> Floats:
    return np.asarray(scipy.fft.irfft(bins, SCENE), np.float32)


def white(rng: Generator, samples: int = SCENE) -> Floats:
    return rng.standard_normal(samples, np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wander(rng: Generator, samples: int, step_s: float, spread: float) -> Floats:
    """Straight lines between random values about `step_s` apart."""
    knots = rng.normal(0, spread, 2 + int(samples / RATE / step_s))
    ramp = np.linspace(0, 1, -(-samples // (len(knots) - 1)), endpoint=False, dtype=np.float32)
    starts, rises = knots[:-1, None].astype(np.float32), np.diff(knots)[:, None].astype(np.float32)
    return np.asarray(starts + rises * ramp).ravel()[:samples]


def colouring(rng: Generator, ripple_db: float, tilt_db_per_octave: float = 0) -> Floats:
    """A random smooth frequency response."""
    octaves = np.linspace(-5, 3, 13)
    db = rng.normal(0, ripple_db, len(octaves)) + tilt_db_per_octave * octaves
    return np.interp(HZ, 1000 * 2**octaves, 10 ** (db / 20)).astype(np.float32)


def low_pass(cut_hz: float, order: float) -> Floats:
    fall = np.minimum(HZ / cut_hz, 1000) ** np.float32(order)
    return np.asarray(1 / np.sqrt(1 + fall**2), np.float32)


def high_pass(cut_hz: float, order: float) -> Floats:
    rise = np.minimum(HZ / cut_hz, 8) ** np.float32(order)
    return np.asarray(rise / np.sqrt(1 + rise**2), np.float32)


def short_spectra(samples: Floats) -> Spectra:
    """(time, bin): half-overlapping 16 ms pieces, which `overlap_add` puts together again."""
    halves = samples.reshape(-1, _SHORT // 2)
    pieces = np.hstack([halves, np.roll(halves, -1, axis=0)])
    return np.asarray(scipy.fft.rfft(pieces * _SHORT_TAPER), np.complex64)


def overlap_add(spectra: Spectra) -> Floats:
    first, second = np.hsplit(scipy.fft.irfft(spectra) * _SHORT_TAPER, 2)
    return np.asarray(first + np.roll(second, 1, axis=0), np.float32).ravel()


def looped(samples: NDArray[Scalar], start: int, length: int) -> NDArray[Scalar]:
    """`length` samples from `start`, wrapping at the end."""
    if start + length <= len(samples):
        return samples[start : start + length]
    repeats, rest = divmod(start + length, len(samples))
    return np.concatenate([samples[start:], *[samples] * (repeats - 1), samples[:rest]])
