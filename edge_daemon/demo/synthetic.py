"""A room made of the bundled synthetic (Piper) voices, over the sound of ventilation."""

import numpy as np
import soundfile
from numpy.random import Generator

from edge_daemon.arrays import Floats
from edge_daemon.bundled import SYNTHETIC_VOICES
from edge_daemon.ear.shredder import RATE


def synthetic_room(rng: Generator, talkers: int, seconds: float, rate: int = RATE) -> Floats:
    """Up to three voices, all talking throughout."""
    length = round(seconds * RATE)
    hz = np.fft.rfftfreq(length, 1 / RATE)
    spectrum = np.fft.rfft(rng.normal(0, 0.02, length)) * (0.6 / (1 + (hz / 120) ** 1.5) + 0.003)
    for path in SYNTHETIC_VOICES[:talkers]:
        voice, _ = soundfile.read(path)
        talk = np.resize(np.roll(voice, rng.integers(len(voice))), length)
        spectrum += np.fft.rfft(talk * 0.04 / voice.std())
    return (np.fft.irfft(spectrum, round(seconds * rate)) * rate / RATE).astype(np.float32)
