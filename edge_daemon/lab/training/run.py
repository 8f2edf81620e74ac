"""Train a counter in rounds, keeping the averaged weights that do best on validation."""

import copy
import logging
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from edge_daemon.ear.counter import metadata
from edge_daemon.ear.memory import libc
from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.training import recordings, shards
from edge_daemon.lab.training.batches import as_batch, augmented_batch
from edge_daemon.lab.training.calibration import calibrate, predict, under_echo
from edge_daemon.lab.training.examples import FRONT_END, KINDS, Examples
from edge_daemon.lab.training.export import export
from edge_daemon.lab.training.losses import FrameLoss, counting_loss
from edge_daemon.lab.training.network import CountingNetwork
from edge_daemon.lab.training.optimiser import fast_arithmetic, muon_and_adam

log = logging.getLogger(__name__)

# A step learns from this many batches, each on a core of its own if there is one.
BATCHES_PER_STEP = 3
BATCH = 50
WEIGHT_DECAY = 0.08
# Windows of the user's recordings that join each batch of scenes.
_RECORDED = 20
# Hard scenes join this far into a run, and are then read twice as often as the others.
_HARD_FROM = 0.25
# The share of the learning rate in use, by the share of the run that is done.
_SCHEDULE = {0: 0.02, 0.006: 1, 0.246: 1, 0.714: 0.433, 1: 0}
_AVERAGED_SHARE = 0.024
_RANGE_WINDOWS = 300
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Plan:
    scenes: int
    hard_scenes: int
    validation_scenes: int
    steps: int
    rounds: int
    patience: int
    seed: int
    learning_rate: float
    recordings: str | None = None


def train(
    corpus: Corpus, plan: Plan, work: Path, out: Path, jobs: int, start_from: Path | None = None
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
    sizes = {"ordinary": plan.scenes, "hard": plan.hard_scenes}
    training, hard = shards.build(corpus, "train", sizes, plan.seed, work, jobs)
    sizes = {"ordinary": plan.validation_scenes, "echo": -(-plan.validation_scenes // 4)}
    validation, echoing = shards.build(corpus, "validation", sizes, plan.seed, work, jobs)
    _use_one_core()
    with (
        ThreadPoolExecutor(jobs, initializer=_use_one_core) as cores,
        tqdm(total=plan.steps, initial=run.step, desc="training", unit="step") as progress,
    ):
        while run.step < plan.steps and run.rounds_since_best < plan.patience:
            joining = 2 * hard if run.step >= _HARD_FROM * plan.steps else []
            for _ in run.train_round(shards.interleaved(training, joining), cores):
                progress.update()
            run.validate(validation)
            run.save(checkpoint)

    run.averaged.load_state_dict(run.best_weights)
    temperature, habits = calibrate(run.averaged, validation)
    ranges = as_batch(np.load(training[0], mmap_mode="r")[:_RANGE_WINDOWS])
    about = metadata(FRONT_END, habits, under_echo(run.averaged, temperature, echoing))
    export(run.averaged, temperature, about, ranges, out)
    log.info("Wrote %s (temperature %.2f).", out, temperature)


class _Run:
    def __init__(self, plan: Plan, speakers: int) -> None:
        torch.manual_seed(plan.seed)
        self._plan = plan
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
        last = min(self.step + -(-plan.steps // plan.rounds), plan.steps)
        batches = shards.batches(training, BATCH, plan.seed, self.step * BATCHES_PER_STEP)
        while self.step < last:
            done = self.step / plan.steps
            gradients = cores.map(self._gradients, enumerate(islice(batches, BATCHES_PER_STEP)))
            for weight, first, *others in zip(weights, *gradients, strict=True):
                weight.grad = sum(others, first)
            torch.nn.utils.clip_grad_norm_(weights, 3 * BATCHES_PER_STEP, foreach=True)
            for optimiser in self._optimisers:
                warmth = float(np.interp(done, list(_SCHEDULE), list(_SCHEDULE.values())))
                optimiser.param_groups[0]["lr"] = plan.learning_rate * warmth
                optimiser.step()
            self.step += 1
            memory = min(self.step / 4, _AVERAGED_SHARE * plan.steps)
            with torch.no_grad():
                pairs = zip(self.averaged.parameters(), self._network.parameters(), strict=True)
                for mean, weight in pairs:
                    mean.lerp_(weight, 1 / (1 + memory))
            yield

    def _gradients(self, numbered: tuple[int, Examples]) -> tuple[Tensor, ...]:
        number, examples = numbered
        rng = np.random.default_rng([self._plan.seed, self.step, number])
        if self.recorded:
            examples = np.concatenate([examples, recordings.drawn(self.recorded, rng, _RECORDED)])
        batch = augmented_batch(rng, examples)
        with fast_arithmetic():
            outputs = self._network(batch.spectra, batch.levels)
        # The frame targets teach the encoder; later on, the count itself should decide.
        frame_weight = 1 - 0.58 * self.step / self._plan.steps
        loss = counting_loss(outputs.logits, batch.talkers)
        loss = loss + frame_weight * self._frame_loss(outputs, batch)
        return torch.autograd.grad(loss, list(self._learners.parameters()))

    def validate(self, validation: list[Path]) -> None:
        logits, talkers, kinds = predict(self.averaged, validation)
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
