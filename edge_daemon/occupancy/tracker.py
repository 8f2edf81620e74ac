"""From each window's count to a steady answer. It keeps numbers only, never a voice."""

import numpy as np

from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.count import Count, Habits
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import Occupancy
from edge_daemon.occupancy.participants import ParticipantFilter
from edge_daemon.occupancy.presence import Presence

_NOBODY = np.eye(MAX_TALKERS + 1)[0]


class Tracker:
    def __init__(self, settings: OccupancySettings, sampling: Sampling, habits: Habits) -> None:
        self._min_level_db = settings.min_level_db
        self._interval_s = sampling.interval_s
        self._presence = Presence(60 * settings.hold_minutes)
        self._participants = ParticipantFilter(sampling.window_s, habits)
        self._last_s: float | None = None
        self._silent_s = 0.0

    def audible(self, count: Count) -> Count:
        """Talk fainter than `min_level_db` is somebody else's."""
        if self._min_level_db is not None and count.level_db < self._min_level_db:
            return Count(_NOBODY, count.level_db)
        return count

    def update(self, count: Count, monotonic_s: float) -> Occupancy:
        first = self._last_s is None
        elapsed_s = self._interval_s if self._last_s is None else monotonic_s - self._last_s
        self._last_s = monotonic_s
        # Time without hearing is not silence: a window stands for one interval at most.
        heard_s = elapsed_s if elapsed_s < 1.2 * self._interval_s else self._interval_s
        self._presence.deaf_for(elapsed_s - heard_s)
        self._presence.heard(1 - count.posterior[0], heard_s)
        self._silent_s = 0 if count.talkers or first else self._silent_s + heard_s
        silent_minutes = int(self._silent_s / 60 + 1e-6)

        occupied = self._presence.occupied
        if not occupied and not self._presence.suspects_talk:
            self._participants.reset()
        else:
            self._participants.let_pass(elapsed_s)
            self._participants.heard(count.posterior, heard_s)
        if not occupied:
            nobody = None if occupied is None else 0
            return Occupancy(nobody, nobody, nobody, occupied, silent_minutes)
        low, median, high = self._participants.estimate()
        return Occupancy(median, low, high if high < MAX_TALKERS else None, True, silent_minutes)
