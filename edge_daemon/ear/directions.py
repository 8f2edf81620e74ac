"""Where sounds begin. A syllable's first instant arrives straight, ahead of its echoes.

Each onset votes for the direction whose delays best explain the channels' phases (SRP-PHAT).
Only the tally outlasts a block, and it keeps no order. Only its few peaks outlast the window.
"""

from math import log10

import numpy as np

from edge_daemon.array_types import Floats, fft
from edge_daemon.config.geometry import BEARINGS_DEG, PATHS, Geometry, Grid
from edge_daemon.ear.memory import Vault, wiper
from edge_daemon.protocol.count import MAX_DIRECTIONS, ArrayFault, Direction

_FRAME_S = 0.016
_LOWEST_HZ, _HIGHEST_HZ = 250, 7000
# A bin is an onset where it doubles the most it held in the last few frames.
_RECENT_FRAMES, _RISE = 7, 2
# Each block gives this many, whether or not anyone talks, so that the work is always the same.
_ONSETS = 12
# By chance, steady noise looks like an onset in this share of the band.
_STEADY_SHARE = 0.02
PEAK_DEG, CLEARED_DEG = 10, 13
_FAINTEST_VOTES = 0.025
_APART_DEG = (BEARINGS_DEG - BEARINGS_DEG[:, None] + 180) % 360 - 180
_SMOOTHING = np.maximum(1 - (_APART_DEG / PEAK_DEG) ** 2, 0, dtype=np.float32)
# Two channels that agree this well with no delay are copies.
_COPY = 0.9995
# The geometry is wrong if it explains less than this share of what any delays could.
_FITS = 0.8
_VOTES_TO_JUDGE = 1.0
# Below 1, so that a few strong onsets don't outvote many faint ones.
_SURENESS_POWER = 0.7
_USABLE_SHARE_OF_RATE = 0.45
# A block's own noise casts about this many votes.
_STRAY_VOTES = 0.05


