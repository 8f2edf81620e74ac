"""What an array's shape lets it tell apart."""

import numpy as np

from edge_daemon.arrays import Doubles
from edge_daemon.config.arrays import Positions

# An array this thin, against its length, is as good as flat that way.
_FLAT = 0.15


class Geometry:
    def __init__(self, positions_mm: Positions) -> None:
        self.positions_mm = np.array(positions_mm, float) - np.mean(positions_mm, axis=0)
        _, (length, width), ((x, y), _) = np.linalg.svd(self.positions_mm[:, :2])
        # Seen from above, a pair, a bar or a wall's array is a line. Its two sides sound alike.
        self.axis_deg = (
            float(np.degrees(np.arctan2(y, x)) % 180) if width < _FLAT * length else None
        )
        self.level = not self.positions_mm[:, 2].any()

    def look_alikes_deg(self, azimuth_deg: float) -> list[float]:
        if self.axis_deg is None:
            return [azimuth_deg]
        return [azimuth_deg, 2 * self.axis_deg - azimuth_deg]


def unit_vectors(azimuth_deg: Doubles | float, elevation_deg: Doubles | float) -> Doubles:
    """(..., xyz)"""
    around, up = np.broadcast_arrays(np.radians(azimuth_deg), np.radians(elevation_deg))
    return np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], -1)
