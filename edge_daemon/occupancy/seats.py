"""The seats that a meeting's talk has come from. A seat is a direction, never a voice."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from edge_daemon.array_types import Doubles, Integers
from edge_daemon.bundled import SEATING
from edge_daemon.config.geometry import BEARINGS_DEG, Geometry
from edge_daemon.occupancy.clues import Arcs, clues, direction_table
from edge_daemon.occupancy.participants import LULL_S
from edge_daemon.occupancy.seating import Seating, SeatMap, sightings
from edge_daemon.protocol.count import Count

# Talk is forgotten after this much more of it. The network was fitted on meetings of this length.
_REMEMBERED_S = 20 * 60
# A lull may be the end of one meeting, so it ages the seats faster.
_LULL_AGEING = 3
_USUAL_INTERVAL_S = 20


@dataclass(frozen=True, repr=False)
class _Window:
    clock_s: float
    bearings: Integers  # (sighting,)
    evidence: Doubles  # (sighting, kind)


class Seats:
    def __init__(self, geometry: Geometry, ignored_arcs: Arcs = ()) -> None:
        self._geometry, self._ignored_arcs = geometry, ignored_arcs
        self._seating = Seating.read(SEATING)
        self._clock_s = 0.0
        self._windows: deque[_Window] = deque()
        # People put in a word while an ignored loudspeaker talks, which stops the clock.
        self._overheard: deque[_Window] = deque(maxlen=_REMEMBERED_S // _USUAL_INTERVAL_S)

    def reset(self) -> None:
        self._windows.clear()
        self._overheard.clear()

    def heard(self, count: Count, seconds: float, since_talk_s: float, call: bool = False) -> None:
        self._clock_s += since_talk_s + _LULL_AGEING * max(since_talk_s - seconds - LULL_S, 0)
        self._remember(self._windows, count, seconds, call)
        for windows in (self._windows, self._overheard):
            while windows and windows[0].clock_s <= self._clock_s - _REMEMBERED_S:
                windows.popleft()

    def overheard(self, count: Count, seconds: float) -> None:
        """A window whose talk came mostly from an ignored direction."""
        self._remember(self._overheard, count, seconds, call=False)

    def map(self) -> SeatMap | None:
        if not (windows := [*self._windows, *self._overheard]):
            return None
        evidence = np.concatenate([window.evidence for window in windows])
        by_bearing = np.zeros((len(BEARINGS_DEG), evidence.shape[1]))
        np.add.at(by_bearing, np.concatenate([window.bearings for window in windows]), evidence)
        return self._seating.judge(by_bearing)

    def _remember(self, windows: deque[_Window], count: Count, seconds: float, call: bool) -> None:
        # One window's channels may be out of order, and its directions with them.
        if count.array_fault or not seconds:
            return
        table = direction_table(count)
        found = clues(table, count.posterior, call, self._geometry, self._ignored_arcs)
        rows, bearings = sightings(table, found, self._geometry)
        if len(bearings):
            weight = min(seconds / _USUAL_INTERVAL_S, 1)
            evidence = weight * self._seating.evidence(found[rows])
            windows.append(_Window(self._clock_s, bearings, evidence))