class DirectionFinder:
    def __init__(self, geometry: Geometry, rate: int, block_samples: int, vault: Vault) -> None:
        frame = round(_FRAME_S * rate / 32) * 32
        self._taper = np.hanning(frame).astype(np.float32).reshape(2, -1)
        hz = np.fft.rfftfreq(frame, 1 / rate)
        top_hz = min(_HIGHEST_HZ, _USABLE_SHARE_OF_RATE * rate, geometry.highest_hz)
        self._band = slice(*np.searchsorted(hz, (_LOWEST_HZ, top_hz)))
        self._grid = grid = Grid(geometry, hz[self._band].astype(float))

        microphones = len(geometry.positions_mm)
        frames, bins = 2 * block_samples // frame - 1, len(hz[self._band])
        self._frames = vault.floats(frames, frame)
        self._transforms = vault.array(np.complex64, frames, len(hz))
        self._phases = vault.array(np.complex64, microphones, frames, bins)
        self._levels = vault.floats(3, _RECENT_FRAMES + frames, bins)
        self._recent_power = vault.floats(_RECENT_FRAMES, bins)
        self._onsets = vault.array(np.complex64, microphones + 1, _ONSETS, bins)
        self._by_path = vault.floats(_ONSETS, PATHS)
        self._by_cell = vault.floats(2, _ONSETS, len(grid.bearings))
        self._tally = vault.floats(3, len(BEARINGS_DEG))
        self._block_s = block_samples / rate
        self._block_votes = vault.floats(2, len(BEARINGS_DEG))
        # Of the blocks' votes near each bearing: their sum, their squares' sum, the largest share.
        self._spread = vault.floats(3, len(BEARINGS_DEG))
        # The onsets' weight; how well the geometry explains them; how well any delays could.
        self._fit = vault.floats(3)
        self._sameness = vault.floats(len(grid.pairs))
        sound = self._frames, self._transforms, self._phases, self._levels, self._onsets
        self._wipe = wiper(*sound, self._by_path, self._by_cell, self._block_votes)

    def add(self, channels: list[Floats]) -> None:
        grid, weights = self._grid, self._transform(channels)
        shares = np.mean(weights, axis=1, out=self._frames[0, : len(weights)])
        chosen = np.argsort(shares)[-_ONSETS:]
        *onsets, product = self._onsets
        for onset, phases in zip(onsets, self._phases, strict=True):
            np.take(phases, chosen, axis=0, out=onset, mode="clip")
        shares = shares[chosen] + 1e-9
        sureness = np.maximum(shares - _STEADY_SHARE, 0) ** _SURENESS_POWER
        # Agreement runs from 0 to 1, in every frame.
        scale = 1 / shares / weights.shape[1]

        by_cell, one_pair = self._by_cell
        for pair, (one, other) in enumerate(grid.pairs):
            np.conjugate(onsets[other], out=product)
            product *= onsets[one]
            by_path = np.matmul(product.view(np.float32), grid.steering, out=self._by_path)
            by_path *= scale[:, None]
            by_cell += np.take(by_path, grid.paths[pair], axis=1, out=one_pair, mode="clip")
            self._fit[2] += sureness @ by_path.max(axis=1) / len(grid.pairs)
            self._sameness[pair] += sureness @ by_path[:, PATHS // 2]
        cells, agreement = by_cell.argmax(axis=1), by_cell.max(axis=1) / len(grid.pairs)
        self._fit[:2] += sureness.sum(), sureness @ agreement
        votes = sureness * agreement**2
        np.add.at(self._block_votes[0], grid.bearings[cells], votes)
        np.add.at(self._tally[1], grid.bearings[cells], votes * grid.elevations_deg[cells])
        self._tally_block()
        self._wipe()

    def _tally_block(self) -> None:
        (votes, near), (sums, squares, shares) = self._block_votes, self._spread
        self._tally[0] += votes
        all_votes = votes.sum() + _STRAY_VOTES
        sums += np.matmul(_SMOOTHING, votes, out=near)
        squares += np.square(near, out=votes)
        np.maximum(shares, np.divide(near, all_votes, out=near), out=shares)

    def directions(self) -> tuple[Direction, ...]:
        votes, elevations, smoothed = self._tally
        found = []
        for _ in range(MAX_DIRECTIONS):
            peak = np.matmul(_SMOOTHING, votes, out=smoothed).argmax()
            near = np.abs(_APART_DEG[peak]) < PEAK_DEG
            total = float(votes @ near) + 1e-9
            azimuth = BEARINGS_DEG[peak] + votes @ (near * _APART_DEG[peak]) / total
            strength = max(round(10 * log10(total / _FAINTEST_VOTES)), 0)
            elevation = round(elevations @ near / total)
            sums, squares, share = self._spread[:, peak].tolist()
            duration = round(10 * self._block_s * sums**2 / (squares + 1e-12))
            found.append(
                Direction(round(azimuth) % 360, elevation, strength, duration, round(10 * share))
            )
            self._tally[:, np.abs(_APART_DEG[peak]) < CLEARED_DEG] = 0
        return tuple(sorted((d for d in found if d.strength_db), key=lambda d: -d.strength_db))

    def fault(self) -> ArrayFault:
        weight, explained, explicable = self._fit.tolist()
        if weight < _VOTES_TO_JUDGE:
            return ArrayFault.NONE
        if self._sameness.max() > _COPY * weight:
            return ArrayFault.COPIES
        return ArrayFault.GEOMETRY if explained < _FITS * explicable else ArrayFault.NONE

    def _transform(self, channels: list[Floats]) -> Floats:
        """(frame, bin): how much is onset. Fills `_phases`, whose products have that size."""
        rising, falling = self._taper
        count = len(channels[0]) // (hop := len(rising)) - 1
        frames = self._frames[:count]
        all_power, (weights, magnitudes) = self._levels[0], self._levels[1:, :count]
        power, all_phases = all_power[_RECENT_FRAMES:][:count], self._phases[:, :count]
        for samples, phases in zip(channels, all_phases, strict=True):
            halves = samples[: (count + 1) * hop].reshape(-1, hop)
            np.multiply(halves[:-1], rising, out=frames[:, :hop])
            np.multiply(halves[1:], falling, out=frames[:, hop:])
            fft.rfft(frames, norm="forward", out=self._transforms[:count])
            phases[:] = self._transforms[:count, self._band]
            np.abs(phases, out=magnitudes)
            magnitudes += 1e-15
            power += np.square(magnitudes, out=weights)
            phases *= np.reciprocal(magnitudes, out=magnitudes)

        # Nothing is known to begin in a window's first frames.
        all_power[:_RECENT_FRAMES] = self._recent_power if self._recent_power.any() else power.max()
        self._recent_power[:] = power[-_RECENT_FRAMES:]
        for back in range(_RECENT_FRAMES - 1):
            np.maximum(weights if back else 0, all_power[back : back + count], out=weights)
        np.minimum(np.multiply(weights, _RISE, out=weights), power, out=weights)
        np.subtract(1, np.divide(weights, power, out=weights), out=weights)
        all_phases *= np.sqrt(weights, out=magnitudes)
        return np.asarray(weights)
