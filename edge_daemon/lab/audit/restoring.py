"""Guess back the envelope that flattening threw away, so that a recogniser has a chance."""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.arrays import Floats
from edge_daemon.ear.shredder import GAP
from edge_daemon.lab.audit.fitting import fit
from edge_daemon.lab.audit.material import LEVEL_DB, WINDOW, any_crop
from edge_daemon.lab.audit.rejoining import in_order
from edge_daemon.lab.scenes.signals import at_level
from edge_daemon.lab.spectra import triangular_filters

_SIZE, _HOP, _BANDS, _WIDTH = 512, 256, 32, 128
_BINS = _SIZE // 2 + 1
_FLOOR = 1e-4


def with_gaps(frames: Floats) -> Floats:
    """Frames in a row, with silence where audio was discarded."""
    return np.pad(frames, ((0, 0), (0, GAP))).ravel()


class EnvelopeRestorer:
    def __init__(self, rng: Generator, voices: list[Floats], steps: int) -> None:
        self._filters = torch.from_numpy(triangular_filters(_BANDS, _BINS))
        self._network = _EnvelopeNetwork()

        def example() -> tuple[Tensor, Tensor]:
            clear = at_level(any_crop(rng, voices[rng.integers(len(voices))], WINDOW), LEVEL_DB)
            flattened = with_gaps(in_order(clear, "default"))
            target = self._envelope(_transform(clear[: len(flattened)]))
            return _log_power(_transform(flattened)).half(), target

        examples = [example() for _ in range(2 * steps)]

        def loss() -> Tensor:
            batch = [examples[i] for i in rng.integers(len(examples), size=4)]
            inputs, targets = map(torch.stack, zip(*batch, strict=True))
            return functional.smooth_l1_loss(self._network(inputs.float()), targets)

        fit(self._network, loss, steps)

    def __call__(self, flattened: Floats) -> Floats:
        # Faint noise gives the gaps something to shape.
        breath = np.random.default_rng(0).normal(0, 1e-5, len(flattened)).astype(np.float32)
        spectra = _transform(flattened + breath)
        wanted = self._network(_log_power(_transform(flattened))[None])[0]
        present = (self._filters.T @ spectra.abs().square() + 1e-20).log()
        spread = self._filters / self._filters.sum(1, keepdim=True).clamp(min=1e-9)
        gain = (spread @ (wanted - present) / 2).exp() * (self._filters.sum(1, keepdim=True) > 0)
        return torch.istft(spectra * gain, _SIZE, _HOP, window=torch.hann_window(_SIZE)).numpy()

    def _envelope(self, spectra: Tensor) -> Tensor:
        return (self._filters.T @ spectra.abs().square() + _FLOOR).log()


class _EnvelopeNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Conv1d(_BINS + 1, _WIDTH, 1)
        self.blocks = nn.ModuleList(
            nn.Conv1d(_WIDTH, _WIDTH, 3, padding=step, dilation=step) for step in (1, 2, 1, 4, 8)
        )
        self.write = nn.Conv1d(_WIDTH, _BANDS, 1)

    def forward(self, log_power: Tensor) -> Tensor:
        """(window, bin, time) to (window, band, time)."""
        level = log_power.mean(1, keepdim=True)
        hidden = self.read(torch.cat([log_power - level, level + 4], 1) / 2)
        for block in self.blocks:
            hidden = hidden + block(functional.gelu(hidden))
        envelope: Tensor = 2 * self.write(hidden) + level
        return envelope


def _transform(samples: Floats) -> Tensor:
    window = torch.hann_window(_SIZE)
    return torch.stft(torch.from_numpy(samples), _SIZE, _HOP, window=window, return_complex=True)


def _log_power(spectra: Tensor) -> Tensor:
    return (spectra.abs().square() + _FLOOR / 10).log()
