"""What bad electronics and loudspeakers add to a scene, each over its whole range."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.scenes import signals
from edge_daemon.lab.scenes.signals import SCENE, SECONDS, at_level, gain, log_uniform, rms, white


def buzz(rng: Generator, samples: Floats) -> Floats:
    """A power supply, a dimmer or a phone's radio."""
    pitch_hz = rng.choice([50, 60, 100, 100, 120, 120, log_uniform(rng, 45, 400)])
    return samples + _comb(rng, pitch_hz) * (rms(samples) * gain(rng.triangular(-22, 2, 10)))


def whine(rng: Generator, samples: Floats) -> Floats:
    """A switching regulator, or the thousand packets a second of USB."""
    pitch_hz = rng.choice([1000, *(log_uniform(rng, 350, 4000) for _ in range(3))])
    return samples + _comb(rng, pitch_hz) * (rms(samples) * gain(rng.uniform(-25, 4)))


def burst(rng: Generator, samples: Floats) -> Floats:
    """A card's pop as it opens, or a knock on the microphone."""
    length = int(log_uniform(rng, 0.01, 0.5) * RATE)
    sound = lfilter([1], [1, -rng.choice([0, rng.uniform(0, 0.99)])], white(rng, length))
    sound *= np.exp(-np.linspace(0, rng.choice([0, 5]), length))
    start = int(rng.integers(SCENE - length) * rng.integers(2))
    spoiled = samples.copy()
    spoiled[start : start + length] += at_level(sound, rng.uniform(15, 55)) * rms(samples)
    return spoiled


def echo(rng: Generator, samples: Floats) -> Floats:
    """The room comes back through a loudspeaker, or from the far end of a call."""
    delay = int(rng.uniform(0.06, 0.5) * RATE)
    returned = (
        np.roll(samples, delay) if rng.random() < 0.5 else np.pad(samples, (delay, 0))[:SCENE]
    )
    if rng.random() < 0.4:
        cone = signals.colouring(rng, 3) * signals.high_pass(rng.uniform(100, 400), 2)
        returned = signals.filtered(returned, cone)
    return samples + returned * gain(rng.triangular(-16, -5, -2))


def suppression(rng: Generator, samples: Floats) -> Floats:
    """A Wiener filter that takes a low quantile of each band for noise, even in a crowd."""
    spectra = signals.short_spectra(samples)
    power = np.abs(spectra) ** 2
    share = rng.uniform(0.2, 0.5)
    noise = np.quantile(power[::4], share, axis=0) * rng.uniform(0.7, 2) / -np.log(1 - share)
    memory = rng.uniform(0.5, 0.9)
    above = lfilter([1 - memory], [1, -memory], (power / (noise + 1e-20) - 1).clip(0), axis=0)
    gains = (above / (1 + above)) ** rng.uniform(1, 2)
    return signals.overlap_add(spectra * gains.clip(gain(rng.uniform(-24, -6))).astype(np.float32))


def _comb(rng: Generator, pitch_hz: float) -> Floats:
    orders = np.arange(1, max(rng.uniform(1500, 7900) // pitch_hz, 1) + 1, rng.choice([1, 1, 1, 2]))
    ripple = 10 ** (rng.normal(0, rng.uniform(0, 6), len(orders)) / 20)
    phases = np.exp(2j * np.pi * rng.random(len(orders)) * (rng.random() < 0.7))
    fundamental_bin = pitch_hz * rng.normal(1, 0.002) * SECONDS.size / RATE
    lines = np.zeros(len(signals.HZ), np.complex64)
    bins = np.round(orders * fundamental_bin).astype(int).clip(max=len(lines) - 1)
    lines[bins] = orders ** -rng.uniform(0, 1.4) * ripple * phases
    return at_level(signals.waveform(lines))
