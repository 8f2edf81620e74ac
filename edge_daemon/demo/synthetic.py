"""A room made of the bundled synthetic (Piper) voices, over the sound of ventilation."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import soundfile
from numpy.random import Generator
from numpy.typing import NDArray

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.bundled import SYNTHETIC_VOICES
from edge_daemon.config.arrays import Positions
from edge_daemon.config.geometry import SOUND_MM_PER_S, unit_vectors
from edge_daemon.ear.shredder import RATE
from edge_daemon.limits import MAX_WINDOW_S

_VENT_DEG = 160
_ELEVATION_DEG = 15
# Ventilation is a rumble below this frequency, infrasound included, over a faint hiss.
_RUMBLE_HZ, _HISS = 120, 0.003
_VENTILATION_RMS, _SPEECH_RMS, _SELF_NOISE_RMS = 0.02, 0.04, 1e-4


def synthetic_room(rng: Generator, talkers: int, seconds: float, rate: int = RATE) -> Floats:
    """Up to three voices, all talking throughout."""
    length = round(seconds * RATE)
    spectrum = _ventilation(rng, length)
    for voice in range(talkers):
        spectrum += np.fft.rfft(_talk(rng, voice, length))
    return (np.fft.irfft(spectrum, round(seconds * rate)) * rate / RATE).astype(np.float32)


def synthetic_turns(
    rng: Generator, turns: Sequence[tuple[int, float]], positions_mm: Positions, rate: int = RATE
) -> Floats:
    """(sample, microphone): a window shared out evenly among turns, each a voice and an azimuth."""
    length = round(MAX_WINDOW_S * RATE)
    hz = np.fft.rfftfreq(length, 1 / RATE)

    def arriving(spectrum: NDArray[np.complex128], azimuth_deg: float) -> NDArray[np.complex128]:
        leads_s = (
            np.array(positions_mm) @ unit_vectors(azimuth_deg, _ELEVATION_DEG) / SOUND_MM_PER_S
        )
        return np.asarray(spectrum * np.exp(2j * np.pi * np.outer(leads_s, hz)))

    spectra = arriving(_ventilation(rng, length), _VENT_DEG)
    spectra += np.fft.rfft(rng.normal(0, _SELF_NOISE_RMS, (len(positions_mm), length)))
    for number, (voice, azimuth_deg) in enumerate(turns):
        speaking = np.arange(length) * len(turns) // length == number
        spectra += arriving(np.fft.rfft(_talk(rng, voice, length) * speaking), azimuth_deg)
    return (np.fft.irfft(spectra, round(MAX_WINDOW_S * rate)).T * rate / RATE).astype(np.float32)


def _ventilation(rng: Generator, length: int) -> NDArray[np.complex128]:
    hz = np.fft.rfftfreq(length, 1 / RATE)
    shape = 0.6 / (1 + (hz / _RUMBLE_HZ) ** 1.5) + _HISS
    return np.asarray(np.fft.rfft(rng.normal(0, _VENTILATION_RMS, length)) * shape)


def _talk(rng: Generator, voice: int, length: int) -> Doubles:
    speech = _speech(voice % len(SYNTHETIC_VOICES))
    return np.resize(np.roll(speech, rng.integers(len(speech))), length)


@cache
def _speech(voice: int) -> Doubles:
    speech, _ = soundfile.read(SYNTHETIC_VOICES[voice])
    return np.asarray(speech * _SPEECH_RMS / speech.std())
