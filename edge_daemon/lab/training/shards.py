"""Training examples: scenes heard through the daemon's own shredder and features, on disk."""

import multiprocessing
from pathlib import Path
from random import Random

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from tqdm import tqdm

from edge_daemon.ear.features import BINS, CHANNELS, MAGNITUDE_FLOOR, FeatureExtractor
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import MAX_FRAMES, Shredder, Steps
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.scenes import microphones
from edge_daemon.lab.scenes.mixer import Mixer, Scene
from edge_daemon.lab.shredding import shred
from edge_daemon.limits import MAX_TALKERS

KINDS = {"meeting": 0.40, "chorus": 0.40, "crowd": 0.04, "empty": 0.145, "behind_wall": 0.015}
SHARD_SCENES = 2000
# Spectra are stored as bytes, in steps of a quarter of a decibel.
SPECTRUM_STEP = 0.03
SPECTRUM_MIN = float(np.log(MAGNITUDE_FLOOR))

EXAMPLE = np.dtype(
    [
        ("spectra", "u1", (MAX_FRAMES, CHANNELS, BINS)),
        ("levels", "f4", (MAX_FRAMES,)),
        ("spoken_s", "f4", (MAX_FRAMES, MAX_TALKERS)),
        ("sounding", "f4", (MAX_FRAMES,)),  # how many voices sound in each frame
        ("leader", "i4", (MAX_FRAMES,)),  # the talker who dominates the frame, or -1
        ("kind", "i4"),
    ]
)
Examples = NDArray[np.void]

# The network ignores order, and per-frame targets need it.
_IN_ORDER = Steps(shuffle=False)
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
    np.save(unfinished, make_examples(_mixer, np.random.default_rng(seed), size))
    unfinished.rename(path)


def make_examples(mixer: Mixer, rng: Generator, count: int) -> Examples:
    vault = Vault()
    extract = FeatureExtractor(vault)
    shredders = {rate: Shredder(rate, vault, _IN_ORDER) for rate in (8000, 16000)}
    random = Random(int(rng.integers(2**32)))
    examples = np.zeros(count, EXAMPLE)
    for example in examples:
        example["kind"] = rng.choice(len(KINDS), p=list(KINDS.values()))
        scene: Scene = getattr(mixer, list(KINDS)[example["kind"]])(rng)
        samples, rate = microphones.record(rng, scene.samples)
        features = extract(shred(shredders[rate], samples, MAX_FRAMES, random))
        steps = (features.spectra - SPECTRUM_MIN) / SPECTRUM_STEP + 0.5
        example["spectra"] = np.minimum(steps, 255)
        example["levels"] = features.levels
        spoken_s = scene.spoken_s[:, :MAX_TALKERS]
        example["spoken_s"][:, : spoken_s.shape[1]] = spoken_s
        power_db = 10 * np.log10(scene.power + 1e-9)
        example["sounding"] = ((power_db + 22) / 14).clip(0, 1).sum(axis=1)
        example["leader"] = _leaders(scene)
    return examples


def _leaders(scene: Scene) -> NDArray[np.intp]:
    if not len(scene.levels_db):
        return np.full(MAX_FRAMES, -1)
    heard = scene.power * 10 ** (scene.levels_db / 10)
    leader = heard.argmax(axis=1)
    # Harmonics stand out of a noise that has as much power in all.
    noise = 0.3 * 10 ** (-scene.acoustics.snr_db / 10)
    dominates = heard.max(axis=1) > 0.7 * (heard.sum(axis=1) + noise)
    speaks = scene.power[np.arange(MAX_FRAMES), leader] > 0.04
    return np.where(dominates & speaks, leader, -1)
