"""The counting network: a CNN on each frame alone, then pooling that ignores order."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.ear.features import BINS, CHANNELS, FFT_SIZES, HOPS
from edge_daemon.ear.shredder import MAX_FRAMES, RATE
from edge_daemon.limits import MAX_TALKERS

# (channels, kernel, stride) of each convolution along frequency.
CONVOLUTIONS = ((64, 8, 4), (64, 3, 2), (64, 3, 1), (32, 3, 2))
WIDTH = 112
REFINEMENTS = 2
VOICE = 32
# The pitch comb reads the lowest 1.5 kHz of the 64 ms spectra.
_PITCH_CHANNELS = slice(HOPS[0], HOPS[0] + HOPS[1])
_PITCH_BINS = 96
_PITCHES = 96


class Outputs(NamedTuple):
    logits: Tensor  # (batch, count)
    sounding: Tensor  # (batch, frame): log(1 + voices sounding in the frame)
    led: Tensor  # (batch, frame): logit that one voice dominates the frame
    same_voice: Tensor  # (batch, frame, frame): logit that the same voice dominates both


class FrameEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs, bins = CHANNELS, BINS
        for outputs, kernel, stride in CONVOLUTIONS:
            padding = (kernel - stride + 1) // 2
            convolution = nn.Conv2d(inputs, outputs, (1, kernel), (1, stride), (0, padding))
            nn.init.kaiming_normal_(convolution.weight)
            layers += [convolution, nn.ReLU(inplace=True)]
            inputs, bins = outputs, bins // stride
        self.convolutions = nn.Sequential(*layers)
        self.comb = nn.Linear(_PITCH_BINS, _PITCHES)
        self.comb.weight.data = _harmonic_combs()
        nn.init.constant_(self.comb.bias, -0.2)
        self.pitch = nn.Linear(HOPS[1] * _PITCHES, WIDTH)
        self.texture = nn.Linear(inputs * bins, WIDTH * 2)
        self.level = nn.Linear(1, WIDTH)
        self.join = nn.Linear(3 * WIDTH, WIDTH)

    def forward(self, spectra: Tensor, levels: Tensor) -> Tensor:
        """Returns (batch * frame, WIDTH). Two dimensions export as Gemm, which quantizes well."""
        maps = self.convolutions(
            spectra.transpose(1, 2).contiguous(memory_format=torch.channels_last)
        )
        texture = self.texture(maps.permute(0, 2, 3, 1).reshape(-1, self.texture.in_features))
        low = spectra[:, :, _PITCH_CHANNELS, :_PITCH_BINS].reshape(-1, _PITCH_BINS)
        pitch = self.pitch(self.comb(low).relu().reshape(-1, HOPS[1] * _PITCHES))
        joined = self.join(torch.cat([texture.relu(), pitch.relu()], 1))
        encoded: Tensor = joined + self.level(3 * levels.reshape(-1, 1) + 1)
        return encoded


class Refinement(nn.Module):
    """A residual layer on each frame: depth at a sixth of a large convolution's cost."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.expand = nn.Linear(WIDTH, 2 * WIDTH)
        self.contract = nn.Linear(2 * WIDTH, WIDTH)
        # It starts by changing nothing, so it can be added to a trained network.
        nn.init.zeros_(self.contract.weight)
        nn.init.zeros_(self.contract.bias)

    def forward(self, frames: Tensor) -> Tensor:
        change: Tensor = self.contract(self.expand(self.norm(frames)).relu())
        return frames + change


class CountingNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode = FrameEncoder()
        self.norm = nn.LayerNorm(WIDTH)
        self.refine = nn.Sequential(*(Refinement() for _ in range(REFINEMENTS)))
        self.frame_head = nn.Linear(WIDTH, 2 + VOICE)
        self.widen = nn.Linear(WIDTH, 2 * WIDTH)
        self.likeness = nn.Linear(4, 2 * WIDTH)
        self.classify = nn.Sequential(
            nn.Linear(4 * WIDTH + 1, 128), nn.ReLU(), nn.Linear(128, MAX_TALKERS + 1)
        )

    def forward(self, spectra: Tensor, levels: Tensor) -> Outputs:
        """`spectra` is (batch, frame, channel, bin) and `levels` is (batch, frame)."""
        batch = len(levels)
        frames = self.refine(self.norm(self.encode(spectra, levels)))
        head = self.frame_head(frames).reshape(batch, -1, 2 + VOICE)
        sounding, led, voice = head.split([1, 1, VOICE], 2)
        voice = functional.normalize(voice, dim=2)
        same_voice = 10 * (voice @ voice.transpose(1, 2)) - 5

        # A voice that leads n frames gives each of them a share of 1/n, so the shares add up to
        # the number of voices.
        weight = led.sigmoid()
        alike = same_voice.sigmoid() @ weight
        unlike = weight.sum(1, keepdim=True) - alike
        likeness = weight * torch.cat([alike / 8, unlike / 8, 4 / (alike + 1), weight], 2)
        wide = (self.widen(frames) + self.likeness(likeness.reshape(-1, 4))).relu()
        wide = wide.reshape(batch, -1, 2 * WIDTH)
        length = torch.ones_like(levels).sum(1, keepdim=True) / MAX_FRAMES
        pooled = torch.cat([wide.mean(1), wide.amax(1) / 2, length], 1)
        return Outputs(self.classify(pooled), sounding[..., 0], led[..., 0], same_voice)


def _harmonic_combs() -> Tensor:
    """(pitch, bin): a starting point for training, one comb for each pitch from 70 to 400 Hz."""
    pitches_hz = 70 * (400 / 70) ** torch.linspace(0, 1, _PITCHES)[:, None]
    hz = torch.arange(_PITCH_BINS) * RATE / FFT_SIZES[1]
    combs = torch.cos(2 * torch.pi * hz / pitches_hz) * (hz > pitches_hz / 4) * (-hz / 1200).exp()
    return functional.normalize(combs - combs.mean(1, keepdim=True)) / 2
