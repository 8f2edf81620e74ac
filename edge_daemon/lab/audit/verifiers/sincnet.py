"""A SincNet front end (Ravanelli and Bengio, 2018) on the x-vector network."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.ear.shredder import FRAME, RATE
from edge_daemon.lab.audit.neural import NeuralVerifier
from edge_daemon.lab.audit.verifiers.xvector import XVectorNetwork

TAPS = 257
# Only the size of each band's output is used, so one sample in fourteen is enough.
_STRIDE = 14
_FILTERS, _MOMENTS = 64, 8
_LOWEST_HZ, _HIGHEST_HZ, _NARROWEST_HZ = 50, 7600, 20


def band_passes(low_hz: Tensor, high_hz: Tensor) -> Tensor:
    """(filter, tap): each the difference of two ideal low-passes, under a Hamming window."""
    taps = torch.arange(TAPS) - TAPS // 2
    low, high = (2 * hz[:, None] / RATE for hz in (low_hz, high_hz))
    ideal = high * torch.sinc(high * taps) - low * torch.sinc(low * taps)
    return ideal * torch.hamming_window(TAPS, periodic=False)


class SincFilters(nn.Module):
    """Band-passes of which only the edges are learned. They start evenly spaced in mels."""

    def __init__(self, filters: int, moments: int) -> None:
        super().__init__()
        ends = torch.tensor([_LOWEST_HZ, _HIGHEST_HZ]).div(700).log1p().tolist()
        edges_hz = 700 * torch.linspace(ends[0], ends[1], filters + 1).expm1()
        # As logarithms, so that one learning rate suits the bass and the treble.
        self.log_low = nn.Parameter(edges_hz[:-1].log())
        self.log_width = nn.Parameter(edges_hz.diff().log())
        self._moments = moments

    def forward(self, shreds: Tensor) -> Tensor:
        """(clip, shred, sample) to (clip, shred, moment, filter): each band's log level."""
        low_hz = self.log_low.exp().clamp(max=RATE / 2 - _NARROWEST_HZ)
        high_hz = (low_hz + _NARROWEST_HZ + self.log_width.exp()).clamp(max=RATE / 2)
        filters = band_passes(low_hz, high_hz)[:, None]
        bands = functional.conv1d(shreds.reshape(-1, 1, FRAME), filters, stride=_STRIDE).abs()
        levels = bands.reshape(*shreds.shape[:2], len(filters), self._moments, -1).mean(4)
        return (levels.float().mT + 1e-5).log() / 2 + 3.5


class SincXVectors(NeuralVerifier):
    batch, shreds = 32, 8

    def make_network(self) -> nn.Module:
        return nn.Sequential(SincFilters(_FILTERS, _MOMENTS), XVectorNetwork(_FILTERS))
