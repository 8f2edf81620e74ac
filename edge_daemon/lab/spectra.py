"""Textbook speech features, for the paper's table and the audit's attackers."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE


def power_spectra(samples: Floats, size: int = 512, hop: int = 256) -> Floats:
    """(..., time, bin), along the last axis of `samples`."""
    pieces = sliding_window_view(samples, size, axis=-1)[..., ::hop, :]
    spectra = scipy.fft.rfft(pieces * _taper(size))
    return np.asarray(spectra.real**2 + spectra.imag**2)


@cache
def _taper(size: int) -> Floats:
    return np.hanning(size).astype(np.float32)


@cache
def triangular_filters(bands: int, bins: int, mel: bool = True, rate: int = RATE) -> Floats:
    """(bin, band), evenly spaced in mels or in hertz."""
    hz = np.linspace(0, rate / 2, bins)
    scale = np.log1p(hz / 700) if mel else hz
    position = scale / scale[-1] * (bands + 1)
    weights = 1 - np.abs(position[:, None] - np.arange(1, bands + 1))
    return np.asarray(weights.clip(0), np.float32)


def log_bands(power: Floats, bands: int, mel: bool = True, rate: int = RATE) -> Floats:
    energies = power @ triangular_filters(bands, power.shape[-1], mel, rate)
    logs: Floats = np.log(energies + 1e-7)
    return logs


def cepstra(power: Floats, count: int, mel: bool = True) -> Floats:
    return np.asarray(scipy.fft.dct(log_bands(power, 40, mel), norm="ortho")[..., :count])
