"""x-vectors at 8 kHz, without and with weighted prediction error (WPE) dereverberation."""

import numpy as np
import soxr
import torch
from nara_wpe.wpe import wpe_v6
from torch import Tensor

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.audit.verifiers.xvector import XVectors, log_spectra

NARROW_RATE = 8000
_SIZE, _HOP = 256, 128
# Whatever the sound of 32 to 112 ms ago foretells is taken for an echo.
_DELAY, _TAPS, _ITERATIONS = 2, 6, 2


class NarrowXVectors(XVectors):
    def describe(self, clips: list[Floats]) -> list[Tensor]:
        return [log_spectra(self.heard(clip).reshape(len(clip), -1), NARROW_RATE) for clip in clips]

    def heard(self, clip: Floats) -> Floats:
        return np.asarray(soxr.resample(clip.ravel(), RATE, NARROW_RATE), np.float32)


class DereverberatedXVectors(NarrowXVectors):
    def heard(self, clip: Floats) -> Floats:
        return dereverberated(super().heard(clip))


def dereverberated(samples: Floats) -> Floats:
    window = torch.hann_window(_SIZE)
    spectra = torch.stft(torch.from_numpy(samples), _SIZE, _HOP, window=window, return_complex=True)
    dry = wpe_v6(spectra.contiguous().numpy()[:, None], _TAPS, _DELAY, _ITERATIONS)[:, 0]
    return torch.istft(
        torch.from_numpy(dry), _SIZE, _HOP, window=window, length=len(samples)
    ).numpy()
