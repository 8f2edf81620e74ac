"""What cheap microphones, their drivers and telephone lines do to a scene."""

import numpy as np
import soxr
from numpy.random import Generator

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.scenes import faults, signals
from edge_daemon.lab.scenes.signals import at_level, filtered, gain, rms, white

_GAIN_STEP = RATE // 50
_NARROW_RATE = 8000


def record(
    rng: Generator, samples: Floats, buzz_share: float, narrow_share: float
) -> tuple[Floats, int]:
    """The scene as a random microphone delivers it, and that microphone's sample rate."""
    for spoil, share in (
        (faults.echo, 0.06),
        (_colour, 0.15),
        (faults.buzz, buzz_share),
        (faults.whine, buzz_share / 2),
        (faults.suppression, 0.05),
        (_automatic_gain, 0.08),
        (_clip, 0.03),
        (faults.burst, 0.03),
    ):
        if rng.random() < share:
            samples = spoil(rng, samples)
    samples = at_level(samples, -26)
    if rng.random() >= narrow_share:
        return samples, RATE
    if rng.random() < 0.4:
        return np.asarray(soxr.resample(samples, RATE, _NARROW_RATE), np.float32), _NARROW_RATE
    # Delivered at 16 kHz, the empty upper band holds only rounding noise.
    line = signals.low_pass(rng.uniform(3300, 3900), 10) * (rng.uniform(3800, 4300) > signals.HZ)
    return filtered(samples, line) + white(rng) * gain(rng.uniform(-115, -85)), RATE


def _colour(rng: Generator, samples: Floats) -> Floats:
    response = signals.colouring(rng, 4, rng.uniform(-4, 2))
    samples = filtered(samples, response * signals.high_pass(rng.uniform(40, 350), 2))
    return samples + white(rng) * (rms(samples) * gain(rng.uniform(-55, -28)))


def _clip(rng: Generator, samples: Floats) -> Floats:
    limit = np.abs(samples).max() * gain(rng.uniform(-14, -2))
    return np.asarray(samples.clip(-limit, limit))


def _automatic_gain(rng: Generator, samples: Floats) -> Floats:
    """A compressor or, when the strength is negative, a noise gate."""
    peaks = np.abs(samples).reshape(-1, _GAIN_STEP).max(axis=1)
    release = np.exp(-1 / (50 * signals.log_uniform(rng, 0.1, 2)))
    for step in range(1, len(peaks)):
        peaks[step] = max(peaks[step], release * peaks[step - 1])
    gains = (peaks / (peaks.max() + 1e-9) + 0.03) ** -rng.uniform(-0.6, 0.9)
    smooth = np.interp(np.arange(len(samples)), np.arange(len(gains)) * _GAIN_STEP, gains)
    return np.asarray(samples * smooth, np.float32)
