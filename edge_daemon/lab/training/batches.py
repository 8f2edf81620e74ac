"""Stored examples as tensors, and the loss on them."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from edge_daemon.ear.features import HOPS
from edge_daemon.ear.shredder import MAX_FRAMES, frames_in
from edge_daemon.lab.scenes.turns import TALKER_S
from edge_daemon.lab.training.network import Outputs
from edge_daemon.lab.training.shards import SPECTRUM_MIN, SPECTRUM_STEP, Examples
from edge_daemon.limits import MAX_TALKERS, MIN_WINDOW_S

# Reversing a frame in time reverses the order of its spectra at each resolution.
_REVERSED = np.concatenate([part[::-1] for part in np.split(np.arange(sum(HOPS)), np.cumsum(HOPS))])


class Batch(NamedTuple):
    spectra: Tensor
    levels: Tensor
    talkers: Tensor
    sounding: Tensor
    leader: Tensor


def as_batch(examples: Examples, frames: slice = slice(None)) -> Batch:
    def field(name: str) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(examples[name][:, frames]))

    levels = field("levels")
    return Batch(
        field("spectra").float().mul_(SPECTRUM_STEP).add_(SPECTRUM_MIN),
        levels - levels.amax(1, keepdim=True),
        (field("spoken_s").sum(1) >= TALKER_S).sum(1),
        field("sounding"),
        field("leader"),
    )


def augmented_batch(rng: Generator, examples: Examples) -> Batch:
    """Half the frames reversed afresh and, in a third of batches, a shorter window."""
    flipped = rng.random(examples["levels"].shape) < 0.5
    examples["spectra"][flipped] = examples["spectra"][flipped][:, _REVERSED]
    short = rng.random() < 1 / 3
    length = int(rng.integers(frames_in(MIN_WINDOW_S), MAX_FRAMES)) if short else MAX_FRAMES
    start = int(rng.integers(MAX_FRAMES - length + 1))
    return as_batch(examples, slice(start, start + length))


def counting_loss(logits: Tensor, talkers: Tensor) -> Tensor:
    """Cross-entropy, plus the ranked probability score, which knows that 4 is near 5."""
    at_most = (talkers[:, None] <= torch.arange(MAX_TALKERS + 1)).float()
    ranked = (logits.softmax(1).cumsum(1) - at_most).square().sum(1).mean()
    return functional.cross_entropy(logits, talkers) + 0.5 * ranked


def frame_loss(outputs: Outputs, batch: Batch) -> Tensor:
    """Targets for every frame and pair of frames: far more to learn from than one count."""
    led = batch.leader >= 0
    pairs = (led[:, :, None] & led[:, None, :]).float() * (1 - torch.eye(led.shape[1]))
    same = (batch.leader[:, :, None] == batch.leader[:, None, :]).float()
    binary = functional.binary_cross_entropy_with_logits
    return (
        4
        * functional.smooth_l1_loss(
            outputs.sounding, batch.sounding.clamp(max=14).log1p(), beta=0.3
        )
        + binary(outputs.led, led.float())
        + 2 * binary(outputs.same_voice, same, pairs, reduction="sum") / (pairs.sum() + 1)
    )
