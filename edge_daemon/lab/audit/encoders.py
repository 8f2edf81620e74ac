"""Verifiers around an encoder that exists already: pretrained ones, and the counter itself."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn
from transformers.audio_utils import mel_filter_bank

from edge_daemon.arrays import Doubles, Floats
from edge_daemon.bundled import MODEL
from edge_daemon.ear.counter import Counter, one_thread_session
from edge_daemon.ear.features import FeatureExtractor
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import MAX_FRAMES, RATE, Shreds
from edge_daemon.errors import UsageError
from edge_daemon.lab.audit.verifier import LdaPlda, TrainingSet, unit_length
from edge_daemon.lab.scenes.signals import at_level
from edge_daemon.lab.spectra import log_bands, power_spectra


class _ByCosine:
    def compare(self, enrolled: Doubles, tested: Doubles) -> Doubles:
        return unit_length(enrolled) @ unit_length(tested).T


class Resemblyzer(_ByCosine):
    """Its makers' weights. Importing the package itself needs a module that setuptools dropped."""

    _PARTIAL = 160

    def __init__(self) -> None:
        package = find_spec("resemblyzer")
        if package is None or package.origin is None:
            raise ModuleNotFoundError(name="resemblyzer")
        saved = torch.load(Path(package.origin).with_name("pretrained.pt"), map_location="cpu")
        self._layers = nn.ModuleDict(
            {"lstm": nn.LSTM(40, 256, 3, batch_first=True), "linear": nn.Linear(256, 256)}
        )
        self._layers.load_state_dict(
            {key: saved["model_state"][key] for key in self._layers.state_dict()}
        )
        self._filters = mel_filter_bank(201, 40, 0, RATE / 2, RATE, "slaney", "slaney").astype("f4")

    @torch.inference_mode()
    def embed(self, clips: list[Floats]) -> Doubles:
        partials = []
        for clip in clips:
            mels = power_spectra(at_level(clip.ravel(), -30), 400, 160) @ self._filters
            count = max(round(len(mels) / self._PARTIAL), 1)
            partials.append(np.resize(mels, (count, self._PARTIAL, 40)))
        batches = torch.split(torch.from_numpy(np.concatenate(partials)), 96)
        last = torch.cat([self._layers["lstm"](batch)[1][0][-1] for batch in batches])
        vectors = unit_length(self._layers["linear"](last).relu().double().numpy())
        ends = np.cumsum([len(some) for some in partials])[:-1]
        return np.stack([some.mean(axis=0) for some in np.split(vectors, ends)])


class OnnxEncoder(_ByCosine):
    """One input: a waveform (1, sample), or mean-normalised log mel bands (1, time, band)."""

    def __init__(self, path: Path) -> None:
        try:
            self._session = one_thread_session(path.read_bytes())
            (self._input,) = self._session.get_inputs()
            self.embed([np.random.default_rng(0).standard_normal((20, 2048), np.float32)])
        except Exception:  # onnxruntime's errors share no narrower base
            raise UsageError(
                f"{path} can't be used. A speaker encoder is an ONNX model with one float input, "
                "(1, samples) at 16 kHz or (1, frames, mel bands)."
            ) from None

    def embed(self, clips: list[Floats]) -> Doubles:
        outputs = (self._session.run(None, {self._input.name: self._heard(c)[None]}) for c in clips)
        return np.stack([output[0].ravel() for output in outputs], dtype=float)

    def _heard(self, clip: Floats) -> Floats:
        samples = clip.ravel()
        if len(self._input.shape) == 2:
            return samples
        bands = self._input.shape[2] if isinstance(self._input.shape[2], int) else 80
        logs = log_bands(
            power_spectra(2**15 * (samples[1:] - 0.97 * samples[:-1]), 400, 160), bands
        )
        return np.asarray(logs - logs.mean(axis=0), np.float32)


class CounterInside:
    """The counter's pooled vector: the input of its last two layers."""

    def __init__(self, training: TrainingSet, model: Path | None) -> None:
        graph = onnx.load(model or MODEL)
        pooled = next(node.input[0] for node in graph.graph.node if "classify" in node.name)
        graph.graph.output.insert(0, onnx.ValueInfoProto(name=pooled))
        self._session = one_thread_session(graph.SerializeToString())
        self._extract = FeatureExtractor(Vault())
        self._back_end = LdaPlda(self.embed(training.clips), training.speakers)

    def embed(self, clips: list[Floats]) -> Doubles:
        def pooled(frames: Floats) -> Floats:
            features = self._extract(Shreds(frames))
            inputs = {"spectra": features.spectra[None], "levels": features.levels[None]}
            return np.asarray(self._session.run(None, inputs)[0][0, :-1])  # the last is the length

        return np.stack(
            [np.mean([pooled(w) for w in _windows(c)], axis=0) for c in clips], dtype=float
        )

    def compare(self, enrolled: Doubles, tested: Doubles) -> Doubles:
        return self._back_end(enrolled, tested)


class PublishedCounts:
    """All that leaves the sensor. Two clips are alike if their counts are."""

    def __init__(self, model: Path | None) -> None:
        self._counter = Counter(model)
        self._extract = FeatureExtractor(Vault())

    def embed(self, clips: list[Floats]) -> Doubles:
        counts = [
            [self._counter(self._extract(Shreds(w))).talkers for w in _windows(c)] for c in clips
        ]
        return np.array([[np.mean(some)] for some in counts])

    def compare(self, enrolled: Doubles, tested: Doubles) -> Doubles:
        return -np.abs(enrolled - tested.T)


def _windows(clip: Floats) -> list[Floats]:
    return np.array_split(clip, -(-len(clip) // MAX_FRAMES))
