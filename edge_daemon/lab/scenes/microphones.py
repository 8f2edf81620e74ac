"""What cheap microphones and their drivers do to a scene."""

import numpy as np
import soxr
from numpy.random import Generator

from edge_daemon.arrays import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.scenes import signals
from edge_daemon.lab.scenes.signals import at_level, gain, spectrum, waveform, white

_GAIN_STEP = RATE // 50


def record(rng: Generator, samples: Floats) -> tuple[Floats, int]:
    """The scene as a random microphone delivers it, and that microphone's sample rate."""
    if rng.random() < 0.2:
        response = signals.colouring(rng, 4, rng.uniform(-4, 2))
        response *= signals.high_pass(rng.uniform(40, 350), 2)
        samples = waveform(spectrum(samples) * response)
        samples += white(rng) * signals.rms(samples) * gain(rng.uniform(-55, -28))
    if rng.random() < 0.1:
        samples = _automatic_gain(rng, samples)
    if rng.random() < 0.05:
        limit = np.abs(samples).max() * gain(rng.uniform(-14, -2))
        samples = samples.clip(-limit, limit)
    samples = at_level(samples, -26)
    if rng.random() < 0.07:
        return np.asarray(soxr.resample(samples, RATE, 8000), np.float32), 8000
    return samples, RATE


def _automatic_gain(rng: Generator, samples: Floats) -> Floats:
    """A compressor or, when the strength is negative, a noise suppressor."""
    peaks = np.abs(samples).reshape(-1, _GAIN_STEP).max(axis=1)
    release = np.exp(-1 / (50 * signals.log_uniform(rng, 0.1, 2)))
    for step in range(1, len(peaks)):
        peaks[step] = max(peaks[step], release * peaks[step - 1])
    gains = (peaks / (peaks.max() + 1e-9) + 0.03) ** -rng.uniform(-0.6, 0.9)
    smooth = np.interp(np.arange(len(samples)), np.arange(len(gains)) * _GAIN_STEP, gains)
    return np.asarray(samples * smooth, np.float32)
