"""How many people take part in the talk now going on: by their seats, or else by their counts."""

from collections import deque

import numpy as np

from edge_daemon.array_types import Doubles
from edge_daemon.bundled import SEATING
from edge_daemon.config.geometry import Geometry
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import Basis
from edge_daemon.occupancy.participants import GroupFilter
from edge_daemon.occupancy.seating import Seating
from edge_daemon.occupancy.seats import Seats, credences
from edge_daemon.protocol.count import ArrayFault, ConfusionTables, Count

_FAULT_WINDOWS = 15
# A loudspeaker's echoes come from all round, so for a while after it other talk must be clear.
_ECHOES_S, _CLEAR, _CLEAR_BESIDE_IT = 120, 0.8, 0.95
# Only voices that overlap give the counter a floor this high, and those blur their directions.
_CROWD = 5


class Meeting:
    def __init__(
        self, window_s: float, confusion: ConfusionTables, microphone: MicrophoneSettings
    ) -> None:
        self._group = GroupFilter(window_s, confusion)
        self._ignored_arcs = microphone.ignore_directions or ()
        self._seats = None
        if microphone.geometry_mm:
            self._geometry = Geometry(microphone.geometry_mm)
            self._seats, self._seating = Seats(self._geometry), Seating.read(SEATING)
        self._faults: deque[ArrayFault] = deque(maxlen=_FAULT_WINDOWS)
        self._talk_s = self._ignored_s = -np.inf
        self.end()

    def end(self) -> None:
        self.estimate = 1, 1, MAX_TALKERS  # the floor, the likeliest number, and the ceiling
        self.basis = Basis.PRESENCE
        self._group.reset()
        if self._seats:
            self._seats.reset()

    @property
    def array_fault(self) -> ArrayFault:
        """As most of the latest windows with talk have it."""
        return max(ArrayFault, key=self._faults.count)

    def ignores(self, count: Count, now_s: float) -> bool:
        """Whether a window's talk all came from directions that are left out."""
        if not self._ignored_arcs or self.array_fault:
            return False
        credence, heeded = credences(count), self._heeded(count)
        if count.directions and not heeded[0]:
            self._ignored_s = now_s
            return count.talkers < 2 or max(credence * heeded) < _CLEAR_BESIDE_IT
        return now_s - self._ignored_s < _ECHOES_S and max(credence * heeded, default=0) < _CLEAR

    def heard(self, count: Count, seconds: float, now_s: float) -> None:
        """A window with talk, standing for so many seconds."""
        since_talk_s = now_s - self._talk_s if np.isfinite(self._talk_s) else seconds
        self._talk_s = now_s
        self._faults.append(count.array_fault)
        self._group.heard(count.posterior, seconds, since_talk_s)
        self.estimate, self.basis = self._group.estimate(), Basis.VOICES
        if self._seats and not self.array_fault:
            self._seats.heard(count, credences(count) * self._heeded(count), seconds, since_talk_s)
            if places := self._seats.places():
                floor = self.estimate[0] if self.estimate[0] >= _CROWD else 1
                low, median, high = self._seating.estimate(places, self._group.alone)
                self.estimate = max(low, floor), max(median, floor), max(high, floor)
                self.basis = Basis.SEATS

    def listened(self, seconds: float) -> None:
        """Time spent listening to a loudspeaker is no lull, and fades no seat."""
        self._talk_s += seconds

    def _heeded(self, count: Count) -> Doubles:
        """For each direction, 0 if it is left out and 1 if not."""
        return np.array(
            [
                not any(
                    (azimuth - start) % 360 <= ((end - start) % 360 or 360)
                    for azimuth in self._geometry.look_alikes_deg(direction.azimuth_deg)
                    for start, end in self._ignored_arcs
                )
                for direction in count.directions
            ],
            float,
        )
