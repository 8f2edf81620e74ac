"""A split's speakers, each at several speeds, so that ten seconds of speech go further."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from edge_daemon.arrays import Floats, Pcm
from edge_daemon.ear.shredder import RATE
from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Corpus, read_mono
from edge_daemon.lab.scenes.signals import at_level, at_speed, looped, rms
from edge_daemon.lab.scenes.vowels import Vowels, find_vowels

TRAINING_SPEEDS = (0.88, 0.94, 1.0, 1.06, 1.13)
# Real talk wanders further in pitch than reading does, so held-out voices vary a little too.
HELD_OUT_SPEEDS = (0.95, 1.0, 1.05)
_STORED_RMS = 1500
_BLOCK = RATE // 50


@dataclass(frozen=True)
class Voice:
    speaker: int
    speed: int


class Voices:
    def __init__(self, corpus: Corpus, split: str, vary_speed: bool = True) -> None:
        self.speeds: tuple[float, ...] = (1.0,)
        if vary_speed:
            self.speeds = TRAINING_SPEEDS if split == "train" else HELD_OUT_SPEEDS
        self._own_speed = None if split == "train" else self.speeds.index(1.0)
        self.vowels: list[Vowels] = []
        self._speech = []
        seconds, clean = [], []
        for files in corpus.speakers(split).values():
            speech = continuous_speech(files)
            self._speech.append([_stored(speech, speed) for speed in self.speeds])
            self.vowels.append(find_vowels(speech[: 20 * RATE]))
            seconds.append(len(speech) / RATE)
            clean.append(np.ptp(np.percentile(_block_levels_db(speech), [3, 95])) > 30)
        self._weights = np.clip(seconds, 0, 20) ** 1.5
        # A voice with a hiss of its own would give its turns away.
        self._clean_weights = self._weights * np.where(clean, 1, 0.1)

    def choose(self, rng: Generator, count: int, clean: bool = False) -> list[Voice]:
        weights = self._clean_weights if clean else self._weights
        if count > len(weights):
            raise UsageError(f"A scene needs {count} speakers; this split has {len(weights)}.")
        speakers = rng.choice(len(weights), count, replace=False, p=weights / weights.sum())
        return [Voice(int(speaker), self._any_speed(rng)) for speaker in speakers]

    def group(self, rng: Generator, count: int) -> list[Voice]:
        """People who meet. One speed for all keeps their pitches as close as real ones are."""
        speed = self._any_speed(rng)
        return [Voice(voice.speaker, speed) for voice in self.choose(rng, count, clean=True)]

    def _any_speed(self, rng: Generator) -> int:
        return self._own_speed or int(rng.integers(len(self.speeds)))

    def talk(self, rng: Generator, voice: Voice, samples: int) -> Floats:
        """Running speech, pauses included, at a long-term RMS of 1."""
        speech = self._speech[voice.speaker][voice.speed]
        piece = looped(speech, int(rng.integers(len(speech))), samples)
        return np.multiply(piece, 1 / _STORED_RMS, dtype=np.float32)

    def phrase(self, rng: Generator, voice: Voice, samples: int) -> Floats:
        """Speech that is not mostly a pause, sometimes higher or lower than usual."""
        speed = voice.speed + int(rng.choice([-1, 0, 0, 0, 0, 1]))
        voice = Voice(voice.speaker, min(max(speed, 0), len(self.speeds) - 1))
        for _ in range(6):
            piece = self.talk(rng, voice, samples)
            if rms(piece) > 0.55:
                break
        return piece


def continuous_speech(files: list[Path]) -> Floats:
    """A speaker's recordings end to end, without the silence before and after each."""
    pieces = []
    for path in files:
        samples = read_mono(path)
        levels = _block_levels_db(samples)
        spoken = np.flatnonzero(levels > np.percentile(levels, 95) - 22)
        pieces.append(at_level(samples[max(spoken[0] - 3, 0) * _BLOCK : (spoken[-1] + 6) * _BLOCK]))
    return np.concatenate(pieces)


def _block_levels_db(samples: Floats) -> Floats:
    blocks = samples[: len(samples) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    return np.asarray(10 * np.log10(blocks.var(axis=1) + 1e-12), np.float32)


def _stored(speech: Floats, speed: float) -> Pcm:
    return np.asarray((at_speed(speech, speed) * _STORED_RMS).clip(-32767, 32767), np.int16)
