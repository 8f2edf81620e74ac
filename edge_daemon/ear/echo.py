"""Whether a loudspeaker plays the room back, so that frames repeat after one fixed delay."""

from collections import Counter

import numpy as np

from edge_daemon.array_types import Spectra, fft
from edge_daemon.ear.memory import Vault, wiper

# Frames are correlated between 200 Hz and 4 kHz, at lags of an eighth of a millisecond.
_LOWEST_BIN, _BINS, _LAGS = 26, 513, 1024
_CHANCE_PEAK = 4.2  # the most that chance gives, as a multiple of a correlation's RMS
# A buzz peaks within half its period of no lag, and a held note peaks again and again.
_BUZZ_LAGS = 88
_PEAK_LAGS, _LONE_PEAK = 6, 1.2
_AGREEING = 2  # blocks that must peak at the same delay


class EchoFinder:
    """Keeps only each block's clear peaks: a running sum would show which frames are neighbours."""

    def __init__(self, frames: int, vault: Vault) -> None:
        spectra = vault.scratch("echo phases", np.complex64, 4, frames, _BINS)
        self._phases, self._conjugates, self._crossed, products = spectra
        self._reals = vault.scratch("echo lags", np.float32, frames, _LAGS)
        self._sizes = self._reals.reshape(-1)[: self._phases.size].reshape(frames, _BINS)
        # Each frame times every later one, as rows that add to the sums for each distance apart.
        self._pairings = [
            (self._phases[later:], self._conjugates[later - 1], products[later:], sums)
            for later in range(1, frames)
            for sums in [self._crossed[1 : frames - later + 1]]
        ]
        self._wipe = wiper(spectra, self._reals)
        self._peaks: Counter[tuple[int, int]] = Counter()

    def add(self, spectra: Spectra) -> None:
        """(frame, bin): one whole block, in order."""
        phases, sizes = self._phases, self._sizes
        phases[:, _LOWEST_BIN:] = spectra[:, _LOWEST_BIN:_BINS]
        np.abs(phases, sizes)
        sizes += 1e-20
        np.reciprocal(sizes, self._conjugates.real)
        phases *= self._conjugates
        np.conjugate(phases, self._conjugates)
        for later, earlier, products, sums in self._pairings:
            sums += np.multiply(later, earlier, products)
        correlations = np.abs(fft.irfft(self._crossed, _LAGS, out=self._reals), self._reals)
        usual = np.sqrt(np.vecdot(correlations, correlations) / _LAGS).tolist()
        for apart, lag in enumerate(correlations.argmax(axis=1).tolist()):
            row = correlations[apart]
            if (peak := row[lag]) > _CHANCE_PEAK * usual[apart] and _is_past_a_buzz(lag):
                row[lag - _PEAK_LAGS : lag + _PEAK_LAGS + 1] = 0
                self._peaks[apart, lag] += bool(peak > _LONE_PEAK * row.max())
        self._wipe()

    def take(self) -> bool:
        """The verdict on the window so far, which is then forgotten."""
        found = max(self._peaks.values(), default=0) >= _AGREEING
        self._peaks.clear()
        return found


def _is_past_a_buzz(lag: int) -> bool:
    return _BUZZ_LAGS <= lag <= _LAGS - _BUZZ_LAGS
