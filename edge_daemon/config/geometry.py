"""What an array's shape lets it tell apart."""

from itertools import combinations

import numpy as np

from edge_daemon.array_types import Doubles
from edge_daemon.config.arrays import Positions

# An array this thin, against its length, is as good as flat that way.
_FLAT = 0.15
SOUND_MM_PER_S = 343_000
_STEP_DEG = 3
BEARINGS_DEG = np.arange(0.0, 360, _STEP_DEG)
_ELEVATIONS_DEG = np.array([5.0, 22, 36, 48, 59, 69, 78])
# Differences in the path to two microphones, up to twice what the geometry allows, either way.
PATHS = 257


class Geometry:
    def __init__(self, positions_mm: Positions) -> None:
        self.positions_mm = np.array(positions_mm, float) - np.mean(positions_mm, axis=0)
        _, (length, width), ((x, y), _) = np.linalg.svd(self.positions_mm[:, :2])
        # Seen from above, a pair, a bar or a wall's array is a line. Its two sides sound alike.
        self.axis_deg = (
            float(np.degrees(np.arctan2(y, x)) % 180) if width < _FLAT * length else None
        )
        # Above this, a wide array's peaks would fall between the grid's cells.
        self.highest_hz = 1.5 * SOUND_MM_PER_S / np.linalg.norm(self.positions_mm, axis=1).max()
        self.level = not self.positions_mm[:, 2].any()

    def look_alikes_deg(self, azimuth_deg: float) -> list[float]:
        if self.axis_deg is None:
            return [azimuth_deg]
        return [azimuth_deg, 2 * self.axis_deg - azimuth_deg]


class Grid:
    """Cells all round an array, and the phases in which a sound from each would reach it."""

    def __init__(self, geometry: Geometry, hz: Doubles) -> None:
        elevations = _ELEVATIONS_DEG if geometry.level else [*_ELEVATIONS_DEG, *-_ELEVATIONS_DEG]
        azimuths, self.elevations_deg = (a.ravel() for a in np.meshgrid(BEARINGS_DEG, elevations))
        cells = unit_vectors(azimuths, self.elevations_deg)
        if geometry.axis_deg is not None:
            across = np.degrees(np.arccos(cells @ unit_vectors(geometry.axis_deg, 0)))
            azimuths, self.elevations_deg = geometry.axis_deg + across, 0 * across
        self.bearings = np.round(azimuths / _STEP_DEG).astype(int) % len(BEARINGS_DEG)  # (cell,)

        self.pairs = list(combinations(range(len(geometry.positions_mm)), 2))
        spans = np.array([np.subtract(*geometry.positions_mm[[a, b]]) for a, b in self.pairs])
        paths_mm = np.linspace(-2, 2, PATHS) * np.linalg.norm(spans, axis=1).max()
        # (pair, cell)
        self.paths = np.searchsorted((paths_mm[1:] + paths_mm[:-1]) / 2, spans @ cells.T)
        turns = 2 * np.pi * np.outer(hz, paths_mm) / SOUND_MM_PER_S
        # (each bin's real and imaginary part, path)
        self.steering = np.stack([np.cos(turns), np.sin(turns)], 1, dtype="f4").reshape(-1, PATHS)


def unit_vectors(azimuth_deg: Doubles | float, elevation_deg: Doubles | float) -> Doubles:
    """(..., xyz)"""
    around, up = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
    return np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], -1)


def apart_deg(one: Doubles, other: Doubles | float) -> Doubles:
    return np.abs((one - other + 180) % 360 - 180)
