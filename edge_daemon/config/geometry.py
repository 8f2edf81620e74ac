"""What an array's shape lets it tell apart."""

from itertools import combinations

import numpy as np

from edge_daemon.array_types import Doubles, Integers
from edge_daemon.config.arrays import Positions

# An array whose width is under this share of its length is treated as a line.
_LINE_WIDTH_SHARE = 0.15
SOUND_MM_PER_S = 343_000
_STEP_DEG = 3
BEARINGS_DEG = np.arange(0.0, 360, _STEP_DEG)
_ELEVATIONS_DEG = np.array([5.0, 22, 36, 48, 59, 69, 78])
# How many differences in path length between two microphones are tried. They reach, in both
# directions, to twice the largest that the geometry allows.
PATHS = 257


class Geometry:
    def __init__(self, positions_mm: Positions, half_turns: bool = False) -> None:
        self.half_turns = half_turns  # any window's directions may be turned by 180 degrees
        self.positions_mm = np.array(positions_mm, float) - np.mean(positions_mm, axis=0)
        _, (length, width), ((x, y), _) = np.linalg.svd(self.positions_mm[:, :2])
        # An array that is a line when seen from above can't tell its two sides apart.
        self.axis_deg = (
            float(np.degrees(np.arctan2(y, x)) % 180)
            if width < _LINE_WIDTH_SHARE * length
            else None
        )
        # Above this, a wide array's peaks would fall between the grid's cells.
        self.highest_hz = 1.5 * SOUND_MM_PER_S / np.linalg.norm(self.positions_mm, axis=1).max()
        self.level = not self.positions_mm[:, 2].any()

    def look_alikes_deg(self, azimuths_deg: Doubles) -> list[Doubles]:
        """These directions, and any that the array can't tell from them."""
        if self.axis_deg is not None:
            return [azimuths_deg, 2 * self.axis_deg - azimuths_deg]
        return [azimuths_deg, azimuths_deg + 180] if self.half_turns else [azimuths_deg]

    def apparent_deg(self, azimuths: Doubles, elevations: Doubles) -> tuple[Doubles, Doubles]:
        """As the ear gives them. A line hears only the angle to its axis."""
        if self.axis_deg is None:
            return azimuths, elevations
        along = unit_vectors(azimuths, elevations) @ unit_vectors(self.axis_deg, 0)
        return self.axis_deg + np.degrees(np.arccos(along)), 0 * elevations


class Grid:
    """Directions (cells) all round an array, and the phase shifts that each would cause."""

    def __init__(self, geometry: Geometry, hz: Doubles) -> None:
        elevations = _ELEVATIONS_DEG if geometry.level else [*_ELEVATIONS_DEG, *-_ELEVATIONS_DEG]
        azimuths, elevations_deg = (a.ravel() for a in np.meshgrid(BEARINGS_DEG, elevations))
        cells = unit_vectors(azimuths, elevations_deg)
        azimuths, self.elevations_deg = geometry.apparent_deg(azimuths, elevations_deg)
        self.bearings = nearest_bearing(azimuths)  # (cell,)

        self.pairs = list(combinations(range(len(geometry.positions_mm)), 2))
        spans = np.array([np.subtract(*geometry.positions_mm[[a, b]]) for a, b in self.pairs])
        paths_mm = np.linspace(-2, 2, PATHS) * np.linalg.norm(spans, axis=1).max()
        # (pair, cell)
        self.paths = np.searchsorted((paths_mm[1:] + paths_mm[:-1]) / 2, spans @ cells.T)
        turns = 2 * np.pi * np.outer(hz, paths_mm) / SOUND_MM_PER_S
        # (each bin's real and imaginary part, path)
        self.steering = np.stack([np.cos(turns), np.sin(turns)], 1, dtype="f4").reshape(-1, PATHS)


def nearest_bearing(azimuths_deg: Doubles) -> Integers:
    """Indices into BEARINGS_DEG."""
    return np.asarray(np.round(azimuths_deg / _STEP_DEG) % len(BEARINGS_DEG), int)


def unit_vectors(azimuth_deg: Doubles | float, elevation_deg: Doubles | float) -> Doubles:
    """(..., xyz)"""
    around, up = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
    return np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], -1)


def apart_deg(one: Doubles, other: Doubles | float) -> Doubles:
    return np.abs((one - other + 180) % 360 - 180)
