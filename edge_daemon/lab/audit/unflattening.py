"""Undo flattening by arithmetic alone.

A shred's magnitudes are y = c·m / (K·m + f·L), where m are the clear ones, K is the smoothing,
and f·L is the floor. The level L is kept, and for a given c the equation is linear in m. So only
c is to be found: the one for which m has the level L. The shredder's ripple is there to spoil this.
"""

import numpy as np
import scipy.fft
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import LinAlgError, cho_solve_banded, cholesky_banded, toeplitz
from torch.nn import functional

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.ear.shredder import ENVELOPE_FLOOR, FRAME, LEVEL_BINS, SMOOTHING_SHIFTS
from edge_daemon.lab.training.optimiser import FAST_FLOAT

_DAMPED_STEPS = 12
_MOST_STEPS = 60
_CLOSE_ENOUGH = 1e-4


def _half_kernel() -> Doubles:
    """The smoothing's weights, from its middle outwards."""
    kernel = np.ones(1)
    for shift in SMOOTHING_SHIFTS:
        kernel = np.pad(kernel, (0, shift)) + np.pad(kernel, (shift, 0))
    return kernel[len(kernel) // 2 :]


_KERNEL = _half_kernel()
_SMOOTHING = torch.tensor(
    toeplitz(np.pad(_KERNEL, (0, FRAME // 2 + 1 - len(_KERNEL)))), dtype=FAST_FLOAT
)


def partly_unflattened(shreds: Floats) -> Floats:
    """A few rounds of m = y·(K·m) bring back narrow formants, and hardly feel the ripple."""
    spectra = scipy.fft.rfft(shreds)
    flat = functional.normalize(torch.from_numpy(np.abs(spectra))) + 1e-9
    gain = torch.ones_like(flat)
    for _ in range(_DAMPED_STEPS):
        gain = ((flat * gain).to(FAST_FLOAT) @ _SMOOTHING).float()
        gain /= (flat * gain).norm(dim=1, keepdim=True)
    return np.asarray(scipy.fft.irfft(spectra * gain.numpy()))


def unflattened(shreds: Floats) -> Floats:
    """(shred, sample), by solving the equation. Their ends stay faded."""
    spectra = scipy.fft.rfft(shreds.astype(float))
    for spectrum in spectra:
        if level := np.linalg.norm(spectrum):
            spectrum *= _gain(np.abs(spectrum) / level)
    return np.asarray(scipy.fft.irfft(spectra), np.float32)


def _gain(flat: Doubles) -> Doubles:
    """m / y, at a level of 1. With m = √y·v, the equation is (c - √y·K·√y) v = f·√y."""
    root = np.sqrt(flat) + 1e-12
    neighbours = sliding_window_view(np.pad(root, (0, len(_KERNEL) - 1)), len(root))
    bands = -_KERNEL[:, None] * neighbours * root
    diagonal = bands[0].copy()
    # The level falls from infinity as c rises, and its inverse is nearly a straight line.
    low, high = 0.0, 4 * _KERNEL.sum() * flat.max()
    scale, clear = high, flat
    for _ in range(_MOST_STEPS):
        bands[0] = diagonal + scale
        try:
            factor = cholesky_banded(bands, lower=True, check_finite=False), True
        except LinAlgError:
            low, scale = scale, (scale + high) / 2
            continue
        solution = cho_solve_banded(factor, ENVELOPE_FLOOR * root, check_finite=False)
        clear, fall = root * solution, root * cho_solve_banded(factor, solution, check_finite=False)
        level = float(np.linalg.norm(clear[LEVEL_BINS]))
        if abs(level - 1) < _CLOSE_ENOUGH:
            break
        low, high = (scale, high) if level > 1 else (low, scale)
        newton = scale + (level - 1) * level**2 / (clear[LEVEL_BINS] @ fall[LEVEL_BINS])
        scale = newton if low < newton < high else (low + high) / 2
    return np.asarray(clear / root**2)
