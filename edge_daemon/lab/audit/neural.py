"""What the trained speaker networks share: crops, pooling, a margin loss, and LDA with PLDA."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.array_types import Doubles, Floats, Integers
from edge_daemon.lab.audit.fitting import fast_arithmetic, fit, seed_torch
from edge_daemon.lab.audit.plan import Size
from edge_daemon.lab.audit.verifier import LdaPlda, TrainingSet

EMBEDDING = 96
_MARGIN, _SCALE = 0.15, 20
_SHREDS_AT_ONCE = 512


def mean_and_spread(hidden: Tensor) -> Tensor:
    """(clip, time, feature) to (clip, 2 * feature)."""
    mean = hidden.mean(1, dtype=torch.float32)
    variance = hidden.square().mean(1, dtype=torch.float32) - mean.square()
    return torch.cat([mean, variance.clamp(min=1e-5).sqrt()], 1)


def embedding_layer(pooled: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm1d(pooled), nn.Linear(pooled, EMBEDDING))


def margin_loss(embeddings: Tensor, centres: Tensor, speakers: Tensor) -> Tensor:
    """Additive-margin softmax: a voice must be nearer its own centre, by a margin."""
    cosines = functional.normalize(embeddings) @ functional.normalize(centres).T
    margins = _MARGIN * functional.one_hot(speakers, len(centres))
    return functional.cross_entropy(_SCALE * (cosines - margins), speakers)


class Lessons:
    """The training clips as a network takes them. They already have rooms and noise added."""

    def __init__(self, rng: Generator, clips: list[Tensor], speakers: Integers) -> None:
        self.rng, self.clips = rng, clips
        self.speakers = torch.from_numpy(np.unique(speakers, return_inverse=True)[1])

    def crops(self, chosen: Integers, shreds: int) -> Tensor:
        starts = self.rng.integers([len(self.clips[i]) - shreds + 1 for i in chosen])
        runs = [self.clips[i][start:][:shreds] for i, start in zip(chosen, starts, strict=True)]
        return torch.stack(runs)


class NeuralVerifier:
    """A subclass gives the network, and what it is shown of a clip."""

    batch, shreds = 48, 10
    make_network: Callable[[], nn.Module]  # (clip, shred, ...) to (clip, EMBEDDING)

    def __init__(self, rng: Generator, training: TrainingSet, size: Size) -> None:
        lessons = Lessons(rng, self.describe(training.clips), training.speakers)
        seed_torch(rng)
        self._network = self.make_network()
        whole = nn.ModuleList([self._network])
        centres = torch.randn(int(lessons.speakers.max()) + 1, EMBEDDING) / 10
        whole.speakers = nn.Parameter(centres)
        fit(whole, lambda: self.loss(lessons, whole.get_parameter("speakers")), size.voice_steps)
        self.compare = LdaPlda(self._embed(lessons.clips), training.speakers).compare

    def describe(self, clips: list[Floats]) -> list[Tensor]:
        """Each (shred, ...). By default, the waveform."""
        return [torch.from_numpy(clip) for clip in clips]

    def loss(self, lessons: Lessons, centres: Tensor) -> Tensor:
        chosen = lessons.rng.integers(len(lessons.clips), size=self.batch)
        embeddings = self.forward(lessons.crops(chosen, self.shreds))
        return margin_loss(embeddings, centres, lessons.speakers[chosen])

    def forward(self, batch: Tensor) -> Tensor:
        with fast_arithmetic():
            embeddings: Tensor = self._network(batch.float())
        return embeddings.float()

    def embed(self, clips: list[Floats]) -> Doubles:
        return self._embed(self.describe(clips))

    def _embed(self, described: list[Tensor]) -> Doubles:
        vectors = np.zeros((len(described), EMBEDDING))
        by_length = defaultdict(list)
        for place, clip in enumerate(described):
            by_length[len(clip)].append(place)
        for length, places in by_length.items():
            for some in np.array_split(
                places, -(-len(places) // max(_SHREDS_AT_ONCE // length, 1))
            ):
                vectors[some] = self.forward(torch.stack([described[i] for i in some])).numpy()
        return vectors
