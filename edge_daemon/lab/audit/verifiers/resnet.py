"""A ResNet34 on 40 log-mel bands, meta-learned on long and short segments (Kye et al., 2020)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.array_types import Floats
from edge_daemon.lab.audit.neural import Lessons, NeuralVerifier, embedding_layer, mean_and_spread
from edge_daemon.lab.spectra import log_bands, power_spectra

_BANDS = 40
_STAGES = ((3, 16), (4, 24), (6, 32), (3, 64))  # blocks, and their width
_WAYS, _SUPPORT_SHREDS, _QUERY_SHREDS = 16, 12, 5


def nearness_loss(embeddings: Tensor, centres: Tensor, own: Tensor) -> Tensor:
    """Cross-entropy over cosines, each scaled by the length of its embedding."""
    return functional.cross_entropy(embeddings @ functional.normalize(centres).T, own)


def episode_loss(support: Tensor, queries: Tensor, centres: Tensor, speakers: Tensor) -> Tensor:
    """One long and one short segment of each speaker. The long one is that speaker's prototype."""
    among_prototypes = nearness_loss(queries, support, torch.arange(len(support)))
    among_all = nearness_loss(torch.cat([support, queries]), centres, speakers.repeat(2))
    return among_prototypes + among_all


class MetaResNet34(NeuralVerifier):
    def make_network(self) -> nn.Module:
        return _ResNet()

    def describe(self, clips: list[Floats]) -> list[Tensor]:
        bands = (log_bands(power_spectra(clip), _BANDS) for clip in clips)
        return [torch.from_numpy((some + 3) / 3).half() for some in bands]

    def loss(self, lessons: Lessons, centres: Tensor) -> Tensor:
        rng, owners = lessons.rng, lessons.speakers.numpy()
        speakers = rng.permutation(len(centres))[:_WAYS]
        long, short = np.transpose(
            [rng.choice(np.flatnonzero(owners == one), 2, replace=False) for one in speakers]
        )
        support = self.forward(lessons.crops(long, _SUPPORT_SHREDS))
        queries = self.forward(lessons.crops(short, _QUERY_SHREDS))
        return episode_loss(support, queries, centres, torch.from_numpy(speakers))


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    weights = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(weights, nn.BatchNorm2d(outputs))


class _ResNetBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first, self.second = (
            _convolution(inputs, outputs, 3, stride),
            _convolution(outputs, outputs),
        )
        self.keep = nn.Identity() if stride == 1 else _convolution(inputs, outputs, 1, stride)
        nn.init.constant_(self.second.get_parameter("1.weight"), 0.2)

    def forward(self, maps: Tensor) -> Tensor:
        changed: Tensor = self.second(self.first(maps).relu_()) + self.keep(maps)
        return changed.relu_()


class _ResNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [width for blocks, width in _STAGES for _ in range(blocks)]
        self.stem = _convolution(1, widths[0], 5, stride=2)
        self.blocks = nn.Sequential(*map(_ResNetBlock, [widths[0], *widths], widths))
        self.embed = embedding_layer(2 * widths[-1] * -(-_BANDS // 2 ** len(_STAGES)))

    def forward(self, bands: Tensor) -> Tensor:
        """(clip, shred, moment, band) to (clip, embedding)."""
        maps = self.stem(bands.flatten(1, 2)[:, None]).relu_()
        maps = self.blocks(maps.contiguous(memory_format=torch.channels_last))
        embedding: Tensor = self.embed(mean_and_spread(maps.permute(0, 2, 3, 1).flatten(2)))
        return embedding
