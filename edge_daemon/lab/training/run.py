"""Train a counter in rounds, keeping the averaged weights that do best on validation."""

import copy
import logging
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from edge_daemon.ear.counter import metadata
from edge_daemon.errors import UsageError
from edge_daemon.host.libc import libc
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.training import recordings, shards
from edge_daemon.lab.training.batches import augmented_batch
from edge_daemon.lab.training.calibration import calibrate, predict
from edge_daemon.lab.training.examples import FEATURES, FRONT_END, KINDS, Examples
from edge_daemon.lab.training.export import BothNetworks, export
from edge_daemon.lab.training.losses import FrameLoss, counting_loss
from edge_daemon.lab.training.network import CountingNetwork
from edge_daemon.lab.training.optimiser import fast_arithmetic, muon_and_adam
from edge_daemon.lab.training.presence import train_presence

log = logging.getLogger(__name__)

# A step learns from this many batches, each on a core of its own if there is one.
BATCHES_PER_STEP = 4
BATCH = 50
WEIGHT_DECAY = 0.08
# Windows of the user's recordings that join each batch of scenes.
_RECORDED = 20
# The learning rate rises for so many steps, holds, and falls to 0 over this share of a cycle.
_WARMING_STEPS, _COOLING_SHARE = 100, 0.65
# By then the network knows its scenes by heart. So the last third of the steps is a second cycle,
# which adds the last third of the scenes, and cools at once from this share of the learning rate.
_FIRST_CYCLE_SHARE, _SECOND_HEAT = 2 / 3, 0.45
_AVERAGED_STEPS = 400
_RANGE_WINDOWS = 200
# Presence is learned from one scene for every so many of the counter's.
_SCENES_PER_PRESENCE = 6
# Preparing the whole corpus takes minutes, so less than one shard of scenes is mixed from a sample
# of it. The largest crowd needs this many speakers.
_SAMPLE_SIZE = 60
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class TrainingPlan:
    scenes: int
    validation_scenes: int
    steps: int
    rounds: int
    patience: int
    seed: int
    learning_rate: float
    recordings: str | None = None


