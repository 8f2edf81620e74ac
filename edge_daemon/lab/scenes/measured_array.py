"""A real room, by the responses that one array measured in it (R3VIVAL)."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from edge_daemon.lab.corpus import read_channels
from edge_daemon.lab.scenes.meeting_rooms import Place, as_response

# The first four of its six microphones.
_POSITIONS_MM = np.array([[48.0, 0, 0], [-48, 0, 0], [0, -34, 34], [0, 34, 34]])
_STEP_DEG = 30


class MeasuredRoom:
    positions_mm = _POSITIONS_MM

    def __init__(self, rng: Generator, folder: Path) -> None:
        self._rng, self._folder = rng, folder

    def seats(self, people: int) -> list[Place]:
        """Each was measured at two distances, between which its talker leans."""
        azimuths_deg = _STEP_DEG * self._rng.permutation(360 // _STEP_DEG)[:people]
        return [self._place(f"az{azimuth:03}-*", azimuth) for azimuth in azimuths_deg]

    def by_a_wall(self) -> Place:
        return self._place(f"corner-{self._rng.integers(1, 5)}.*", np.nan)

    def _place(self, pattern: str, azimuth_deg: float) -> Place:
        measured = map(read_channels, sorted(self._folder.glob(pattern)))
        responses = [as_response(each.T[: len(_POSITIONS_MM)]) for each in measured]
        return Place(responses, azimuth_deg, _STEP_DEG / 2, np.array([[azimuth_deg, 0]]))
