"""Examples on disk, and the order in which training reads them."""

import multiprocessing
import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np
from tqdm import tqdm

from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.scenes.mixer import Mixer
from edge_daemon.lab.training.examples import Examples, mixed_examples

SHARD_SCENES = 2000

# Forked workers inherit the mixer's gigabytes through this name instead of a pickle.
_mixer: Mixer


def build(corpus: Corpus, split: str, scenes: int, seed: int, work: Path, jobs: int) -> list[Path]:
    """Return the shards that hold this many scenes, making those that are missing."""
    global _mixer
    sizes = [min(SHARD_SCENES, scenes - start) for start in range(0, scenes, SHARD_SCENES)]
    paths = [work / f"{split}-{seed}-{i:03}-{size}.npy" for i, size in enumerate(sizes)]
    missing = [
        (path, size, [seed, i, *split.encode()])
        for i, (path, size) in enumerate(zip(paths, sizes, strict=True))
        if not path.exists()
    ]
    if missing:
        _mixer = Mixer(corpus, split, seed)
        with multiprocessing.get_context("fork").Pool(jobs) as pool:
            made = pool.imap_unordered(_write_shard, missing)
            list(tqdm(made, f"{split} scenes", len(missing), unit="shard"))
        del _mixer
    return paths


def _write_shard(job: tuple[Path, int, list[int]]) -> None:
    path, size, seed = job
    unfinished = path.with_suffix(".part.npy")
    np.save(unfinished, mixed_examples(_mixer, np.random.default_rng(seed), size))
    unfinished.rename(path)


def batches(paths: list[Path], size: int, seed: int, skip: int) -> Iterator[Examples]:
    """One shard after another, each shuffled, so that the disk is read in order."""
    for turn in count():
        shard = np.load(paths[turn % len(paths)], mmap_mode="r")
        starts = range(0, len(shard), size)
        if skip < len(starts):
            with paths[(turn + 1) % len(paths)].open("rb") as upcoming:
                os.posix_fadvise(upcoming.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)
            order = np.random.default_rng([seed, turn]).permutation(len(shard))
            for start in starts[skip:]:
                yield _rows(shard, order[start : start + size])
        skip = max(skip - len(starts), 0)


def _rows(examples: Examples, chosen: np.ndarray) -> Examples:
    """As plain bytes, which numpy copies much faster than fields."""
    rows: Examples = np.asarray(examples).view(np.uint8).reshape(len(examples), -1)[chosen]
    return rows.view(examples.dtype)[:, 0]