def train(
    corpus: Corpus,
    plan: TrainingPlan,
    work: Path,
    out: Path,
    jobs: int,
    start_from: Path | None = None,
) -> None:
    """Resumes from the checkpoint in `work`, if there is one."""
    work.mkdir(parents=True, exist_ok=True)
    out.parent.mkdir(parents=True, exist_ok=True)
    run, checkpoint = _Run(plan, len(corpus.speakers("train"))), work / "checkpoint.pt"
    if checkpoint.exists():
        run.resume(checkpoint)
    elif start_from:
        run.start_from(start_from)
    if plan.recordings:
        recorded = recordings.build(Path(plan.recordings), plan.seed, work)
        run.recorded = [np.load(path, mmap_mode="r") for path in recorded]
    _use_one_core()

    def mixed(split: str, scenes: int, presence_scenes: int) -> tuple[list[Path], list[Path]]:
        is_trial = scenes < shards.SHARD_SCENES
        source = replace(corpus, sample_size=_SAMPLE_SIZE) if is_trial else corpus
        store = shards.SceneStore(source, split, plan.seed, work, jobs)
        return store.for_presence(presence_scenes), store.for_counting(scenes)

    presence_training, training = mixed(
        "train", plan.scenes, -(-plan.scenes // _SCENES_PER_PRESENCE)
    )
    presence_validation, validation = mixed("validation", *[plan.validation_scenes] * 2)
    libc.malloc_trim(0)  # the mixer's gigabytes are of more use as a cache for the scenes
    with (
        ThreadPoolExecutor(jobs, initializer=_use_one_core) as cores,
        tqdm(total=plan.steps, initial=run.step, desc="training", unit="step") as progress,
    ):
        while run.step < plan.steps and run.rounds_since_best < plan.patience:
            for _ in run.train_round(training, cores):
                progress.update()
            run.validate(validation)
            run.save(checkpoint)

    run.averaged.load_state_dict(run.best_weights)
    temperature, confusion = calibrate(run.averaged, validation)
    presence = train_presence(run.averaged, presence_training, presence_validation, plan.seed)
    ranges = _range_windows(training[0], presence_training[0])
    trained = BothNetworks(run.averaged, temperature, presence)
    export(trained, metadata(FRONT_END, confusion), ranges, out)
    log.info("Wrote %s (temperature %.2f).", out, temperature)


def _range_windows(counting: Path, presence: Path) -> Examples:
    """Scenes of both kinds. The counter's have no bands, and zeros lie within any range."""
    some = [np.load(path, mmap_mode="r")[:_RANGE_WINDOWS] for path in (counting, presence)]
    windows = np.zeros(sum(map(len, some)), some[1].dtype)
    for name, *_ in FEATURES:
        windows[name] = np.concatenate([examples[name] for examples in some])
    windows["bands"][len(some[0]) :] = some[1]["bands"]
    return windows


class _Run:
    def __init__(self, plan: TrainingPlan, speakers: int) -> None:
        torch.manual_seed(plan.seed)
        self._plan, self._first_cycle = plan, ceil(plan.steps * _FIRST_CYCLE_SHARE)
        self._network, self._frame_loss = CountingNetwork(), FrameLoss(speakers)
        self._learners = torch.nn.ModuleList([self._network, self._frame_loss])
        self.averaged = copy.deepcopy(self._network)
        self._optimisers = muon_and_adam(self._learners, WEIGHT_DECAY)
        self.recorded: list[Examples] = []
        self.step = self.rounds_since_best = 0
        self.best_loss = float("inf")
        self.best_weights: dict[str, Any] = {}

    def train_round(self, training: list[Path], cores: Executor) -> Iterator[None]:
        plan, weights = self._plan, list(self._learners.parameters())
        muon, adam = self._optimisers
        last = min(self.step + -(-plan.steps // plan.rounds), plan.steps)
        if self.step < self._first_cycle:
            last = min(last, self._first_cycle)
            training = training[: ceil(len(training) * _FIRST_CYCLE_SHARE)]
        batches = shards.batches(training, BATCH, plan.seed, self.step * BATCHES_PER_STEP)
        while self.step < last:
            gradients = cores.map(self._gradients, enumerate(islice(batches, BATCHES_PER_STEP)))
            for weight, first, *others in zip(weights, *gradients, strict=True):
                weight.grad = sum(others, first)
            torch.nn.utils.clip_grad_norm_(weights, 3 * BATCHES_PER_STEP, foreach=True)
            warmth = min((self.step % self._first_cycle + 1) / _WARMING_STEPS, self._heat())
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = plan.learning_rate * warmth
            list(cores.map(muon.update, muon.param_groups[0]["params"]))
            adam.step()
            self.step += 1
            memory = min(self.step / 4, _AVERAGED_STEPS)
            with torch.no_grad():
                pairs = zip(self.averaged.parameters(), self._network.parameters(), strict=True)
                for mean, weight in pairs:
                    mean.lerp_(weight, 1 / (1 + memory))
            yield

    def _heat(self) -> float:
        step, first, steps = self.step, self._first_cycle, self._plan.steps
        if step < first:
            return min((1 - step / first) / _COOLING_SHARE, 1)
        return _SECOND_HEAT * (steps - step) / (steps - first)

    def _gradients(self, numbered: tuple[int, Examples]) -> tuple[Tensor, ...]:
        number, examples = numbered
        rng = np.random.default_rng([self._plan.seed, self.step, number])
        if self.recorded:
            examples = np.concatenate([examples, recordings.drawn(self.recorded, rng, _RECORDED)])
        batch = augmented_batch(rng, examples)
        with fast_arithmetic():
            outputs = self._network(batch.spectra, batch.levels, batch.echo)
        # The frame targets teach the encoder; later on, the count itself should decide.
        frame_weight = 0.3 + 0.6 * self._heat()
        loss = counting_loss(outputs.logits, batch.talkers)
        loss = loss + frame_weight * self._frame_loss(outputs, batch)
        return torch.autograd.grad(loss, list(self._learners.parameters()))

    def validate(self, validation: list[Path]) -> None:
        logits, talkers, kinds, _ = predict(self.averaged, validation)
        errors = ((logits.softmax(1).cumsum(1) < 0.5).sum(1) - talkers).abs().float()
        loss = counting_loss(logits, talkers).item()
        self.rounds_since_best += 1
        if loss < self.best_loss:
            self.best_loss, self.rounds_since_best = loss, 0
            self.best_weights = copy.deepcopy(self.averaged.state_dict())
        names = enumerate(KINDS)
        by_kind = [f"{name} {errors[kinds == i].mean():.3f}" for i, name in names if i in kinds]
        tqdm.write(f"step {self.step}: validation loss {loss:.4f}; MAE {', '.join(by_kind)}")

    def save(self, path: Path) -> None:
        state = {
            "plan": asdict(self._plan),
            "progress": (self.step, self.rounds_since_best, self.best_loss, self.best_weights),
            "parts": [part.state_dict() for part in self._parts()],
        }
        torch.save(state, path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)

    def resume(self, path: Path) -> None:
        state = torch.load(path)
        if state["plan"] != asdict(self._plan):
            raise UsageError(f"{path} belongs to another run: {state['plan']}. Use another --work.")
        self.step, self.rounds_since_best, self.best_loss, self.best_weights = state["progress"]
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(saved)

    def start_from(self, path: Path) -> None:
        try:
            weights = torch.load(path)["progress"][3]
            for network in (self._network, self.averaged):
                network.load_state_dict(weights)
        except Exception:  # torch's errors share no narrower base
            raise UsageError(f"{path} can't be read as a checkpoint.pt of this network.") from None

    def _parts(self) -> list[Any]:
        return [self._learners, self.averaged, *self._optimisers]


def _use_one_core() -> None:
    """Whole batches side by side are quicker than threads within each small layer."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    # Otherwise every large tensor is mapped afresh, and pays for its page faults.
    libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
