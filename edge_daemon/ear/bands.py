"""A whole window's level in each of a few bands, which flattening takes out of the shreds.

A closed door takes the treble out of a sound, so these tell the room from the corridor.
"""

import numpy as np

from edge_daemon.array_types import Floats, Spectra
from edge_daemon.ear.memory import Vault, wiper

EDGES_HZ = (60, 120, 200, 300, 430, 620, 900, 1300, 1850, 2650, 3800, 5400, 7400)
BANDS = len(EDGES_HZ) - 1
# For each band: its mean power, its mean level, its loudest frame and its quietest.
STATISTICS = 4
_TINY = 1e-30


class BandLevels:
    """Keeps only running totals and extremes: one frame's own bands would be its envelope."""

    def __init__(self, frames: int, bin_hz: float, vault: Vault) -> None:
        # A spectrum is read as pairs of floats, and the squares of a pair add up to its power.
        edges = 2 * np.round(np.array(EDGES_HZ) / bin_hz).astype(int)
        self._starts, self._end = edges[:-1], int(edges[-1])
        self._squares = vault.scratch("squares", np.float32, frames, self._end)
        self._block = vault.floats(2, frames, BANDS)  # powers, then their logs
        self._of_block = vault.floats(STATISTICS, BANDS)
        self._of_window = vault.floats(STATISTICS, BANDS)
        self._wipe = wiper(self._squares, self._block, self._of_block)
        self._frames = 0

    def add(self, spectra: Spectra) -> None:
        """(frame, bin), before flattening."""
        count, of_block, of_window = len(spectra), self._of_block, self._of_window
        squares = np.square(spectra.view(np.float32)[:, : self._end], out=self._squares[:count])
        powers, logs = block = self._block[:, :count]
        np.add.reduceat(squares, self._starts, axis=1, out=powers)
        powers += _TINY
        np.log(powers, out=logs)
        np.add.reduce(block, axis=1, out=of_block[:2])
        np.maximum.reduce(logs, out=of_block[2])
        np.minimum.reduce(logs, out=of_block[3])
        if self._frames:
            of_window[:2] += of_block[:2]
            np.maximum(of_window[2], of_block[2], out=of_window[2])
            np.minimum(of_window[3], of_block[3], out=of_window[3])
        else:
            of_window[:] = of_block
        self._frames += count
        self._wipe()

    def take(self) -> Floats:
        """(statistic, band): natural logs of power, less their mean, which takes out the gain."""
        frames, self._frames, levels = self._frames, 0, self._of_window
        if frames:
            levels[:2] /= frames
            np.log(levels[0], out=levels[0])
            levels -= levels.mean()
        return levels
