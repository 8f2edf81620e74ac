"""Examples on disk, and the order in which training reads them."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.scenes.mixer import Mixer
from edge_daemon.lab.training.examples import Examples, mixed_examples

SHARD_SCENES = 2000

# Forked workers inherit the mixer's gigabytes through this name instead of a pickle.
_mixer: Mixer


class _Shard(NamedTuple):
    path: Path
    size: int
    seed: list[int]


def build(corpus: Corpus, split: str, scenes: int, seed: int, work: Path, jobs: int) -> list[Path]:
    """The split's shards. Those that are missing are made."""
    global _mixer
    sizes = [min(SHARD_SCENES, scenes - start) for start in range(0, scenes, SHARD_SCENES)]
    planned = [
        _Shard(work / f"{split}-{seed}-{i:03}-{size}.npy", size, [seed, i, *split.encode()])
        for i, size in enumerate(sizes)
    ]
    if missing := [shard for shard in planned if not shard.path.exists()]:
        _mixer = Mixer(corpus, split, seed)
        with multiprocessing.get_context("fork").Pool(jobs) as pool:
            made = pool.imap_unordered(_write_shard, missing)
            list(tqdm(made, f"{split} scenes", len(missing), unit="shard"))
        del _mixer
    return [shard.path for shard in planned]


def _write_shard(shard: _Shard) -> None:
    unfinished, rng = shard.path.with_suffix(".part.npy"), np.random.default_rng(shard.seed)
    np.save(unfinished, mixed_examples(_mixer, rng, shard.size))
    unfinished.rename(shard.path)


def batches(paths: list[Path], size: int, seed: int, skip: int) -> Iterator[Examples]:
    """One shard after another, each shuffled. The next is read meanwhile."""
    in_shard = [-(-len(np.load(path, mmap_mode="r")) // size) for path in paths]
    first = 0
    while skip >= in_shard[first % len(paths)]:
        skip, first = skip - in_shard[first % len(paths)], first + 1
    with ThreadPoolExecutor(1) as disk:
        upcoming = disk.submit(np.load, paths[first % len(paths)])
        for turn in count(first):
            shard = upcoming.result()
            upcoming = disk.submit(np.load, paths[(turn + 1) % len(paths)])
            order = np.random.default_rng([seed, turn]).permutation(len(shard))
            for start in range(0, len(shard), size)[skip if turn == first else 0 :]:
                yield _rows(shard, order[start : start + size])


def _rows(examples: Examples, chosen: np.ndarray) -> Examples:
    """As plain bytes, which numpy copies much faster than fields."""
    rows: Examples = examples.view(np.uint8).reshape(len(examples), -1)[chosen]
    return rows.view(examples.dtype)[:, 0]
