"""Stored examples as tensors."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from edge_daemon.ear.shredder import MAX_FRAMES, frames_in
from edge_daemon.lab.scenes.turns import TALKER_S
from edge_daemon.lab.training.examples import FRONT_END, SPECTRUM_MIN, SPECTRUM_STEP, Examples
from edge_daemon.lab.training.optimiser import FAST_FLOAT
from edge_daemon.limits import MIN_WINDOW_S

# Reversing a frame in time reverses the order of its spectra at each resolution.
_CHANNELS = np.arange(sum(FRONT_END.hops))
_REVERSED = np.concatenate([part[::-1] for part in np.split(_CHANNELS, np.cumsum(FRONT_END.hops))])
SHORT_SHARE = 0.25


class Batch(NamedTuple):
    spectra: Tensor
    levels: Tensor
    echo: Tensor
    talkers: Tensor
    sounding: Tensor
    hidden: Tensor
    leader: Tensor
    speaker: Tensor
    speed: Tensor


def stored_spectra(steps: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    return steps.to(dtype).mul_(SPECTRUM_STEP).add_(SPECTRUM_MIN)


def as_batch(
    examples: Examples, frames: slice = slice(None), dtype: torch.dtype = torch.float32
) -> Batch:
    def field(name: str) -> Tensor:
        return torch.from_numpy(examples[name][:, frames].copy())

    levels = field("levels")
    return Batch(
        stored_spectra(field("spectra"), dtype),
        levels - levels.amax(1, keepdim=True),
        torch.from_numpy(examples["echo"].copy()),
        (field("spoken_s").sum(1) >= TALKER_S).sum(1),
        *map(field, ("sounding", "hidden", "leader", "speaker", "speed")),
    )


def augmented_batch(rng: Generator, examples: Examples) -> Batch:
    """Half the frames reversed afresh and, in some batches, a shorter window."""
    flipped = rng.random(examples["levels"].shape) < 0.5
    examples["spectra"][flipped] = examples["spectra"][flipped].take(_REVERSED, axis=1)
    short = rng.random() < SHORT_SHARE
    length = int(rng.integers(frames_in(MIN_WINDOW_S), MAX_FRAMES)) if short else MAX_FRAMES
    start = int(rng.integers(MAX_FRAMES - length + 1))
    return as_batch(examples, slice(start, start + length), FAST_FLOAT)
