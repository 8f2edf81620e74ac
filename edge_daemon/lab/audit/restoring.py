"""Guess back the envelope that flattening threw away, so that a recogniser has a chance."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import GAP
from edge_daemon.lab.audit.fitting import fast_arithmetic, fit, seed_torch
from edge_daemon.lab.audit.material import LEVEL_DB, WINDOW, any_crop
from edge_daemon.lab.audit.rejoining import in_order
from edge_daemon.lab.scenes.signals import at_level
from edge_daemon.lab.spectra import triangular_filters

HOP, WIDTH = 256, 128
_SIZE, _BANDS = 512, 32
_BINS = _SIZE // 2 + 1
_FLOOR = 1e-4
_FILTERS = torch.from_numpy(triangular_filters(_BANDS, _BINS))


def with_gaps(frames: Floats) -> Floats:
    """Frames in a row, with silence where audio was discarded."""
    return np.pad(frames, ((0, 0), (0, GAP))).ravel()


def envelope(samples: Floats) -> Tensor:
    """(band, time): log energies."""
    return (_FILTERS.T @ _transform(samples).abs().square() + _FLOOR).log()


def shaped(samples: Floats, wanted: Tensor) -> Floats:
    """Filtered so as to have this envelope."""
    spectra = _transform(samples)
    present = (_FILTERS.T @ spectra.abs().square() + 1e-20).log()
    cover = _FILTERS.sum(1, keepdim=True)
    gain = (_FILTERS / cover.clamp(min=1e-9) @ (wanted - present) / 2).exp() * (cover > 0)
    return torch.istft(spectra * gain, _SIZE, HOP, window=torch.hann_window(_SIZE)).numpy()


def fit_envelopes(
    rng: Generator,
    make_reader: Callable[[], nn.Module],
    examples: list[tuple[Tensor, Tensor]],
    steps: int,
) -> nn.Module:
    """A reader turns a batch of inputs into (window, WIDTH, time), and a level to start from."""
    seed_torch(rng)
    network = _EnvelopeNetwork(make_reader())

    def loss() -> Tensor:
        batch = [examples[i] for i in rng.integers(len(examples), size=4)]
        inputs, targets = map(torch.stack, zip(*batch, strict=True))
        with fast_arithmetic():
            guesses = network(inputs.float())
        return functional.smooth_l1_loss(guesses, targets)

    fit(network, loss, steps)
    return network


class EnvelopeRestorer:
    def __init__(self, rng: Generator, voices: list[Floats], steps: int) -> None:
        def example() -> tuple[Tensor, Tensor]:
            clear = at_level(any_crop(rng, voices[rng.integers(len(voices))], WINDOW), LEVEL_DB)
            flattened = with_gaps(in_order(clear, "default"))
            return _log_power(flattened).half(), envelope(clear[: len(flattened)])

        examples = [example() for _ in range(2 * steps)]
        self._network = fit_envelopes(rng, _SpectrumReader, examples, steps)

    def __call__(self, flattened: Floats) -> Floats:
        # Faint noise gives the gaps something to shape.
        breath = np.random.default_rng(0).normal(0, 1e-5, len(flattened)).astype(np.float32)
        return shaped(flattened + breath, self._network(_log_power(flattened)[None])[0])


class _SpectrumReader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Conv1d(_BINS + 1, WIDTH, 1)

    def forward(self, log_power: Tensor) -> tuple[Tensor, Tensor]:
        level = log_power.mean(1, keepdim=True)
        return self.read(torch.cat([log_power - level, level + 4], 1) / 2), level


class _EnvelopeNetwork(nn.Module):
    def __init__(self, reader: nn.Module) -> None:
        super().__init__()
        self.reader = reader
        self.blocks = nn.ModuleList(
            nn.Conv1d(WIDTH, WIDTH, 3, padding=step, dilation=step) for step in (1, 2, 1, 4, 8)
        )
        self.write = nn.Conv1d(WIDTH, _BANDS, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        """Returns (window, band, time)."""
        hidden, level = self.reader(inputs)
        for block in self.blocks:
            hidden = hidden + block(functional.gelu(hidden))
        guess: Tensor = 2 * self.write(hidden).float() + level
        return guess


def _transform(samples: Floats) -> Tensor:
    window = torch.hann_window(_SIZE)
    return torch.stft(torch.from_numpy(samples), _SIZE, HOP, window=window, return_complex=True)


def _log_power(samples: Floats) -> Tensor:
    return (_transform(samples).abs().square() + _FLOOR / 10).log()
