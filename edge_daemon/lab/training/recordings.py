"""Training examples from real recordings, each with an RTTM file beside it."""

import logging
from pathlib import Path

import numpy as np
from numpy.random import Generator

from edge_daemon.ear.shredder import RATE, STRIDE_S
from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Turn, audio_files, read_mono, read_turns
from edge_daemon.lab.scenes.turns import excerpt, seconds_in_frames
from edge_daemon.lab.training.examples import EXAMPLE, Examples, Hearer
from edge_daemon.lab.training.shards import SHARD_SCENES
from edge_daemon.limits import MAX_TALKERS, MAX_WINDOW_S

log = logging.getLogger(__name__)

_WINDOW = int(MAX_WINDOW_S * RATE)
# Not a whole number of frames, so that overlapping windows are shredded in other places.
_HOP = 2 * RATE
# A frame this far below its window's loudest is a pause, though it lies within a turn.
_PAUSE_LEVEL = -0.25


def labelled_recordings(folder: Path) -> list[tuple[Path, list[Turn]]]:
    files = audio_files(folder)
    if unlabelled := [path for path in files if not path.with_suffix(".rttm").exists()]:
        raise UsageError(f"{unlabelled[0]} has no label. Put {unlabelled[0].stem}.rttm beside it.")
    return [(path, read_turns(path.with_suffix(".rttm"))) for path in files]


def build(folder: Path, seed: int, work: Path) -> list[Path]:
    """Shards that hold a window for every 2 s. They are features of real voices: guard them."""
    rng, paths = np.random.default_rng(seed), list[Path]()
    for audio, turns in labelled_recordings(folder):
        samples = read_mono(audio)
        starts = range(0, len(samples) - _WINDOW + 1, _HOP)
        if not starts:
            log.warning("%s is shorter than %g s, so it is left out.", audio, MAX_WINDOW_S)
        for first in range(0, len(starts), SHARD_SCENES):
            paths.append(work / f"recordings-{len(paths):03}.npy")
            np.save(paths[-1], _examples(rng, samples, turns, starts[first : first + SHARD_SCENES]))
    if not paths:
        raise UsageError(f"{folder} holds no recording of {MAX_WINDOW_S:g} s or more.")
    return paths


def drawn(shards: list[Examples], rng: Generator, count: int) -> Examples:
    """Every window of every recording is as likely."""
    sizes = np.array([len(shard) for shard in shards])
    picks = rng.choice(len(shards), count, p=sizes / sizes.sum())
    return np.array([shards[pick][rng.integers(sizes[pick])] for pick in picks], EXAMPLE)


def _examples(rng: Generator, samples: np.ndarray, turns: list[Turn], starts: range) -> Examples:
    hearer, examples = Hearer(rng), np.zeros(len(starts), EXAMPLE)
    for example, start in zip(examples, starts, strict=True):
        hearer.hear(example, samples[start : start + _WINDOW], RATE)
        heard = excerpt(turns, start / RATE, MAX_WINDOW_S)
        for talker, name in enumerate(sorted({turn.speaker for turn in heard})[:MAX_TALKERS]):
            own = [seconds_in_frames(turn) for turn in heard if turn.speaker == name]
            example["spoken_s"][:, talker] = np.sum(own, axis=0)
        shares = example["spoken_s"] / STRIDE_S * (example["levels"] > _PAUSE_LEVEL)[:, None]
        example["sounding"] = shares.sum(axis=1)
        alone = (shares.max(axis=1) > 0.9) & (example["sounding"] < 1.1)
        example["leader"] = np.where(alone, shares.argmax(axis=1), -1)
        example["speaker"] = -1  # no recorded person's identity is ever a target
    return examples
