"""What the network sees of each shred: log spectra at three resolutions, and its level."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_daemon.arrays import Floats, fft
from edge_daemon.ear import shredder
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import FRAME, MAX_FRAMES, Shreds

# Half-overlapping analyses of each length. The lowest 192 bins of each reach 6, 3 and 1.5 kHz.
FFT_SIZES = (512, 1024, 2048)
BINS = 192
HOPS = tuple(2 * FRAME // size - 1 for size in FFT_SIZES)
CHANNELS = sum(HOPS)
MAGNITUDE_FLOOR = 0.01
LEVEL_RANGE_DB = 50

# Stored in each model, which the daemon refuses unless every entry matches.
FRONT_END = {
    "rate_hz": shredder.RATE,
    "frame_samples": FRAME,
    "gap_samples": shredder.GAP,
    "envelope_hz": shredder.ENVELOPE_HZ,
    "level_band_hz": list(shredder.LEVEL_BAND_HZ),
    "fft_sizes": list(FFT_SIZES),
    "bins": BINS,
    "magnitude_floor": MAGNITUDE_FLOOR,
    "level_range_db": LEVEL_RANGE_DB,
}


@dataclass(frozen=True, repr=False)
class Features:
    """Views of the vault, valid until its wipe. Neither array depends on the gain."""

    spectra: Floats  # (frame, channel, bin): natural log of magnitude, 0 at the frame's mean power
    levels: Floats  # (frame,): 0 for the loudest frame, -1 for LEVEL_RANGE_DB or more below it
    level_db: float  # the third-loudest frame in dBFS: talk reaches it, a single knock does not


class FeatureExtractor:
    def __init__(self, vault: Vault) -> None:
        self._tapers = [_unit_energy_hann(size) for size in FFT_SIZES]
        self._pieces = vault.floats(MAX_FRAMES * 2 * FRAME)
        self._transforms = vault.array(np.complex64, MAX_FRAMES * FRAME)
        self._spectra = vault.floats(MAX_FRAMES, CHANNELS, BINS)
        self._levels = vault.floats(MAX_FRAMES)

    def __call__(self, shreds: Shreds) -> Features:
        frames = len(shreds.frames)
        rms = np.einsum("fs,fs->f", shreds.frames, shreds.frames, out=self._levels[:frames])
        np.sqrt(rms / FRAME + 1e-30, out=rms)

        spectra = self._spectra[:frames]
        channel = 0
        for size, hops, taper in zip(FFT_SIZES, HOPS, self._tapers, strict=True):
            pieces = self._pieces[: frames * hops * size].reshape(frames, hops, size)
            np.multiply(sliding_window_view(shreds.frames, size, 1)[:, :: size // 2], taper, pieces)
            transforms = self._transforms[: frames * hops * (size // 2 + 1)]
            transforms = transforms.reshape(frames, hops, -1)
            fft.rfft(pieces, norm="forward", out=transforms)
            np.abs(transforms[..., :BINS], out=spectra[:, channel : channel + hops])
            channel += hops
        spectra /= rms[:, None, None]
        spectra += MAGNITUDE_FLOOR
        np.log(spectra, out=spectra)

        levels = np.log10(rms, out=rms)
        levels *= 20
        level_db = float(np.sort(levels)[-3])
        levels -= levels.max()
        levels /= LEVEL_RANGE_DB
        return Features(spectra, np.maximum(levels, -1, out=levels), level_db)


def _unit_energy_hann(size: int) -> Floats:
    # The factor `size` undoes norm="forward", the one setting that keeps numpy's FFT in float32.
    taper = np.hanning(size)
    return np.asarray(size * taper / np.linalg.norm(taper), np.float32)
