"""The counting network: encode each frame, gather the frames of each voice, pool, classify."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.ear.shredder import MAX_FRAMES
from edge_daemon.lab.training.encoder import (
    LOUDNESS,
    RESOLUTIONS,
    WIDTH,
    FrameEncoder,
    loudness,
    loudness_in_the_clear,
)
from edge_daemon.lab.training.examples import FRONT_END
from edge_daemon.limits import MAX_TALKERS

ROUNDS = 2
VOICE = 32
POOLED = 2 * WIDTH + 2
_BANDS = 2 * RESOLUTIONS
_PAIR = 16
_SCREEN = 32
_SHARE_SCALES = (1 / 8, 1 / 8, 4, 1)
_SHARES = len(_SHARE_SCALES)


class Comparison(NamedTuple):
    led: Tensor  # (batch, frame): logit that one voice dominates the frame
    same_voice: Tensor  # (batch, frame, frame): logit that the same voice dominates both


class NetworkOutputs(NamedTuple):
    logits: Tensor  # (batch, count)
    embeddings: Tensor  # (batch, frame, WIDTH): each frame before it meets the others
    pooled: Tensor  # (batch, feature): what the classifier sees
    gathered: Tensor  # (batch, frame, WIDTH): each frame after it has met the others
    comparisons: list[Comparison]
    clear: Tensor  # (batch, frame): logit that no outburst hides the frame


class Refinement(nn.Module):
    """A residual layer on each frame: depth at a sixth of a large convolution's cost."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.expand = nn.Linear(WIDTH, 2 * WIDTH)
        self.contract = nn.Linear(2 * WIDTH, WIDTH)
        nn.init.zeros_(self.contract.weight)

    def forward(self, frames: Tensor) -> Tensor:
        change: Tensor = self.contract(self.expand(self.norm(frames)).relu())
        return frames + change


