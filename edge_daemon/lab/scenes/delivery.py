"""Deliver a turn as people do in conversation, out of speech that was read aloud."""

import numpy as np
import scipy.fft
import scipy.signal
from numpy.random import Generator

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.scenes import signals
from edge_daemon.lab.scenes.signals import at_level, gain, log_uniform, rms, wander, white
from edge_daemon.lab.scenes.voices import Reader
from edge_daemon.lab.scenes.vowels import hum, laugh

_FADE = np.linspace(0, 1, RATE // 80, dtype=np.float32)
_INTERJECTION = int(0.9 * RATE)
# Terms of the cepstrum that are shorter than any voice's period.
_FORMANT_TERMS = 40


def deliver(rng: Generator, reader: Reader, samples: int, whole: bool) -> Floats:
    """`whole` says that the window cuts off neither end of the turn."""
    turn = np.zeros(samples, np.float32)
    interjection = whole and samples < _INTERJECTION
    start, end = 0, samples
    if whole and rng.random() < 0.4:
        # People who mark turns leave some silence round a short one.
        slack = int(min(rng.uniform(0, 0.45) * samples, 0.5 * RATE))
        start = int(rng.integers(slack + 1))
        end -= slack - start
    while end - start > 2 * len(_FADE):
        phrase = _phrase(rng, reader, end - start, interjection)
        phrase[: len(_FADE)] *= _FADE
        phrase[-len(_FADE) :] *= _FADE[::-1]
        level_db = rng.normal(-3.5 * interjection, 3)
        if rng.random() < (0.4 if interjection else 0.15):
            phrase = _mumbled(rng, phrase)
            level_db -= 2
        turn[start : start + len(phrase)] = phrase * gain(level_db)
        start += len(phrase) + int(rng.choice([0, 0, rng.uniform(0, 0.4)]) * RATE)
    return turn


def enliven(rng: Generator, reader: Reader, samples: int, whole: bool) -> Floats:
    """`deliver`, with the pitch rising and falling as far as it does in animated talk."""
    turn = deliver(rng, reader, samples, whole)
    if not samples:
        return turn
    pace = np.exp(wander(rng, samples, rng.uniform(0.4, 1.2), rng.uniform(0.05, 0.2)))
    times = np.cumsum(pace, dtype=float)
    return np.asarray(np.interp(times * samples / times[-1], np.arange(samples), turn), np.float32)


def recite(rng: Generator, reader: Reader, samples: int, whole: bool) -> Floats:
    """A turn just as it was read aloud, with none of the changes that `deliver` makes."""
    reader.skip(rng.uniform(0, 0.5))
    if whole:
        reader.skip_pause()
    return reader.read(samples)


def whispered(rng: Generator, track: Floats) -> Floats:
    """Breath, shaped by a scene's worth of one voice's formants."""
    cepstra = scipy.fft.irfft(np.log(np.abs(signals.short_spectra(track)) + 1e-6))
    cepstra[:, _FORMANT_TERMS : 1 - _FORMANT_TERMS] = 0
    formants = np.exp(scipy.fft.rfft(cepstra).real)
    breath = signals.overlap_add(signals.short_spectra(white(rng)) * formants)
    thin = signals.filtered(breath, signals.high_pass(rng.uniform(500, 1200), 2))
    return at_level(thin) * rms(track)


def _phrase(rng: Generator, reader: Reader, most: int, interjection: bool) -> Floats:
    def length(shortest_s: float, longest_s: float) -> int:
        return most if interjection else min(int(rng.uniform(shortest_s, longest_s) * RATE), most)

    vowels, speed = reader.vowels, reader.speed
    draw = rng.random()
    if draw < 0.025:
        return laugh(rng, vowels, speed, length(0.4, 1.2))
    if draw < (0.3 if interjection else 0.2):
        return hum(rng, vowels, speed, length(0.25, 0.8))
    reader.skip(rng.uniform(0, 0.3))
    reader.skip_pause()
    words = reader.read(length(0.8, 3.5), faster=int(np.round(rng.normal(0, 0.9))))
    return words * np.exp(wander(rng, len(words), 0.6, rng.uniform(0, 0.5)))


def _mumbled(rng: Generator, phrase: Floats) -> Floats:
    """A soft or closed-mouthed voice has little but its first harmonics."""
    muffle = scipy.signal.butter(rng.integers(1, 3), log_uniform(rng, 300, 1200), fs=RATE)
    soft = np.asarray(scipy.signal.lfilter(*muffle, phrase), np.float32)
    return at_level(soft) * rms(phrase)
