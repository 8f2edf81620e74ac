"""From directions to people, by a small network fitted on simulated meetings.

It weighs each direction, sums that evidence by bearing, and then looks round the circle.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge_daemon.array_types import Doubles, Integers
from edge_daemon.config.geometry import BEARINGS_DEG, Geometry, nearest_bearing
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.occupancy.clues import AZIMUTH
from edge_daemon.occupancy.participants import SIZES

# numpy's, or torch's in training, so that the network is written once.
Array = Any

# The network sees the circle in sectors of two bearings.
SECTORS = len(BEARINGS_DEG) // 2
# Each layer compares a sector with those this far to either side.
REACHES = (1, 2, 4, 8)
_FAINT = 0.03
# Chosen on validation meetings. The network is too sure of itself there, so the tails are thin.
_FLOOR, _CEILING = 0.003, 0.99
# Seats hide behind one another from an array that is a line, so it can put no high ceiling on them.
_LINE_SEES = 4
_A_TRACE, _STRIDE_DEG, _PATH_DEG = 0.2, 50, 150


def sightings(
    table: Doubles, clues: Doubles, geometry: Geometry
) -> tuple[tuple[Integers, ...], Integers]:
    """The indices of the directions that are worth weighing, and their bearings.

    An array that may be half turned lists each twice, so that a turn changes nothing.
    """
    rows = np.nonzero(clues[..., 0] > _FAINT)
    azimuths_deg = table[rows][:, AZIMUTH]
    if geometry.half_turns:
        rows = tuple(np.tile(row, 2) for row in rows)
        azimuths_deg = np.append(azimuths_deg, azimuths_deg + 180)
    return rows, nearest_bearing(azimuths_deg)


@dataclass(frozen=True, repr=False)
class SeatMap:
    taken: Array  # (..., sector): the chance that a participant is there
    at_most: Array  # (..., size): the chance that the group is no larger than each of SIZES

    @property
    def along_one_path(self) -> bool:
        """Whether one person's walk could join all the places."""
        places_deg = np.flatnonzero(self.taken > _A_TRACE * self.taken.max()) * 360 / SECTORS
        strides_deg = np.sort(np.diff(places_deg, append=places_deg[:1] + 360))
        return bool(all(strides_deg[:-1] <= _STRIDE_DEG) and strides_deg[:-1].sum() < _PATH_DEG)

    def estimate(self, geometry: Geometry) -> tuple[int, int, int]:
        """The floor, the median and the ceiling."""
        places = np.searchsorted(self.at_most[:-1], (_FLOOR, 0.5, _CEILING))
        low, median, high = SIZES[places].tolist()
        if geometry.half_turns:  # anybody may have somebody straight opposite
            high = min(max(high, 2 * median), MAX_TALKERS)
        is_open = geometry.axis_deg is not None and high > _LINE_SEES
        return low, median, MAX_TALKERS if is_open else high


@dataclass(frozen=True)
class Seating:
    layers: dict[str, Array]  # each is (input and bias, output)
    library: Any = np

    @classmethod
    def read(cls, path: Path) -> "Seating":
        return cls({name: np.array(rows) for name, rows in json.loads(path.read_text()).items()})

    def evidence(self, clues: Array) -> Array:
        """(sighting, kind), from (sighting, clue)."""
        return self._units("evidence", self._units("clues", clues))

    def judge(self, evidence: Array) -> SeatMap:
        """From (..., bearing, kind)."""
        xp = self.library
        smoothed = evidence + (xp.roll(evidence, 1, -2) + xp.roll(evidence, -1, -2)) / 2
        sectors = self._units(
            "sectors", xp.log1p(smoothed).reshape(*evidence.shape[:-2], SECTORS, -1)
        )
        for reach in REACHES:
            around = [xp.roll(sectors, reach, -2), sectors, xp.roll(sectors, -reach, -2)]
            whole = self._linear(f"whole {reach}", sectors.mean(-2))[..., None, :]
            near = self._linear(f"near {reach}", xp.concatenate(around, -1))
            sectors = sectors + (near + whole).clip(min=0)
        taken = self._sigmoid(self._linear("taken", sectors))

        # Some people have not been heard yet, and some sit in line with others.
        summary = xp.concatenate([sectors.mean(-2), (taken * sectors).sum(-2) / MAX_TALKERS], -1)
        sizing = self._linear("sizing", self._units("summary", summary))
        shift, log_below, log_above = sizing[..., :1], sizing[..., 1:2], sizing[..., 2:]
        beyond = xp.arange(MAX_TALKERS) + 1.5 - taken.sum(-2) - shift
        log_sharpness = xp.where(beyond < 0, log_below, log_above)
        return SeatMap(taken[..., 0], self._sigmoid(beyond * xp.exp(log_sharpness.clip(-3, 3))))

    def _linear(self, name: str, inputs: Array) -> Array:
        return inputs @ self.layers[name][:-1] + self.layers[name][-1]

    def _units(self, name: str, inputs: Array) -> Array:
        return self._linear(name, inputs).clip(min=0)

    def _sigmoid(self, logits: Array) -> Array:
        return 0.5 + self.library.tanh(logits / 2) / 2
