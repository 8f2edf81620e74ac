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
from torch.nn import functional
from tqdm import tqdm

from edge_daemon.arrays import Doubles
from edge_daemon.count import Habits
from edge_daemon.errors import UsageError
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.training import shards
from edge_daemon.lab.training.batches import as_batch, augmented_batch, counting_loss, frame_loss
from edge_daemon.lab.training.export import export
from edge_daemon.lab.training.network import CountingNetwork
from edge_daemon.lab.training.optimiser import muon_and_adam
from edge_daemon.limits import MAX_TALKERS

log = logging.getLogger(__name__)

# A step learns from this many batches, each on a core of its own if there is one.
BATCHES_PER_STEP = 2
BATCH = 50
WEIGHT_DECAY = 0.06
# Real rooms are empty far more often than training scenes. On validation this is the least
# correction at which no noise keeps an empty room occupied.
EMPTY_ODDS = 3
_AVERAGED_SHARE = 0.02
_RANGE_WINDOWS = 200
_MEETING = list(shards.KINDS).index("meeting")


@dataclass(frozen=True)
class Plan:
    scenes: int
    validation_scenes: int
    steps: int
    rounds: int
    patience: int
    seed: int
    learning_rate: float


def train(
    corpus: Corpus, plan: Plan, work: Path, out: Path, jobs: int, start_from: Path | None = None
) -> None:
    """Resumes from the checkpoint in `work`, if there is one."""
    work.mkdir(parents=True, exist_ok=True)
    out.parent.mkdir(parents=True, exist_ok=True)
    training = _open(shards.build(corpus, "train", plan.scenes, plan.seed, work, jobs))
    validation = _open(
        shards.build(corpus, "validation", plan.validation_scenes, plan.seed, work, jobs)
    )
    run = _Run(plan)
    checkpoint = work / "checkpoint.pt"
    if checkpoint.exists():
        run.resume(checkpoint)
    elif start_from:
        run.start_from(start_from)
    _use_one_core()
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
    temperature, habits = calibrate(run.averaged, validation)
    export(run.averaged, temperature, habits, as_batch(np.array(training[0][:_RANGE_WINDOWS])), out)
    log.info("Wrote %s (temperature %.2f).", out, temperature)


def calibrate(network: CountingNetwork, validation: list[shards.Examples]) -> tuple[float, Habits]:
    """Fits the temperature, and raises the network's own odds of an empty room."""
    logits, talkers, kinds = predict(network, validation)
    temperature = min(
        np.arange(0.6, 2, 0.02).tolist(),
        key=lambda t: functional.cross_entropy(logits / t, talkers).item(),
    )
    for values in (logits.T, network.state_dict()["classify.2.bias"]):
        values[0] += temperature * np.log(EMPTY_ODDS)
    posteriors = (logits / temperature).softmax(1).double().numpy()

    def mean_posteriors(chosen: Tensor) -> Doubles:
        """A count too rare to measure is taken to sound like the one below it."""
        rows = [np.eye(MAX_TALKERS + 1)[0]]
        for count in range(MAX_TALKERS + 1):
            some = posteriors[(chosen & (talkers == count)).numpy()]
            rows.append((some.sum(axis=0) + rows[-1]) / (len(some) + 1))
        return np.array(rows[1:])

    return temperature, Habits(*map(mean_posteriors, (kinds == _MEETING, kinds != _MEETING)))


