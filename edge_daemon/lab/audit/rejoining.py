"""Put shreds back in order: by their seams, or by a learned model of what follows what.

Frame i forwards is piece 2i and backwards is piece 2i + 1. A score matrix says how well each
piece is followed by each other.
"""

from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np
import scipy.linalg
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy.special import log_softmax
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.lab.audit.fitting import fit, seed_torch
from edge_daemon.lab.audit.material import LEVEL_DB
from edge_daemon.lab.scenes.signals import at_level
from edge_daemon.lab.shredding import CONDITIONS, shred_whole
from edge_daemon.lab.spectra import log_bands, power_spectra

_ORDER = 32
_CONTEXT = 384
_ACROSS = 24
_FINE_BINS = 96


def in_order(samples: Floats, condition: str) -> Floats:
    """The frames as they were before the shuffle and the reversal."""
    steps = replace(CONDITIONS[condition], shuffle=False, reverse=False)
    return shred_whole(at_level(samples, LEVEL_DB), steps, Random(0))


def pieces(frames: Floats) -> Floats:
    return np.stack([frames, frames[:, ::-1]], axis=1).reshape(-1, frames.shape[1])


def true_pieces(shreds: Floats, ordered: Floats) -> list[int]:
    """For each frame in the true order, the piece of `shreds` that it is."""
    candidates = pieces(shreds)
    return [int(np.abs(candidates - frame).max(axis=1).argmin()) for frame in ordered]


def seam_scores(frames: Floats) -> Doubles:
    """How well a linear predictor fitted on a piece's end foretells the next piece's start."""
    both = pieces(frames).astype(float)
    surprise = np.zeros((len(both), len(both)))
    for row, piece in enumerate(both):
        history = sliding_window_view(piece[-_CONTEXT:], _ORDER + 1)
        past, present = history[:, :-1], history[:, -1]
        gram = past.T @ past
        ridge = (1e-7 * gram.trace() / _ORDER + 1e-14) * np.eye(_ORDER)
        predictor = scipy.linalg.solve(gram + ridge, past.T @ present, assume_a="pos")
        usual = np.mean((present - past @ predictor) ** 2) + 1e-14
        joined = np.hstack([np.tile(piece[-_ORDER:], (len(both), 1)), both[:, :_ACROSS]])
        across = sliding_window_view(joined, _ORDER + 1, axis=1)
        error = np.mean((across[..., -1] - across[..., :-1] @ predictor) ** 2, axis=1)
        surprise[row] = np.log1p(error / usual)
    # The same seam, crossed backwards.
    flipped = np.arange(len(both)) ^ 1
    return _against_rivals(-3 * (surprise + surprise[flipped][:, flipped].T))


def _against_rivals(scores: Doubles) -> Doubles:
    """A join is only as good as its lead over the others that either piece could make."""
    scores = scores - 1e3 * np.kron(np.eye(len(scores) // 2), np.ones((2, 2)))
    return np.asarray(log_softmax(scores, 0) + log_softmax(scores, 1))


def chain(scores: Doubles, may_reverse: bool) -> list[int]:
    """Greedily make the best joins that still allow one chain through every frame."""
    frames = len(scores) // 2
    following: dict[int, int] = {}
    group = list(range(frames))
    for flat in np.argsort(-scores, axis=None):
        first, second = divmod(int(flat), len(scores))
        taken = first in following or second ^ 1 in following
        if (
            taken
            or group[first // 2] == group[second // 2]
            or (not may_reverse and (first | second) & 1)
        ):
            continue
        following[first], following[second ^ 1] = second, first ^ 1
        merged = group[second // 2]
        group = [group[first // 2] if member == merged else member for member in group]
    # Each chain has a mirror image; without reversal, take the one that runs forwards.
    order = [
        next(p for p in range(0, len(scores), 1 if may_reverse else 2) if p ^ 1 not in following)
    ]
    while order[-1] in following:
        order.append(following[order[-1]])
    return order


def the_right_way_round(order: list[int], truth: list[int]) -> list[int]:
    """An attacker would listen both ways, so grant the direction that most frames have right."""
    mostly_right = 2 * len(set(order) & set(truth)) >= len(truth)
    return order if mostly_right else [piece ^ 1 for piece in reversed(order)]


def joins_restored(order: list[int], truth: list[int]) -> float:
    true_joins = set(pairwise(truth))
    made = pairwise(order)
    return sum((a, b) in true_joins or (b ^ 1, a ^ 1) in true_joins for a, b in made) / len(
        true_joins
    )


def joins_by_chance(truth: list[int], may_reverse: bool) -> float:
    guesses = np.random.default_rng(len(truth)).random((20, 2 * len(truth), 2 * len(truth)))
    return float(np.mean([joins_restored(chain(some, may_reverse), truth) for some in guesses]))


class LearnedRejoiner:
    """Embeds each piece's end and start, so that true neighbours lie close together.

    It takes a window as (frame, moment, feature). A backward piece has its moments flipped.
    """

    def __init__(self, rng: Generator, windows: list[Tensor], steps: int) -> None:
        """`windows` are in their true order."""
        seed_torch(rng)
        self._network = _PieceNetwork(*windows[0].shape[1:])

        def loss() -> Tensor:
            scores = self._network(
                torch.stack([windows[i] for i in rng.integers(len(windows), size=8)])
            )
            truth = torch.arange(2, scores.shape[1], 2).expand(len(scores), -1)
            onwards = functional.cross_entropy(scores[:, :-2:2].mT, truth)
            return onwards + functional.cross_entropy(scores[:, :, 2::2], truth - 2)

        fit(self._network, loss, steps)

    def scores(self, window: Tensor) -> Doubles:
        return _against_rivals(self._network(window[None])[0].double().numpy())


class _PieceNetwork(nn.Module):
    def __init__(self, moments: int, features: int) -> None:
        super().__init__()
        width = 448 // moments
        self.moment = nn.Sequential(nn.LayerNorm(features), nn.Linear(features, width), nn.GELU())
        self.piece = nn.Sequential(
            nn.Linear(moments * (width + 1), 192), nn.GELU(), nn.Linear(192, 128)
        )

    def forward(self, frames: Tensor) -> Tensor:
        """(window, frame, moment, feature) to (window, piece, next piece)."""
        frames = frames.float()
        moments = torch.cat([self.moment(frames), frames[..., -1:] / 3], 3)
        both = torch.stack([moments, moments.flip(2)], 2).flatten(1, 2).flatten(2)
        end, start = self.piece(both).chunk(2, 2)
        own_frame = torch.eye(frames.shape[1]).repeat_interleave(2, 0).repeat_interleave(2, 1)
        scores: Tensor = -torch.cdist(end, start).square() / 4 - 1e4 * own_frame
        return scores


def describe(frames: Floats) -> Tensor:
    """(frame, moment, feature): harmonics, the envelope and, last, the level."""
    power = power_spectra(frames)
    parts = [np.log(power[..., :_FINE_BINS] + 1e-7), log_bands(power, 24), log_bands(power, 1)]
    return torch.from_numpy(np.concatenate(parts, axis=2)).half()
