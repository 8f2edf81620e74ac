"""What the network sees of each shred: log spectra at several resolutions, and its level."""

from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_daemon.array_types import Floats, Spectra, fft
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import FRAME, MAX_FRAMES, Shreds


@dataclass(frozen=True)
class FrontEnd:
    """The sizes that a model was trained with. The defaults are what training uses now."""

    fft_sizes: tuple[int, ...] = (512, 1024, 2048)  # half-overlapping analyses of each length
    bins: int = 128  # the lowest of each analysis: up to 4, 2 and 1 kHz
    decimated: bool = True  # each analysis is made at the lowest rate that holds its bins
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
        return tuple(2 * FRAME // size - 1 for size in self.fft_sizes)


@dataclass(frozen=True, repr=False)
class Features:
    """Views of the vault, valid until its wipe. No array depends on the gain."""

    spectra: Floats  # (frame, channel, bin): natural log of magnitude, 0 at the frame's mean power
    levels: Floats  # (frame,): 0 for the loudest frame, -1 for `level_range_db` or more below it
    level_db: float  # the third-loudest frame in dBFS: talk reaches it, a single knock does not
    echo: bool
    bands: Floats  # (statistic, band): the whole window's levels


class FeatureExtractor:
    def __init__(self, vault: Vault, front_end: FrontEnd = FrontEnd()) -> None:
        self._front_end = front_end
        self._spectra = vault.floats(MAX_FRAMES, sum(front_end.hops), front_end.bins)
        self._levels = vault.floats(MAX_FRAMES)
        sizes, hops = front_end.fft_sizes, front_end.hops
        points = [2 * front_end.bins if front_end.decimated else size for size in sizes]
        # The analyses take turns in one scratch space.
        most = max(count * (length + 2) for count, length in zip(hops, points, strict=True))
        scratch = vault.floats(2, MAX_FRAMES * most)
        channels = np.split(self._spectra, np.cumsum(hops)[:-1], axis=1)
        self._analyses = [
            _Analysis(*each, scratch) for each in zip(sizes, points, channels, strict=True)
        ]

    def __call__(self, shreds: Shreds) -> Features:
        front_end, frames = self._front_end, len(shreds)
        for analyse in self._analyses:
            analyse(shreds.spectra)
        spectra, rms = self._spectra[:frames], _rms(shreds.spectra, self._levels[:frames])
        spectra /= rms[:, None, None]
        spectra += front_end.magnitude_floor
        np.log(spectra, out=spectra)

        levels = np.log10(rms, out=rms)
        levels *= 20
        *_, level_db, _, loudest_db = sorted(levels.tolist())
        levels -= loudest_db
        levels /= front_end.level_range_db
        np.maximum(levels, -1, out=levels)
        return Features(spectra, levels, level_db, shreds.echo, shreds.bands)


class _Analysis:
    """The magnitudes of half-overlapping pieces of `size` samples, resampled to `points`."""

    def __init__(self, size: int, points: int, magnitudes: Floats, scratch: Floats) -> None:
        def part(space: Floats, *shape: int) -> Floats:
            return space[: MAX_FRAMES * prod(shape)].reshape(MAX_FRAMES, *shape)

        hops, hann = magnitudes.shape[1], np.hanning(size)
        taper = np.interp(np.arange(points) * size / points, np.arange(size), hann)
        # The factor `points` undoes norm="forward", the one setting that keeps numpy in float32.
        self._taper = np.asarray(points * taper / np.linalg.norm(hann), np.float32)
        self._waves = part(scratch[0], FRAME * points // size)
        self._pieces = sliding_window_view(self._waves, points, axis=1)[:, :: points // 2]
        self._tapered = part(scratch[1], hops, points)
        self._transforms = part(scratch[0], hops, points + 2).view(np.complex64)
        self._magnitudes = magnitudes

    def __call__(self, shreds: Spectra) -> None:
        frames, samples = len(shreds), self._waves.shape[1]
        fft.irfft(shreds[:, : samples // 2 + 1], samples, out=self._waves[:frames])
        tapered = np.multiply(self._pieces[:frames], self._taper, out=self._tapered[:frames])
        transforms = fft.rfft(tapered, norm="forward", out=self._transforms[:frames])
        np.abs(transforms[..., : self._magnitudes.shape[2]], out=self._magnitudes[:frames])


def _rms(spectra: Spectra, out: Floats) -> Floats:
    """By Parseval's theorem. The first and last bins count once, and the others twice."""
    parts = spectra.view(np.float32)
    inner, ends = parts[:, 2:-2], parts[:, ::FRAME]
    np.vecdot(inner, inner, out=out)
    out += np.vecdot(ends, ends) / 2
    out *= 2 / FRAME**2
    out += 1e-30
    return np.sqrt(out, out=out)
