"""What validation scenes say of a trained network: its loss, its temperature and its errors."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from edge_daemon.array_types import Doubles
from edge_daemon.lab.training.batches import as_batch
from edge_daemon.lab.training.examples import KINDS
from edge_daemon.lab.training.losses import counting_loss
from edge_daemon.lab.training.network import CountingNetwork
from edge_daemon.lab.training.optimiser import fast_arithmetic
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.protocol.count import ConfusionTables

# Real rooms are empty far more often than training scenes. Odds above this miss more of the
# validation meeting's talk.
EMPTY_ODDS = 1.5
# Real talk is livelier than any scene's, and its loud moments pass for outbursts. So the log odds
# that a frame is clear are raised, by as much as mends the validation meeting.
_CLEAR_LOG_ODDS = 2.0
_BATCH = 50
_AT_ONCE = torch.tensor([kind in ("chorus", "crowd", "empty", "behind_wall") for kind in KINDS])


class Predictions(NamedTuple):
    logits: Tensor
    talkers: Tensor
    kinds: Tensor
    pooled: Tensor


@torch.no_grad()
def predict(network: CountingNetwork, shards: list[Path]) -> Predictions:
    rows = []
    for shard in (np.load(path, mmap_mode="r") for path in shards):
        for start in range(0, len(shard), _BATCH):
            batch = as_batch(some := shard[start : start + _BATCH])
            with fast_arithmetic():
                outputs = network(batch.spectra, batch.levels, batch.echo)
            kinds = torch.tensor(some["kind"].tolist())
            rows.append((outputs.logits, batch.talkers, kinds, outputs.pooled))
    return Predictions(*(torch.cat(column) for column in zip(*rows, strict=True)))


@torch.no_grad()
def _reweigh_echo(network: CountingNetwork, pooled: Tensor, talkers: Tensor) -> Tensor:
    """Weight decay leaves so rare an input too little say. Returns the new logits."""

    def logits(factor: float) -> Tensor:
        classified: Tensor = network.classify(
            torch.column_stack([pooled[:, :-1], factor * pooled[:, -1]])
        )
        return classified

    best = min(
        np.arange(1, 3, 0.1).tolist(), key=lambda f: counting_loss(logits(f), talkers).item()
    )
    reweighed = logits(best)
    network.state_dict()["classify.0.weight"][:, -1] *= best
    return reweighed


def calibrate(network: CountingNetwork, validation: list[Path]) -> tuple[float, ConfusionTables]:
    """Fits the echo's weight and the temperature, and favours clear frames and an empty room."""
    network.screen.head.bias.data += _CLEAR_LOG_ODDS
    _, talkers, kinds, pooled = predict(network, validation)
    logits = _reweigh_echo(network, pooled, talkers)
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

    meetings = kinds == list(KINDS).index("meeting")
    return temperature, ConfusionTables(mean_posteriors(meetings), mean_posteriors(_AT_ONCE[kinds]))
