"""Is a voice in the counter's insides, or in the records that leave an ear?"""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import onnx
import scipy.fft
import torch
from numpy.random import Generator
from torch import Tensor, nn

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.bundled import MODEL
from edge_daemon.ear.counter import Counter, one_thread_session
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import FRAME, GAP, MAX_FRAMES, RATE, Shredder, Shreds
from edge_daemon.errors import UsageError
from edge_daemon.lab.audit.material import WINDOW, stolen
from edge_daemon.lab.audit.neural import NeuralVerifier, embedding_layer, mean_and_spread
from edge_daemon.lab.audit.plan import Size
from edge_daemon.lab.audit.verifier import ForEachClip, LdaPlda, Maker, TrainingSet
from edge_daemon.lab.audit.voices import Attackers
from edge_daemon.lab.scenes.signals import looped
from edge_daemon.lab.shredding import shred
from edge_daemon.limits import MAX_TALKERS, MAX_WINDOW_S, MIN_WINDOW_S
from edge_daemon.protocol.count import Count, log_odds
from edge_daemon.protocol.failures import NoSignal

_TENSORS = ["embeddings", "pooled"]
_WIDTH = 256


@dataclass(frozen=True)
class Insides:
    embeddings: Floats  # (shred, feature)
    pooled: Floats  # (feature,)


class OpenedCounter:
    def __init__(self, model: Path | None) -> None:
        self._counter = Counter(model)
        self._extract = self._counter.extractor(Vault())
        graph = onnx.load(model or MODEL)
        if not {name for node in graph.graph.node for name in node.output}.issuperset(_TENSORS):
            raise UsageError(
                f"{model or MODEL} doesn't name its insides, so they can't be attacked. Train it "
                "again, or leave the group `counter` out with --only."
            )
        graph.graph.output.extend(onnx.ValueInfoProto(name=name) for name in _TENSORS)
        self._session = one_thread_session(graph.SerializeToString())

    def __call__(self, frames: Floats) -> Insides:
        """A long clip is several windows, whose pooled vectors are averaged."""
        windows = []
        for some in np.array_split(frames, -(-len(frames) // MAX_FRAMES)):
            features = self._extract(Shreds(scipy.fft.rfft(some)))
            windows.append(self._session.run(_TENSORS, self._counter.inputs(features)))
        embeddings, pooled = map(np.concatenate, zip(*windows, strict=True))
        return Insides(embeddings, pooled[:, :-2].mean(axis=0))  # less the length and the echo


def counter_attackers(model: Path | None) -> Attackers:
    opened, listener, random = OpenedCounter(model), Listener(Counter(model)), Random(0)
    insides = ForEachClip(lambda clip: opened(stolen(clip.ravel(), "default", random)))
    records = ForEachClip(partial(_records, listener))

    def from_records(figures: Callable[[Count], Doubles]) -> Callable[[list[Floats]], Doubles]:
        return lambda clips: np.array(
            [np.mean([*map(figures, some)], 0) for some in records(clips)]
        )

    views = {
        "pooled_vector": lambda clips: np.stack([s.pooled for s in insides(clips)], dtype=float),
        "ear_record": from_records(whole_record),
        "ear_record_posterior": from_records(_log_posterior),
        "band_levels": lambda clips: np.array([*map(_band_levels, clips)]),
    }
    somebody = from_records(somebody_alone)
    counts = from_records(lambda count: np.array([count.talkers]))
    makers: dict[str, Maker] = {
        "frame_embeddings": partial(_FrameEmbeddings, insides),
        **{name: partial(_Linear, view) for name, view in views.items()},
        "somebody": partial(_Nearest, somebody),
        "published_counts": partial(_Nearest, counts),
    }
    return Attackers(makers, behind_the_ear=True)


def _records(listener: Listener, clip: Floats) -> list[Count]:
    """Each window's count, as the sensor receives it."""
    samples, counts = clip.ravel(), []
    for window in np.array_split(samples, -(-len(samples) // WINDOW)):
        heard = InMemorySource(looped(window, 0, max(len(window), int(MIN_WINDOW_S * RATE))), RATE)
        try:
            count = listener.count(heard, MAX_WINDOW_S, Random(0))
        except NoSignal:
            count = Count(np.eye(MAX_TALKERS + 1)[0], 0)
        counts.append(Count.unpack(count.pack()))
    return counts


def _log_posterior(count: Count) -> Doubles:
    return np.log(count.posterior + 1e-5)


def somebody_alone(count: Count) -> Doubles:
    return np.array([0 if count.somebody is None else log_odds(count.somebody)])


def whole_record(count: Count) -> Doubles:
    others = [count.level_db, *astuple(count.background), *somebody_alone(count)]
    return np.append(_log_posterior(count), others)


def _band_levels(clip: Floats) -> Doubles:
    """The whole-window figures that lie beside the shreds in an ear."""
    samples = clip.ravel()
    frames = len(samples) // (FRAME + GAP)
    shreds = shred(Shredder(RATE, Vault(), capacity=frames), samples, frames, Random(0))
    return shreds.bands.astype(float).ravel()


class _Linear:
    def __init__(
        self, view: Callable[[list[Floats]], Doubles], _: Generator, training: TrainingSet, __: Size
    ) -> None:
        self.embed = view
        self.compare = LdaPlda(view(training.clips), training.speakers).compare


class _Nearest:
    def __init__(self, view: Callable[[list[Floats]], Doubles], *_: object) -> None:
        self.embed = view

    def compare(self, enrolled: Doubles, tested: Doubles) -> Doubles:
        return -np.abs(enrolled - tested.T)


class _FrameEmbeddings(NeuralVerifier):
    def __init__(
        self, insides: ForEachClip[Insides], rng: Generator, training: TrainingSet, size: Size
    ) -> None:
        self._insides = insides
        self._features = insides(training.clips)[0].embeddings.shape[1]
        super().__init__(rng, training, size)

    def make_network(self) -> nn.Module:
        return _Pooling(self._features)

    def describe(self, clips: list[Floats]) -> list[Tensor]:
        return [torch.from_numpy(some.embeddings) for some in self._insides(clips)]


class _Pooling(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.frame = nn.Sequential(
            nn.LayerNorm(features), nn.Linear(features, _WIDTH), nn.ReLU(),
            nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH), nn.ReLU(),
        )  # fmt: skip
        self.embed = embedding_layer(2 * _WIDTH)

    def forward(self, embeddings: Tensor) -> Tensor:
        voice: Tensor = self.embed(mean_and_spread(self.frame(embeddings)))
        return voice
