"""A split's speakers, each at several speeds, so that ten seconds of speech go further."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles, Floats, Pcm
from edge_daemon.ear.shredder import RATE
from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Corpus, read_mono
from edge_daemon.lab.scenes.signals import SCENE, at_level, at_speed, looped, rms
from edge_daemon.lab.scenes.vowels import Vowels, find_vowels

TRAINING_SPEEDS = (0.88, 0.94, 1.0, 1.06, 1.13)
# Real talk wanders further in pitch than reading does, so held-out voices vary a little too.
HELD_OUT_SPEEDS = (0.95, 1.0, 1.05)
_HIGH_VOICE_HZ = 160
_STORED_RMS = 1500
_BLOCK = RATE // 50


@dataclass(frozen=True)
class Voice:
    speaker: int
    speed: int
    raised: float = 1  # a further speed-up, which makes a child of an adult


class Voices:
    def __init__(self, corpus: Corpus, split: str, vary_speed: bool = True) -> None:
        self.speeds: tuple[float, ...] = (1.0,)
        if vary_speed:
            self.speeds = TRAINING_SPEEDS if split == "train" else HELD_OUT_SPEEDS
        self._training = split == "train" and vary_speed
        self.vowels: list[Vowels] = []
        self.speech: list[list[Pcm]] = []  # by speaker, then by speed
        seconds, clean = [], []
        # Decoding takes most of the time, and lets other threads run.
        with ThreadPoolExecutor(2) as decoders:
            for speech in decoders.map(continuous_speech, corpus.speakers(split).values()):
                self.speech.append([_stored(speech, speed) for speed in self.speeds])
                self.vowels.append(find_vowels(speech[: 20 * RATE]))
                seconds.append(len(speech) / RATE)
                clean.append(np.ptp(np.percentile(_block_levels_db(speech), [3, 95])) > 30)
        self._high = np.array([vowels.pitch_hz > _HIGH_VOICE_HZ for vowels in self.vowels])
        self._weights = np.clip(seconds, 0, 12) ** 2
        # Most speakers in the corpus are men. Half of those in a room are not.
        self._weights /= np.bincount(self._high, self._weights)[self._high.astype(int)]
        # A voice with a hiss of its own would give its turns away.
        self._clean_weights = self._weights * np.where(clean, 1, 0.2)

    def choose(self, rng: Generator, count: int) -> list[Voice]:
        """Strangers, each at a speed of their own."""
        speakers = _draw(rng, count, self._weights)
        raised = self._any_raise(rng, 0.015)
        return [Voice(speaker, self._any_speed(rng), raised) for speaker in speakers]

    def group(self, rng: Generator, count: int) -> list[Voice]:
        """People who meet. One speed for all keeps their pitches as close as real ones are."""
        weights = self._clean_weights
        if rng.random() < 0.2:
            weights = weights * np.where(self._high == (rng.random() < 0.6), 1, 0.01)
        speed, raised = self._any_speed(rng), self._any_raise(rng, 0.04)
        return [Voice(speaker, speed, raised) for speaker in _draw(rng, count, weights)]

    def _any_speed(self, rng: Generator) -> int:
        return int(rng.integers(len(self.speeds))) if self._training else self.speeds.index(1.0)

    def _any_raise(self, rng: Generator, share: float) -> float:
        return rng.uniform(1.15, 1.7) if self._training and rng.random() < share else 1

    def talk(self, rng: Generator, voice: Voice, samples: int) -> Floats:
        """Running speech, pauses included, at a long-term RMS of 1."""
        return Reader(rng, self, voice).read(samples)


class Reader:
    """Reads on through one voice's speech. Saying a word twice would give the speaker away."""

    def __init__(self, rng: Generator, voices: Voices, voice: Voice) -> None:
        self.vowels = voices.vowels[voice.speaker]
        self.speed = voices.speeds[voice.speed] * voice.raised
        self._voice = voice
        self._speech = voices.speech[voice.speaker]
        self._place = rng.random()  # as a share of the speech, which is the same at any speed

    def read(self, samples: int, faster: int = 0) -> Floats:
        """`faster` picks a neighbouring speed: a phrase higher or lower than usual."""
        speech = self._speech[min(max(self._voice.speed + faster, 0), len(self._speech) - 1)]
        raised = self._voice.raised
        length = samples if raised == 1 else int(samples * raised) + 2
        piece = looped(speech, int(self._place * len(speech)), length)
        self._place = (self._place + length / len(speech)) % 1
        words = np.multiply(piece, 1 / _STORED_RMS, dtype=np.float32)
        return words if raised == 1 else at_speed(words, raised)[:samples]

    def skip(self, share: float) -> None:
        """Pass over this share of the speech that one window does not need."""
        spare = max(1 - SCENE / len(self._speech[self._voice.speed]), 0)
        self._place = (self._place + share * spare) % 1

    def skip_pause(self) -> None:
        for _ in range(12):
            place = self._place
            if rms(self.read(RATE // 10)) > 0.4:
                self._place = place
                return


def _draw(rng: Generator, count: int, weights: Doubles) -> list[int]:
    if count > len(weights):
        raise UsageError(f"A scene needs {count} speakers; this split has {len(weights)}.")
    return list(map(int, rng.choice(len(weights), count, replace=False, p=weights / weights.sum())))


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
