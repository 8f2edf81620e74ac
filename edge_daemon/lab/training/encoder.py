"""The part of the network that hears each frame, against the window's steady background."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.training.examples import FRONT_END

WIDTH = 128
RESOLUTIONS = len(FRONT_END.hops)
LOUDNESS = 4
CHANNELS = sum(FRONT_END.hops)
# Dense layers shared between patches of neighbouring bins: convolutions that don't overlap, and
# so are plain matrix products. Each merge is (neighbours joined, width).
PATCH_BINS, PATCH_WIDTH = 8, 96
MERGES = ((2, 96), (2, 64))
PLACES = FRONT_END.bins // PATCH_BINS
# The pitch comb reads the lowest 1.5 kHz of the 64 ms spectra.
_PITCH_HOPS = FRONT_END.hops[1]
_PITCH_CHANNELS = slice(FRONT_END.hops[0], FRONT_END.hops[0] + _PITCH_HOPS)
_PITCH_BINS = 96
_PITCHES = 96


def loudness(levels: Tensor) -> Tensor:
    """(..., frame, LOUDNESS): each frame's level, by measures of which a burst moves few."""
    db = levels[..., None] * FRONT_END.level_range_db
    db = (db - db.topk(5, -2).values[..., 4:, :]).clamp(-60, 12)
    above_mean = db - db.mean(-2, keepdim=True)
    fine = (above_mean / 5).tanh()
    spread = ((fine * fine).mean(-2, keepdim=True) + 0.01).log()
    return torch.cat([db / 20, above_mean / 20, 2 * fine, (spread + 1.5).expand_as(db)], -1)


def loudness_in_the_clear(loud: Tensor, clear: Tensor) -> Tensor:
    """(..., frame, LOUDNESS): levels again, judged only against frames that no outburst hides."""
    shares = clear / (clear.sum(-2, keepdim=True) + 0.1)
    above_mean = loud[..., 1:2] - (shares * loud[..., 1:2]).sum(-2, keepdim=True)
    fine = (4 * above_mean).tanh()
    spread = ((shares * fine * fine).sum(-2, keepdim=True) + 0.01).log()
    return torch.cat([2 * clear - 2, above_mean, 2 * fine, (spread + 1.5).expand_as(fine)], -1)


def patches(spectra: Tensor, channels: int) -> Tensor:
    """(..., channel, bin) to (patch, channel * PATCH_BINS)."""
    split = spectra.reshape(-1, channels, PLACES, PATCH_BINS)
    return split.transpose(1, 2).reshape(-1, channels * PATCH_BINS)


class _Shift(nn.Module):
    """A module only so that the export can find this sum by name."""

    def forward(self, maps: Tensor, shift: Tensor) -> Tensor:
        return (maps + shift.to(maps.dtype)).relu_()


class FrameEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patch = nn.Linear(CHANNELS * PATCH_BINS, PATCH_WIDTH)
        self.background = nn.Linear(2 * RESOLUTIONS * PATCH_BINS, PATCH_WIDTH)
        nn.init.zeros_(self.background.weight)
        self.place = nn.Parameter(torch.zeros(PLACES * PATCH_WIDTH))
        self.shift = _Shift()
        self.merges = nn.ModuleList()
        inputs, places = PATCH_WIDTH, PLACES
        for neighbours, outputs in MERGES:
            self.merges.append(nn.Linear(neighbours * inputs, outputs))
            inputs, places = outputs, places // neighbours
        for layer in (self.patch, *self.merges):
            nn.init.kaiming_normal_(layer.weight)
        self.texture = nn.Linear(inputs * places, 2 * WIDTH)
        self.comb = nn.Linear(_PITCH_BINS, _PITCHES)
        self.comb.weight.data = _harmonic_combs()
        nn.init.constant_(self.comb.bias, -0.2)
        self.pitch = nn.Linear(_PITCH_HOPS * _PITCHES, WIDTH)
        self.timbre = nn.Linear(RESOLUTIONS * FRONT_END.bins // 2, WIDTH)
        self.join = nn.Linear(4 * WIDTH, WIDTH)
        self.level = nn.Linear(LOUDNESS, WIDTH)

    def forward(self, spectra: Tensor, means: Tensor, loud: Tensor) -> Tensor:
        """(..., frame, WIDTH). `means` is `spectra`, averaged over each resolution's hops."""
        windows = loud.shape[:-2]
        # A buzz or a fan's resonances are in every frame, and alone in the quiet ones.
        weights = (loud[..., None, :, 1] * torch.tensor([[0.0], [-4.0]])).softmax(-1)
        steady = weights @ means.reshape(*windows, -1, RESOLUTIONS * FRONT_END.bins)
        shift = self.background(patches(steady, 2 * RESOLUTIONS)).reshape(*windows, 1, -1)
        maps = self.patch(patches(spectra, CHANNELS)).reshape(*windows, -1, len(self.place))
        maps = self.shift(maps, shift + self.place)
        for merge in self.merges:
            maps = merge(maps.reshape(-1, merge.in_features)).relu_()
        low = spectra[..., _PITCH_CHANNELS, :_PITCH_BINS].reshape(-1, _PITCH_BINS)
        views = {
            self.texture: maps,
            self.pitch: self.comb(low).relu(),
            self.timbre: means[..., : FRONT_END.bins // 2],
        }
        heard = [
            of(view.reshape(*windows, -1, of.in_features)).relu() for of, view in views.items()
        ]
        encoded: Tensor = self.join(torch.cat(heard, -1)) + self.level(loud)
        return encoded


def _harmonic_combs() -> Tensor:
    """(pitch, bin): a starting point for training, one comb for each pitch from 70 to 450 Hz."""
    pitches_hz = 70 * (450 / 70) ** torch.linspace(0, 1, _PITCHES)[:, None]
    hz = torch.arange(_PITCH_BINS) * RATE / FRONT_END.fft_sizes[1]
    combs = torch.cos(2 * torch.pi * hz / pitches_hz) * (hz > pitches_hz / 4) * (-hz / 1200).exp()
    return functional.normalize(combs - combs.mean(1, keepdim=True)) / 2