class Resemblance(nn.Module):
    """Correlates every two frames' spectra. A seat's echoes and a microphone mark them alike."""

    def __init__(self) -> None:
        super().__init__()
        self.pair = nn.Linear(_BANDS + 2, _PAIR)
        self.verdicts = nn.Linear(_PAIR, ROUNDS)
        nn.init.constant_(self.verdicts.bias, -4)
        self.summary = nn.Linear(_PAIR, WIDTH)

    def forward(self, means: Tensor, loud: Tensor) -> tuple[Tensor, Tensor]:
        """Evidence for each round, (..., round, frame, frame), and a summary for each frame."""
        windows, frames = loud.shape[:-2], loud.shape[-2]
        bands = means.reshape(*windows, -1, _BANDS, FRONT_END.bins // 2).transpose(-3, -2)
        bands = functional.layer_norm(bands, [FRONT_END.bins // 2], eps=1e-3)
        correlations = bands @ bands.transpose(-2, -1) * (10 / FRONT_END.bins)
        mine = loud[..., None, :, :1]
        theirs = mine.transpose(-2, -1)
        facts = torch.cat([correlations, (mine - theirs).abs(), torch.minimum(mine, theirs)], -3)
        pairs = _down_columns(self.pair, facts.reshape(*windows, _BANDS + 2, -1)).relu()
        evidence = _down_columns(self.verdicts, pairs).reshape(*windows, ROUNDS, frames, -1)
        usual = pairs.reshape(*windows, _PAIR, frames, -1).mean(-1)
        return evidence, self.summary(usual.transpose(-2, -1))


def _down_columns(layer: nn.Linear, columns: Tensor) -> Tensor:
    """The layer on (..., feature, pair): turning so many pairs into rows would take longer."""
    return layer.weight @ columns + layer.bias[:, None]


class Screening(nn.Module):
    """Finds the frames that a laugh or a bang has drowned, so that the rest decide the count."""

    def __init__(self) -> None:
        super().__init__()
        self.weigh = nn.Sequential(nn.Linear(WIDTH, _SCREEN), nn.ReLU())
        self.head = nn.Linear(2 * _SCREEN, 1)
        nn.init.constant_(self.head.bias, 3)

    def forward(self, frames: Tensor) -> Tensor:
        """(..., frame, 1): the logit that each frame is clear."""
        own = self.weigh(frames)
        clear: Tensor = self.head(torch.cat([own, (own - own.mean(-2, keepdim=True)).relu()], -1))
        return clear.float()


class Gathering(nn.Module):
    """Tells each frame about the others of its voice, and about the whole window."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, 1 + VOICE)
        self.expand = nn.Linear(2 * WIDTH, 2 * WIDTH)
        self.context = nn.Linear(WIDTH, 2 * WIDTH)
        self.likeness = nn.Linear(_SHARES, 2 * WIDTH)
        self.contract = nn.Linear(2 * WIDTH, WIDTH)
        nn.init.zeros_(self.contract.weight)

    def forward(self, frames: Tensor, evidence: Tensor, mean: Tensor) -> tuple[Tensor, Comparison]:
        """`mean` is a row of weights that averages over the clear frames."""
        normed = self.norm(frames)
        led, voice = self.head(normed).float().split([1, VOICE], -1)
        voice = functional.layer_norm(voice, [VOICE])
        same_voice = (voice @ voice.transpose(-2, -1) * (8 / VOICE)).float() + evidence

        # A voice that leads n frames gives each of them a share of 1/n, so the shares add up to
        # the number of voices.
        weight = led.sigmoid()
        fellows = same_voice.sigmoid() * weight.transpose(-2, -1)
        alike = fellows.sum(-1, keepdim=True)
        unlike = weight.sum(-2, keepdim=True) - alike
        share = (alike + 1).reciprocal()
        shares = torch.cat([alike, unlike, share, weight], -1) * torch.tensor(_SHARE_SCALES)
        wide = self.expand(torch.cat([normed, (fellows * share) @ normed], -1))
        wide = wide + self.likeness(weight * shares) + self.context(mean @ normed)
        return frames + self.contract(wide.relu()), Comparison(led[..., 0], same_voice)


class CountingNetwork(nn.Module):
    averaging: Tensor

    def __init__(self) -> None:
        super().__init__()
        hops = torch.tensor(FRONT_END.hops)
        averaging = torch.diag(1 / hops).repeat_interleave(hops, 1)
        self.register_buffer("averaging", averaging, persistent=False)
        self.encode = FrameEncoder()
        self.resemblance = Resemblance()
        self.refine = nn.Sequential(nn.LayerNorm(WIDTH), Refinement())
        self.screen = Screening()
        self.relevel = nn.Linear(LOUDNESS, WIDTH)
        self.gather = nn.ModuleList(Gathering() for _ in range(ROUNDS))
        self.widen = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.classify = nn.Sequential(
            nn.Linear(POOLED, 96), nn.ReLU(), nn.Linear(96, MAX_TALKERS + 1)
        )

    def forward(self, spectra: Tensor, levels: Tensor, echo: Tensor) -> NetworkOutputs:
        """`spectra` is (..., frame, channel, bin), `levels` (..., frame) and `echo` (...).

        A lone window has no batch axis. Its layers then export as Gemm, which quantizes well.
        """
        means, loud = self.averaging @ spectra, loudness(levels)
        embeddings = self.refine(self.encode(spectra, means, loud))
        evidence, summary = self.resemblance(means, loud)
        frames, comparisons = embeddings + summary, []
        clear_logits = self.screen(frames)
        clear = clear_logits.sigmoid()
        heard = clear.sum(-2, keepdim=True)
        mean = (clear / (heard + 0.1)).transpose(-2, -1)
        frames = frames + self.relevel(loudness_in_the_clear(loud, clear))
        for number, gather in enumerate(self.gather):
            frames, comparison = gather(frames, evidence[..., number, :, :], mean)
            comparisons.append(comparison)
        wide = self.widen(frames).float() * clear
        usual, length = wide.sum(-2) / (heard[..., 0] + 0.1), heard[..., 0] / MAX_FRAMES
        pooled = torch.cat([2 * usual, wide.amax(-2) / 2, length, 4 * echo[..., None]], -1)
        pooled = pooled.reshape(-1, POOLED)
        with torch.autocast("cpu", enabled=False):
            logits = self.classify(pooled)
        return NetworkOutputs(logits, embeddings, pooled, frames, comparisons, clear_logits[..., 0])
