"""RawNet2 (Jung et al., 2020): sinc filters, residual blocks with feature-map scaling, a GRU."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.lab.audit.neural import EMBEDDING, NeuralVerifier, embedding_layer
from edge_daemon.lab.audit.verifiers.sincnet import SincFilters

_WIDTHS = (64, 64, 64, 64, 64, 96, 96)
# After each block. They leave one step of the GRU for each shred, as the original has for 137 ms.
_MOMENTS, _POOLS = 16, (2, 2, 2, 2, 1, 1)
_REMEMBERED = 128
_SLOPE = 0.3
_SEGMENT = 4  # shreds


class RawNet2(NeuralVerifier):
    batch, shreds = 48, _SEGMENT

    def make_network(self) -> nn.Module:
        return _RawNet()


class FeatureMapScaling(nn.Module):
    """Each filter is multiplied by a gate, and then has it added. All the filters set the gates."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        """(clip, time, filter)"""
        gates: Tensor = self.gates(maps.mean(1, keepdim=True)).sigmoid()
        return maps * gates + gates


class _RawNetBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, pool: int) -> None:
        super().__init__()
        self.change = nn.Sequential(
            nn.BatchNorm2d(inputs), nn.LeakyReLU(_SLOPE),
            nn.Conv2d(inputs, outputs, (3, 1), padding=(1, 0), bias=False),
            nn.BatchNorm2d(outputs), nn.LeakyReLU(_SLOPE),
            nn.Conv2d(outputs, outputs, (3, 1), padding=(1, 0), bias=False),
        )  # fmt: skip
        nn.init.zeros_(self.change.get_parameter("5.weight"))
        self.keep = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)
        self.scale = FeatureMapScaling(outputs)
        self._pool = pool

    def forward(self, maps: Tensor) -> Tensor:
        """(clip, time, filter). As an image with its filters last, which is much the quickest."""
        image = maps[:, :, None].permute(0, 3, 1, 2)
        pooled = functional.max_pool2d(self.keep(image) + self.change(image), (self._pool, 1))
        scaled: Tensor = self.scale(pooled.permute(0, 2, 3, 1).flatten(2))
        return scaled


class _RawNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.filters = SincFilters(_WIDTHS[0], _MOMENTS)
        shapes = zip(pairwise(_WIDTHS), _POOLS, strict=True)
        self.blocks = nn.Sequential(*(_RawNetBlock(*widths, pool) for widths, pool in shapes))
        self.norm = nn.LayerNorm(_WIDTHS[-1])
        self.gru = nn.GRU(_WIDTHS[-1], _REMEMBERED, batch_first=True)
        self.embed = embedding_layer(_REMEMBERED)

    def forward(self, shreds: Tensor) -> Tensor:
        """(clip, shred, sample) to (clip, embedding): the mean over its segments."""
        levels = self.filters(shreds)
        places = torch.arange(-(-shreds.shape[1] // _SEGMENT) * _SEGMENT) % shreds.shape[1]
        segments = levels[:, places].reshape(-1, _SEGMENT * _MOMENTS, _WIDTHS[0])
        states = self.gru(self.norm(self.blocks(segments)).float())[0].mean(1)
        embeddings: Tensor = self.embed(states).reshape(len(shreds), -1, EMBEDDING)
        return embeddings.mean(1)
