"""An x-vector network: time-delay layers within each shred, statistics pooling, then PLDA."""

import numpy as np
import torch
from torch import Tensor, nn

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.audit.neural import NeuralVerifier, embedding_layer, mean_and_spread
from edge_daemon.lab.spectra import log_bands, power_spectra

_FINE_BINS, _BANDS, _WIDTH = 96, 40, 128
_MASKED = 8


class XVectors(NeuralVerifier):
    def make_network(self) -> nn.Module:
        return XVectorNetwork(_FINE_BINS + _BANDS)

    def describe(self, clips: list[Floats]) -> list[Tensor]:
        return [log_spectra(clip, RATE) for clip in clips]


class XVectorNetwork(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.moment = nn.Sequential(nn.Linear(features, _WIDTH), nn.ReLU())
        self.delay = nn.Sequential(
            nn.LayerNorm(3 * _WIDTH), nn.Linear(3 * _WIDTH, _WIDTH), nn.ReLU(),
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 2 * _WIDTH), nn.ReLU(),
        )  # fmt: skip
        self.embed = embedding_layer(4 * _WIDTH)

    def forward(self, spectra: Tensor) -> Tensor:
        """(clip, shred, moment, feature) to (clip, embedding)."""
        if self.training:
            place = torch.arange(spectra.shape[3]) - torch.randint(spectra.shape[3] - _MASKED, ())
            spectra = spectra * ((place < 0) | (place >= _MASKED))
        moments = self.moment(spectra)
        in_threes = torch.cat([moments[:, :, :-2:2], moments[:, :, 1:-1:2], moments[:, :, 2::2]], 3)
        embedding: Tensor = self.embed(mean_and_spread(self.delay(in_threes).flatten(1, 2)))
        return embedding


def log_spectra(frames: Floats, rate: int) -> Tensor:
    """(shred, moment, feature): the harmonics up to 3 kHz, then mel bands, every 16 ms."""
    power = power_spectra(frames, 512 * rate // RATE, 256 * rate // RATE)
    parts = [np.log(power[..., :_FINE_BINS] + 1e-6), log_bands(power, _BANDS, rate=rate)]
    return torch.from_numpy((np.concatenate(parts, axis=2) + 3) / 3).half()
