"""What the network sees of each shred: log spectra at several resolutions, and its level."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from edge_daemon.arrays import Floats, Spectra, fft
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import FRAME, MAX_FRAMES, Shreds

# Shreds are analysed this many at a time, which halves the locked scratch memory.
_CHUNK = 16


@dataclass(frozen=True)
class FrontEnd:
    """The sizes that a model was trained with. The defaults are what training uses now."""

    fft_sizes: tuple[int, ...] = (512, 1024)  # half-overlapping analyses of each length
    own_spectrum: bool = True  # one channel more: the spectrum that the shredder already has
    bins: int = 192  # the lowest of each analysis: up to 6, 3 and 1.5 kHz
    magnitude_floor: float = 0.1
    level_range_db: float = 120

    def __post_init__(self) -> None:
        for size in self.fft_sizes:
            if not isinstance(size, int) or size < max(2 * self.bins, 2) or FRAME % size:
                raise ValueError(f"an analysis of {size} samples can't give {self.bins} bins")
        if not (0 < self.bins < FRAME / 2 and self.magnitude_floor > 0 < self.level_range_db):
            raise ValueError("bins, magnitude_floor or level_range_db is out of range")

    @property
    def hops(self) -> tuple[int, ...]:
        """How many channels each resolution has."""
        return tuple(2 * FRAME // size - 1 for size in self.fft_sizes) + (1,) * self.own_spectrum


@dataclass(frozen=True, repr=False)
class Features:
    """Views of the vault, valid until its wipe. Neither array depends on the gain."""

    spectra: Floats  # (frame, channel, bin): natural log of magnitude, 0 at the frame's mean power
    levels: Floats  # (frame,): 0 for the loudest frame, -1 for `level_range_db` or more below it
    level_db: float  # the third-loudest frame in dBFS: talk reaches it, a single knock does not
    echo: bool = False


class FeatureExtractor:
    def __init__(self, vault: Vault, front_end: FrontEnd = FrontEnd()) -> None:
        self._front_end = front_end
        self._tapers = [_unit_energy_hann(size) for size in front_end.fft_sizes]
        self._pieces = vault.floats(_CHUNK * 2 * FRAME)
        self._transforms = vault.array(np.complex64, _CHUNK * (FRAME + max(front_end.hops)))
        self._spectra = vault.floats(MAX_FRAMES, sum(front_end.hops), front_end.bins)
        self._levels = vault.floats(MAX_FRAMES)

    def __call__(self, shreds: Shreds) -> Features:
        front_end, frames = self._front_end, len(shreds)
        rms = np.einsum("fs,fs->f", shreds.frames, shreds.frames, out=self._levels[:frames])
        np.sqrt(rms / FRAME + 1e-30, out=rms)

        spectra = self._spectra[:frames]
        for start in range(0, frames, _CHUNK):
            self._analyse(shreds.frames[start : start + _CHUNK], spectra[start : start + _CHUNK])
        if front_end.own_spectrum:
            self._taper(shreds.spectra, spectra[:, -1])
        spectra /= rms[:, None, None]
        spectra += front_end.magnitude_floor
        np.log(spectra, out=spectra)

        levels = np.log10(rms, out=rms)
        levels *= 20
        level_db = float(np.sort(levels)[-3])
        levels -= levels.max()
        levels /= front_end.level_range_db
        return Features(spectra, np.maximum(levels, -1, out=levels), level_db, shreds.echo)

    def _analyse(self, frames: Floats, magnitudes: Floats) -> None:
        channel = 0
        for taper, hops in zip(self._tapers, self._front_end.hops, strict=False):
            shape, (row, step) = (len(frames), hops, len(taper)), frames.strides
            pieces = self._pieces[: len(frames) * hops * len(taper)].reshape(shape)
            np.multiply(
                as_strided(frames, shape, (row, step * len(taper) // 2, step)), taper, pieces
            )
            transforms = self._transforms[: len(frames) * hops * (len(taper) // 2 + 1)]
            transforms = transforms.reshape(len(frames), hops, -1)
            fft.rfft(pieces, norm="forward", out=transforms)
            np.abs(transforms[..., : self._front_end.bins], out=magnitudes[:, channel:][:, :hops])
            channel += hops

    def _taper(self, spectra: Spectra, magnitudes: Floats) -> None:
        """A Hann taper in time is each bin less the mean of its neighbours."""
        frames, bins = magnitudes.shape
        tapered = self._transforms[: frames * bins].reshape(frames, bins)
        np.add(spectra[:, : bins - 1], spectra[:, 2 : bins + 1], out=tapered[:, 1:])
        tapered[:, 0] = 2 * spectra[:, 1].real
        tapered *= -0.5
        tapered += spectra[:, :bins]
        np.abs(tapered, out=magnitudes)
        magnitudes *= (1.5 * FRAME) ** -0.5


def _unit_energy_hann(size: int) -> Floats:
    # The factor `size` undoes norm="forward", the one setting that keeps numpy's FFT in float32.
    taper = np.hanning(size)
    return np.asarray(size * taper / np.linalg.norm(taper), np.float32)
