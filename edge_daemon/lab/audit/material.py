"""The speech that attackers train on, and the stolen windows that they attack."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import soxr
from numpy.random import Generator
from scipy.signal import fftconvolve

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Corpus, read_mono
from edge_daemon.lab.scenes.signals import at_level, looped
from edge_daemon.lab.scenes.voices import continuous_speech
from edge_daemon.lab.shredding import CONDITIONS, shred_whole
from edge_daemon.limits import MAX_WINDOW_S

WINDOW = int(MAX_WINDOW_S * RATE)
LEVEL_DB = -26
_MAX_TRAINING_S = 20
# The readers of LibriSpeech's test-clean. Other speakers count as neither.
_WOMEN, _MEN = (
    {f"ls-{number}" for number in numbers.split()}
    for numbers in (
        "121 237 1221 1284 1580 1995 2094 2961 3570 3575 3729 4446 4507 4970 4992 5142 5683 6829 "
        "8463 8555",
        "61 260 672 908 1089 1188 1320 2300 2830 4077 5105 5639 6930 7021 7127 7176 7729 8224 8230 "
        "8455",
    )
)


@dataclass(frozen=True)
class Utterance:
    speaker: str
    samples: Floats
    text: str


class AuditMaterial:
    def __init__(self, corpus: Corpus, training_speakers: int, test_speakers: int) -> None:
        by_size = sorted(
            corpus.speakers("train").values(),
            key=lambda files: -sum(f.stat().st_size for f in files),
        )
        self.training = [
            continuous_speech(files)[: _MAX_TRAINING_S * RATE]
            for files in by_size[:training_speakers]
        ]
        self._rooms = {split: corpus.rooms(split) for split in ("train", "validation", "test")}
        self._transcribed = {
            speaker: files
            for speaker, files in corpus.speakers("test").items()
            if all(file.with_suffix(".txt").exists() for file in files)
        }
        if len(self._transcribed) < 4:
            raise UsageError("The audit needs four or more test speakers with .txt transcripts.")
        tested = list(self._transcribed)[:test_speakers]
        self.test_voices = [continuous_speech(self._transcribed[name]) for name in tested]
        women = np.array([name in _WOMEN for name in tested])
        known = np.array([name in _WOMEN | _MEN for name in tested])
        self.test_sexes = {"women": women, "men": known & ~women}
        voices = map(continuous_speech, corpus.speakers("validation").values())
        self.validation_voices = sorted(voices, key=len, reverse=True)[: 2 * test_speakers]

    def utterances(self, rng: Generator) -> list[Utterance]:
        """One from each speaker who has any that nearly fill a window and fit it whole."""
        found = []
        for speaker, files in self._transcribed.items():
            for index in rng.permutation(len(files)):
                if 0.65 * WINDOW <= len(samples := read_mono(files[index])) <= WINDOW:
                    found.append(
                        Utterance(speaker, at_level(samples, LEVEL_DB), _text(files[index]))
                    )
                    break
        return [found[i] for i in rng.permutation(len(found))]

    def far(self, rng: Generator, samples: Floats, split: str) -> Floats:
        """Through a measured room, with hiss 15 to 30 dB down."""
        room = self._rooms[split][rng.integers(len(self._rooms[split]))][: RATE // 2]
        heard = at_level(fftconvolve(samples, room)[: len(samples)])
        return heard + at_level(rng.standard_normal(len(heard), np.float32), -rng.uniform(15, 30))


def any_crop(rng: Generator, voice: Floats, length: int) -> Floats:
    return looped(voice, int(rng.integers(max(len(voice) - length, 1))), length)


def narrow_band(samples: Floats) -> Floats:
    return np.asarray(soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE), np.float32)


def stolen(samples: Floats, condition: str, random: Random) -> Floats:
    """(frame, sample). Anything longer than a window is several windows, each shredded alone."""
    samples = at_level(samples, LEVEL_DB)
    windows = np.array_split(samples, -(-len(samples) // WINDOW))
    return np.concatenate(
        [shred_whole(window, CONDITIONS[condition], random) for window in windows]
    )


def _text(audio: Path) -> str:
    return audio.with_suffix(".txt").read_text(encoding="utf-8").strip()
