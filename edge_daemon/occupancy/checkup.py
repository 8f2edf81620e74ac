"""A room's faults, looked at on a fixed schedule.

An array's fault is found only while people talk, and a motion sensor's health follows their
movements. So what is told changes only once a quarter of an hour, as a summary does.
"""

from dataclasses import dataclass
from math import inf

from edge_daemon.host.clock import Clock
from edge_daemon.host.log import Log
from edge_daemon.messages.faults import Fault, advice
from edge_daemon.messages.summary import quarter_end
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.protocol.count import ArrayFault

# A fault that came and went with each meeting would show the meetings.
_ARRAY_LATCH_S = 24 * 3600
ARRAY_FAULTS = {
    ArrayFault.MISSING: Fault.ARRAY_MISSING,
    ArrayFault.COPIES: Fault.ARRAY_COPIES,
    ArrayFault.DEAD: Fault.ARRAY_DEAD,
    ArrayFault.GEOMETRY: Fault.ARRAY_GEOMETRY,
}


@dataclass(frozen=True)
class SensorHealth:
    faults: tuple[Fault, ...] = ()
    motion_working: bool | None = None


class Checkup:
    """Each fault is logged once, and so is its end."""

    def __init__(self, tracker: Tracker, inputs: Inputs, clock: Clock, log: Log) -> None:
        self._tracker = tracker
        self._inputs = inputs
        self._clock = clock
        self._log = log
        self._health = SensorHealth()
        self._quarter_end: float | None = None
        self._found: set[tuple[Fault, str]] = set()
        self._array_fault = ArrayFault.NONE
        self._latched_until = -inf

    def health(self) -> SensorHealth:
        """Call it every interval."""
        self._inputs.save_pause()
        if (end := quarter_end(self._clock.wall())) != self._quarter_end:
            # At a start, the array's fault would show talk in the very first window.
            if self._quarter_end is not None:
                self._latch_array_fault()
            self._quarter_end = end
            self._inputs.save_motion()
            self._examine()
        return self._health

    def close(self) -> None:
        self._inputs.save_motion()

    def _latch_array_fault(self) -> None:
        now = self._clock.monotonic()
        if fault := self._tracker.array_fault:
            self._array_fault, self._latched_until = fault, now + _ARRAY_LATCH_S
        elif now >= self._latched_until:
            self._array_fault = ArrayFault.NONE

    def _examine(self) -> None:
        found = self._inputs.faults()
        if self._array_fault:
            found.add((ARRAY_FAULTS[self._array_fault], "the array"))
        for fault, subject in sorted(self._found - found):
            self._log.info("The fault %s of %s is over.", fault, subject)
        for fault, subject in sorted(found - self._found):
            self._log.warning("Fault of %s: %s (%s)", subject, advice(fault), fault)
        self._found = found
        faults = tuple(sorted({fault for fault, _ in found}))
        self._health = SensorHealth(faults, self._inputs.motion_working())