class _Run:
    def __init__(self, plan: Plan) -> None:
        torch.manual_seed(plan.seed)
        self._plan = plan
        self._network = CountingNetwork()
        self.averaged = copy.deepcopy(self._network)
        self._optimisers = muon_and_adam(self._network, WEIGHT_DECAY)
        self.step = self.rounds_since_best = 0
        self.best_loss = float("inf")
        self.best_weights: dict[str, Any] = {}

    def train_round(self, training: list[shards.Examples], cores: Executor) -> Iterator[None]:
        plan = self._plan
        last = min(self.step + -(-plan.steps // plan.rounds), plan.steps)
        batches = _batches(training, plan.seed, self.step * BATCHES_PER_STEP)
        while self.step < last:
            done = self.step / plan.steps
            gradients = cores.map(self._gradients, islice(batches, BATCHES_PER_STEP))
            for weight, *parts in zip(self._network.parameters(), *gradients, strict=True):
                weight.grad = torch.stack(parts).mean(0)
            torch.nn.utils.clip_grad_norm_(self._network.parameters(), 3)
            for optimiser in self._optimisers:
                warmth = min(0.02 + done / 0.005, 1, (1 - done) / 0.8)
                optimiser.param_groups[0]["lr"] = plan.learning_rate * warmth
                optimiser.step()
            self.step += 1
            memory = min(self.step / 4, _AVERAGED_SHARE * plan.steps)
            with torch.no_grad():
                pairs = zip(self.averaged.parameters(), self._network.parameters(), strict=True)
                for mean, weight in pairs:
                    mean.lerp_(weight, 1 / (1 + memory))
            yield

    def _gradients(self, examples: shards.Examples) -> tuple[Tensor, ...]:
        # Batches of one step get windows of one length, so neither core waits for the other.
        batch = augmented_batch(np.random.default_rng([self._plan.seed, self.step]), examples)
        outputs = self._network(batch.spectra, batch.levels)
        # The frame targets teach the encoder; later on, the count itself should decide.
        frame_weight = 1 - 0.7 * self.step / self._plan.steps
        loss = counting_loss(outputs.logits, batch.talkers)
        loss = loss + frame_weight * frame_loss(outputs, batch)
        return torch.autograd.grad(loss, list(self._network.parameters()))

    def validate(self, validation: list[shards.Examples]) -> None:
        """Turn-taking scenes weigh as much as all the others together."""
        logits, talkers, kinds = predict(self.averaged, validation)
        errors = ((logits.softmax(1).cumsum(1) < 0.5).sum(1) - talkers).abs().float()
        parts = [kinds == _MEETING, kinds != _MEETING]
        loss = np.nanmean([counting_loss(logits[p], talkers[p]).item() for p in parts]).item()
        self.rounds_since_best += 1
        if loss < self.best_loss:
            self.best_loss, self.rounds_since_best = loss, 0
            self.best_weights = copy.deepcopy(self.averaged.state_dict())
        by_kind = [f"{name} {errors[kinds == i].mean():.3f}" for i, name in enumerate(shards.KINDS)]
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
        if state["parts"][0].keys() != self._network.state_dict().keys():
            raise UsageError(
                f"{path} is of a smaller network. To go on from it, pass it to --start-from, "
                "with another --work."
            )
        if state["plan"] != asdict(self._plan):
            raise UsageError(f"{path} belongs to another run: {state['plan']}. Use another --work.")
        self.step, self.rounds_since_best, self.best_loss, self.best_weights = state["progress"]
        for part, saved in zip(self._parts(), state["parts"], strict=True):
            part.load_state_dict(saved)

    def start_from(self, path: Path) -> None:
        """Layers that the checkpoint lacks keep their first weights."""
        try:
            weights = torch.load(path)["progress"][3]
            for network in (self._network, self.averaged):
                network.load_state_dict(weights, strict=False)
        except Exception:  # torch's errors share no narrower base
            raise UsageError(f"{path} can't be read as a checkpoint.pt of this network.") from None

    def _parts(self) -> list[Any]:
        return [self._network, self.averaged, *self._optimisers]


@torch.no_grad()
def predict(network: CountingNetwork, examples: list[shards.Examples]) -> list[Tensor]:
    """Logits, true counts and kinds of scene."""
    rows = []
    for shard in examples:
        for start in range(0, len(shard), BATCH):
            some = np.array(shard[start : start + BATCH])
            batch = as_batch(some)
            logits = network(batch.spectra, batch.levels).logits
            rows.append((logits, batch.talkers, torch.tensor(some["kind"].tolist())))
    return [torch.cat(column) for column in zip(*rows, strict=True)]


def _use_one_core() -> None:
    """Whole batches side by side are quicker than threads within each small layer."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


def _open(paths: list[Path]) -> list[shards.Examples]:
    return [np.load(path, mmap_mode="r") for path in paths]


def _batches(examples: list[shards.Examples], seed: int, skip: int) -> Iterator[shards.Examples]:
    """One shard after another, each shuffled, so that the disk is read in order."""
    turn = 0
    while True:
        shard = examples[turn % len(examples)]
        starts = range(0, len(shard), BATCH)
        if skip < len(starts):
            order = np.random.default_rng([seed, turn]).permutation(len(shard))
            loaded = np.array(shard)
            for start in starts[skip:]:
                yield loaded[order[start : start + BATCH]]
        skip = max(skip - len(starts), 0)
        turn += 1
