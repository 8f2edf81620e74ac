"""Examples on disk, and the order in which training reads them."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.scenes.mixer import Mixer
from edge_daemon.lab.training.examples import Examples, echoing_examples, mixed_examples

SHARD_SCENES = 2000
_MIXES: dict[str, Callable[[Mixer, Generator, int], Examples]] = {
    "ordinary": mixed_examples,
    "hard": partial(mixed_examples, hard=True),
    "echo": echoing_examples,
}

# Forked workers inherit the mixer's gigabytes through this name instead of a pickle.
_mixer: Mixer


class _Shard(NamedTuple):
    path: Path
    size: int
    seed: list[int]
    mix: str


def build(
    corpus: Corpus, split: str, sizes: dict[str, int], seed: int, work: Path, jobs: int
) -> list[list[Path]]:
    """The shards of each mix that `sizes` names. Those that are missing are made."""
    global _mixer
    planned = [_planned(split, mix, scenes, seed, work) for mix, scenes in sizes.items()]
    if missing := [shard for some in planned for shard in some if not shard.path.exists()]:
        _mixer = Mixer(corpus, split, seed)
        with multiprocessing.get_context("fork").Pool(jobs) as pool:
            made = pool.imap_unordered(_write_shard, missing)
            list(tqdm(made, f"{split} scenes", len(missing), unit="shard"))
        del _mixer
    return [[shard.path for shard in some] for some in planned]


def _planned(split: str, mix: str, scenes: int, seed: int, work: Path) -> list[_Shard]:
    name = split if mix == "ordinary" else f"{split}-{mix}"
    sizes = [min(SHARD_SCENES, scenes - start) for start in range(0, scenes, SHARD_SCENES)]
    return [
        _Shard(work / f"{name}-{seed}-{i:03}-{size}.npy", size, [seed, i, *name.encode()], mix)
        for i, size in enumerate(sizes)
    ]


def _write_shard(shard: _Shard) -> None:
    unfinished, rng = shard.path.with_suffix(".part.npy"), np.random.default_rng(shard.seed)
    np.save(unfinished, _MIXES[shard.mix](_mixer, rng, shard.size))
    unfinished.rename(shard.path)


def interleaved(first: list[Path], second: list[Path]) -> list[Path]:
    """Each list spread evenly through the whole."""
    placed = [(i / len(some), path) for some in (first, second) for i, path in enumerate(some)]
    return [path for _, path in sorted(placed)]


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
