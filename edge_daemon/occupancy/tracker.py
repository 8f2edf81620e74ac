"""From each window's count to a steady answer. It keeps numbers only, never a voice."""

from dataclasses import replace

import numpy as np

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import Occupancy
from edge_daemon.occupancy.meeting import Meeting
from edge_daemon.occupancy.presence import Presence
from edge_daemon.occupancy.proof import ProofOfHearing
from edge_daemon.protocol.count import ArrayFault, ConfusionTables, Count

_NOBODY = np.eye(MAX_TALKERS + 1)[0]


class Tracker:
    def __init__(
        self,
        settings: OccupancySettings,
        sampling: Sampling,
        confusion: ConfusionTables,
        microphone: MicrophoneSettings = MicrophoneSettings(),
    ) -> None:
        self._min_level_db = settings.min_level_db
        self._interval_s = sampling.interval_s
        self._presence = Presence(60 * settings.hold_minutes)
        self._meeting = Meeting(sampling.window_s, confusion, microphone)
        self._proof = ProofOfHearing()
        self._last_s: float | None = None
        self._silent_s = 0.0

    @property
    def array_fault(self) -> ArrayFault:
        return self._meeting.array_fault

    def audible(self, count: Count) -> Count:
        """Talk fainter than `min_level_db` is somebody else's."""
        if self._min_level_db is not None and count.level_db < self._min_level_db:
            return replace(count, posterior=_NOBODY, directions=())
        return count

    def update(
        self, count: Count, monotonic_s: float, motion: bool = False, loudspeaker: bool = False
    ) -> Occupancy:
        """`motion` was seen since the last window; `loudspeaker` may have spoken in this one."""
        first = self._last_s is None
        elapsed_s = self._interval_s if self._last_s is None else monotonic_s - self._last_s
        self._last_s = monotonic_s
        # Time without hearing is not silence: a window stands for one interval at most.
        heard_s = elapsed_s if elapsed_s < 1.2 * self._interval_s else self._interval_s
        hearing, ignored = self._proof.holds_after(count), self._meeting.ignores(count, monotonic_s)
        presence = self._presence
        if presence.missed(elapsed_s - heard_s if hearing else elapsed_s):
            self._meeting.end()
        if hearing:
            presence.heard(1 - count.posterior[0], heard_s, ignored)
            self._silent_s = 0 if count.talkers or first else self._silent_s + heard_s
        if motion:
            presence.confirm()

        if not presence.occupied and not presence.suspects_talk:
            self._meeting.end()
        elif loudspeaker or ignored:
            self._meeting.listened(heard_s)
        elif hearing and count.talkers:
            self._meeting.heard(count, heard_s, monotonic_s)

        silent_minutes = int(self._silent_s / 60 + 1e-6)
        if presence.occupied:
            low, median, high = self._meeting.estimate
            return Occupancy(
                median, low, high if high < MAX_TALKERS else None, True, silent_minutes
            )
        if hearing and presence.occupied is False:
            return Occupancy(0, 0, 0, False, silent_minutes)
        return Occupancy(None, None, None, None, silent_minutes)
