"""Train the presence network, on top of a finished counter."""

from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from tqdm import tqdm, trange

from edge_daemon.ear.shredder import MAX_FRAMES, frames_in
from edge_daemon.lab.training.batches import SHORT_SHARE, stored_spectra
from edge_daemon.lab.training.network import CountingNetwork
from edge_daemon.lab.training.optimiser import FAST_FLOAT, fast_arithmetic, muon_and_adam
from edge_daemon.lab.training.presence_examples import PRESENCE_KINDS, WITH_SOMEBODY
from edge_daemon.lab.training.presence_network import SUMMARY, PresenceNetwork
from edge_daemon.limits import MIN_WINDOW_S

_BATCH = 200
# It always starts from nothing, so it needs these even when the counter is only fine-tuned.
_PASSES = 10
# The counter's layers stay within the CPU's cache at this size.
_COUNTED_AT_ONCE = 50
_LEARNING_RATE, _WEIGHT_DECAY, _WARMING_STEPS = 0.004, 0.15, 50


class CountedScenes(NamedTuple):
    """Scenes, with what the counter makes of them."""

    spectra: Tensor  # as stored, in bytes
    levels: Tensor
    bands: Tensor
    embeddings: Tensor
    pooled: Tensor
    kinds: Tensor

    def part(self, rows: Tensor | slice) -> "CountedScenes":
        return CountedScenes(*(field[rows] for field in self))

    @property
    def somebody(self) -> Tensor:
        return (self.kinds < len(WITH_SOMEBODY)).float()


def train_presence(
    counter: CountingNetwork, training: list[Path], validation: list[Path], seed: int
) -> PresenceNetwork:
    """Its logit is calibrated on the validation scenes."""
    shards = [heard(counter, path) for path in tqdm(training, "hearing")]
    scenes = sum(len(shard.kinds) for shard in shards)
    network = fit(shards, ceil(_PASSES * scenes / _BATCH), seed)
    calibrate_presence(network, [heard(counter, path) for path in validation])
    return network


@torch.no_grad()
def heard(counter: CountingNetwork, shard: Path) -> CountedScenes:
    examples = np.load(shard, mmap_mode="c")
    spectra, levels, echo, bands, kinds = (
        torch.from_numpy(examples[name]) for name in ("spectra", "levels", "echo", "bands", "kind")
    )
    embeddings, pooled = [], []
    for rows in torch.split(torch.arange(len(examples)), _COUNTED_AT_ONCE):
        with fast_arithmetic():
            outputs = counter(stored_spectra(spectra[rows], FAST_FLOAT), levels[rows], echo[rows])
        embeddings.append(outputs.embeddings.to(FAST_FLOAT))
        pooled.append(outputs.pooled)
    return CountedScenes(
        spectra, levels, bands, torch.cat(embeddings), torch.cat(pooled), kinds.long()
    )


def fit(shards: list[CountedScenes], steps: int, seed: int) -> PresenceNetwork:
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), PresenceNetwork()
    # Naming the kind of scene teaches the network more than yes or no. It is not exported.
    name_kind = nn.Linear(SUMMARY, len(PRESENCE_KINDS))
    learners = nn.ModuleList([network, name_kind])
    optimisers = muon_and_adam(learners, _WEIGHT_DECAY)
    for step in trange(steps, desc="presence", unit="step"):
        shard = shards[rng.integers(len(shards))]
        batch = shard.part(torch.from_numpy(rng.permutation(len(shard.kinds))[:_BATCH]))
        logits, summary = _judge(network, _sometimes_shorter(rng, batch))
        loss = functional.binary_cross_entropy_with_logits(logits, batch.somebody)
        loss = loss + 0.5 * functional.cross_entropy(name_kind(summary.float()), batch.kinds)
        learners.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        for optimiser in optimisers:
            warmth = min((step + 1) / _WARMING_STEPS, 1 - step / steps)
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * warmth
            optimiser.step()
    return network.eval()


@torch.no_grad()
def logits_of(network: PresenceNetwork, shards: list[CountedScenes]) -> Tensor:
    batches = (
        shard.part(slice(start, start + _BATCH))
        for shard in shards
        for start in range(0, len(shard.kinds), _BATCH)
    )
    return torch.cat([_judge(network, batch)[0] for batch in batches])


def calibrate_presence(network: PresenceNetwork, validation: list[CountedScenes]) -> None:
    """Sounds that it has never heard show how far its confidence should be cooled."""
    logits, truth = logits_of(network, validation), torch.cat([s.somebody for s in validation])
    loss = functional.binary_cross_entropy_with_logits
    temperature = min(np.arange(1, 4, 0.05).tolist(), key=lambda t: loss(logits / t, truth).item())
    for weight in network.head.parameters():
        weight.data /= temperature
    kinds = torch.cat([shard.kinds for shard in validation])
    said_yes = [
        f"{name} {(logits[kinds == kind] > 0).float().mean():.3f}"
        for kind, name in enumerate(PRESENCE_KINDS)
        if kind in kinds
    ]
    tqdm.write(
        f"presence: validation loss {loss(logits / temperature, truth):.4f} at temperature "
        f"{temperature:.2f}; share taken for somebody: {', '.join(said_yes)}"
    )


def _judge(network: PresenceNetwork, batch: CountedScenes) -> tuple[Tensor, Tensor]:
    spectra = stored_spectra(batch.spectra, FAST_FLOAT)
    with fast_arithmetic():
        logits, summary = network(spectra, *batch[1:-1])
    return logits[:, 0], summary


def _sometimes_shorter(rng: Generator, batch: CountedScenes) -> CountedScenes:
    """Fewer frames, among them the loudest, since that may hold the only sign of somebody."""
    if rng.random() >= SHORT_SHARE:
        return batch
    order = torch.from_numpy(rng.random(batch.levels.shape)) + (batch.levels == 0)
    kept = order.topk(int(rng.integers(frames_in(MIN_WINDOW_S), MAX_FRAMES))).indices
    frames = torch.arange(len(kept))[:, None], kept
    return batch._replace(
        **{name: getattr(batch, name)[frames] for name in ("spectra", "levels", "embeddings")}
    )
