"""Resemblyzer: a pretrained LSTM encoder, which has never heard a shred."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import nn
from transformers.audio_utils import mel_filter_bank

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.audit.fitting import fast_arithmetic
from edge_daemon.lab.audit.verifier import ByCosine, unit_length
from edge_daemon.lab.scenes.signals import at_level
from edge_daemon.lab.spectra import power_spectra


class Resemblyzer(ByCosine):
    """Its makers' weights. Importing the package itself needs a module that setuptools dropped."""

    _PARTIAL = 160

    def __init__(self, *_: object) -> None:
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
        with fast_arithmetic():
            last = torch.cat([self._layers["lstm"](batch)[1][0][-1] for batch in batches]).float()
        vectors = unit_length(self._layers["linear"](last).relu().double().numpy())
        ends = np.cumsum([len(some) for some in partials])[:-1]
        return np.stack([some.mean(axis=0) for some in np.split(vectors, ends)])
