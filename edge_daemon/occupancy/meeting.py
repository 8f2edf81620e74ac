"""How many people take part in the talk now going on: by their seats, or else by their counts."""

from collections import deque

import numpy as np

from edge_daemon.config.geometry import Geometry
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import Basis
from edge_daemon.occupancy.clues import AZIMUTH, credences, direction_table, within
from edge_daemon.occupancy.participants import GroupFilter
from edge_daemon.occupancy.seats import Seats
from edge_daemon.protocol.count import ArrayFault, ConfusionTables, Count

_FAULT_WINDOWS = 15
# A loudspeaker's echoes come from all round, so for a while after it other talk must be clear.
_ECHOES_S, _CLEAR, _CLEAR_BESIDE_IT = 120, 0.8, 0.95
# Only voices that overlap give the counter a floor this high, and those blur their directions.
_CROWD = 5
_A_SEAT = 0.5
# Places along one path may be one person who walks about. With hardly a second voice, they are.
_LIKELY_ALONE = 0.5


class Meeting:
    def __init__(
        self, window_s: float, confusion: ConfusionTables, microphone: MicrophoneSettings
    ) -> None:
        self._group = GroupFilter(window_s, confusion)
        self._ignored_arcs = microphone.ignore_directions or ()
        self._seats = None
        if microphone.geometry_mm:
            self._geometry = Geometry(microphone.geometry_mm, microphone.half_turns)
            self._seats = Seats(self._geometry, self._ignored_arcs)
        self._faults: deque[ArrayFault] = deque(maxlen=_FAULT_WINDOWS)
        self._talk_s = self._ignored_s = -np.inf
        self.end()

    def end(self) -> None:
        # The estimate is the floor, the likeliest number, and the ceiling.
        self.estimate, self.basis = self._without_seats = (1, 1, MAX_TALKERS), Basis.PRESENCE
        self._group.reset()
        if self._seats:
            self._seats.reset()

    @property
    def array_fault(self) -> ArrayFault:
        """The commonest fault, if most of the latest windows with talk had one."""
        faults = [fault for fault in self._faults if fault]
        if 2 * len(faults) <= len(self._faults):
            return ArrayFault.NONE
        return max(ArrayFault, key=faults.count)

    def ignores(self, count: Count, now_s: float) -> bool:
        """Whether a window's talk all came from directions that are left out."""
        if not self._ignored_arcs or self.array_fault:
            return False
        echoing = now_s - self._ignored_s < _ECHOES_S
        if count.array_fault or not count.directions:
            return echoing
        table = direction_table(count)
        left_out = within(self._ignored_arcs, self._geometry, table[:, AZIMUTH])
        clearest = max(credences(table, count.posterior) * ~left_out)
        if left_out[0]:
            self._ignored_s = now_s
            return count.talkers < 2 or clearest < _CLEAR_BESIDE_IT
        return echoing and clearest < _CLEAR

    def heard(self, count: Count, seconds: float, now_s: float, call: bool) -> None:
        """A window with talk, standing for so many seconds. A call's voices may be far away."""
        since_talk_s = now_s - self._talk_s if np.isfinite(self._talk_s) else seconds
        self._talk_s = now_s
        self._faults.append(count.array_fault)
        if not call:
            self._group.heard(count.posterior, seconds, since_talk_s)
            self._without_seats = self._group.estimate(), Basis.VOICES
        if self._seats and not self.array_fault:
            self._seats.heard(count, seconds, since_talk_s, call)
        self._count_seats(far_voices=call)

    def overheard(self, count: Count, seconds: float) -> None:
        """A window that it `ignores`, in which somebody may still have put in a word."""
        self.listened(seconds)
        if self._seats:
            self._seats.overheard(count, seconds)
        self._count_seats(far_voices=True)

    def listened(self, seconds: float) -> None:
        """Time spent listening to a loudspeaker is no lull, and ages no seat."""
        self._talk_s += seconds

    def _count_seats(self, far_voices: bool) -> None:
        self.estimate, self.basis = self._without_seats
        seats = self._seats.map() if self._seats and not self.array_fault else None
        # An audience that says nothing can't be counted.
        if seats is None or (far_voices and seats.taken.sum() < _A_SEAT):
            return
        floor = self.estimate[0] if self.estimate[0] >= _CROWD else 1
        low, median, high = seats.estimate(self._geometry)
        if seats.along_one_path and not far_voices:
            low = 1
            if self._group.alone > _LIKELY_ALONE:
                median = 1
        self.estimate = max(low, floor), max(median, floor), max(high, floor)
        self.basis = Basis.SEATS
