"""Examples on disk, and the order in which training reads them."""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.scenes.mixer import Mixer
from edge_daemon.lab.scenes.presence import PresenceMixer
from edge_daemon.lab.training.examples import Examples, mixed_examples
from edge_daemon.lab.training.presence_examples import presence_examples

SHARD_SCENES = 2000

_Maker = Callable[[Generator, int], Examples]
# Forked workers inherit the mixer's gigabytes through this name instead of a pickle.
_make: _Maker


class _Shard(NamedTuple):
    path: Path
    size: int
    seed: list[int]


class SceneStore:
    """One split's shards, of which those that are missing are made."""

    def __init__(self, corpus: Corpus, split: str, seed: int, work: Path, jobs: int) -> None:
        self._corpus, self._split, self._seed = corpus, split, seed
        self._work, self._jobs = work, jobs

    def for_counting(self, scenes: int) -> list[Path]:
        return self._shards(self._split, scenes, lambda: partial(mixed_examples, self._mixer))

    def for_presence(self, scenes: int) -> list[Path]:
        def maker() -> _Maker:
            mixer = PresenceMixer(self._mixer, self._corpus, self._split, self._seed)
            return partial(presence_examples, mixer)

        return self._shards(f"presence-{self._split}", scenes, maker)

    @cached_property
    def _mixer(self) -> Mixer:
        return Mixer(self._corpus, self._split, self._seed)

    def _shards(self, name: str, scenes: int, maker: Callable[[], _Maker]) -> list[Path]:
        global _make
        seed, planned = self._seed, []
        for number, start in enumerate(range(0, scenes, SHARD_SCENES)):
            size = min(SHARD_SCENES, scenes - start)
            path = self._work / f"{name}-{seed}-{number:03}-{size}.npy"
            planned.append(_Shard(path, size, [seed, number, *name.encode()]))
        if missing := [shard for shard in planned if not shard.path.exists()]:
            _make = maker()
            with multiprocessing.get_context("fork").Pool(self._jobs) as pool:
                made = pool.imap_unordered(_write_shard, missing)
                list(tqdm(made, f"{name} scenes", len(missing), unit="shard"))
            del _make
        return [shard.path for shard in planned]


def _write_shard(shard: _Shard) -> None:
    unfinished, rng = shard.path.with_suffix(".part.npy"), np.random.default_rng(shard.seed)
    np.save(unfinished, _make(rng, shard.size))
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
