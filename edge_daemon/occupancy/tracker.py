"""From each window's count to a steady answer. It keeps numbers only, never a voice."""

from dataclasses import replace

import numpy as np

from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import Basis, Occupancy
from edge_daemon.occupancy.meeting import Meeting
from edge_daemon.occupancy.presence import Presence, insideness
from edge_daemon.occupancy.proof import ProofOfHearing
from edge_daemon.occupancy.quiet_work import QuietWork
from edge_daemon.occupancy.use import RecentUse
from edge_daemon.protocol.count import ArrayFault, ConfusionTables, Count

_NOBODY = np.eye(MAX_TALKERS + 1)[0]
# A window that comes this many intervals after the last has left a gap.
_LATE = 1.2
_ROUNDING = 1e-6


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
        self._quiet_work = QuietWork(sampling.interval_s) if settings.quiet_work else None
        self._silent_s = 0.0
        self._use = RecentUse()

    @property
    def array_fault(self) -> ArrayFault:
        return self._meeting.array_fault

    def possibly_inside(self, count: Count) -> Count:
        """Without sound that is fainter than `min_level_db`, or talk that is surely next door.

        Doubtful talk stays: it may be a far talker's, and the tracker weighs it with other windows.
        """
        count = self._loud_enough(count)
        if insideness(count) == -1:
            return replace(count, posterior=_NOBODY, directions=())
        return count

    def talkers(self, count: Count) -> int:
        """Those who are likely in this room. Ask after `update` with the same window.

        This is stricter than `possibly_inside`, since one published talker keeps a booking.
        """
        return self._loud_enough(count).talkers if self._presence.talk_is_inside(count) else 0

    def _loud_enough(self, count: Count) -> Count:
        if self._min_level_db is not None and count.level_db < self._min_level_db:
            return replace(count, posterior=_NOBODY, directions=(), somebody=None)
        return count

    def update(
        self,
        count: Count,
        monotonic_s: float,
        motion: bool = False,
        loudspeaker: bool = False,
        motion_sensor_on: bool = False,
    ) -> Occupancy:
        """`motion` was seen since the last window; `loudspeaker` may have spoken in this one."""
        first = self._last_s is None
        elapsed_s, heard_s = self._advance(monotonic_s)
        # `sound` still has talk that is surely next door, which counts against.
        sound, count = self._loud_enough(count), self.possibly_inside(count)
        hearing = self._proof.holds_after(sound, monotonic_s)
        ignored = self._meeting.ignores(count, monotonic_s)
        presence = self._presence
        if presence.missed(elapsed_s - heard_s if hearing else elapsed_s):
            self._meeting.end()
        if hearing:
            confirmed = presence.heard(sound, heard_s, ignored, loudspeaker)
            self._silent_s = 0 if self.talkers(sound) or first else self._silent_s + heard_s
            if count.talkers and (confirmed or presence.suspects_talk):
                self._use.talk(monotonic_s, confirmed)
            if not ignored:
                self._listen_for_work(sound, heard_s, monotonic_s)
        self._take_motion(monotonic_s, motion, motion_sensor_on)

        talk = hearing and count.talkers and not presence.talk_is_next_door
        if not presence.occupied and not presence.suspects_talk:
            self._meeting.end()
        elif talk and ignored:
            self._meeting.overheard(count, heard_s)
        elif talk:
            self._meeting.heard(count, heard_s, monotonic_s, loudspeaker)
        elif loudspeaker or ignored:
            self._meeting.listened(heard_s)

        if presence.occupied:
            return self._occupied(monotonic_s, loudspeaker)
        return self._not_occupied(may_be_vacant=hearing)

    def update_unheard(
        self, monotonic_s: float, motion: bool, motion_sensor_on: bool, connected_s: float
    ) -> Occupancy:
        """From a working motion sensor alone, whose messages could arrive for `connected_s`."""
        elapsed_s, watched_s = self._advance(monotonic_s)
        self._meeting.end()
        self._presence.missed(elapsed_s - watched_s)
        self._presence.watched(watched_s, connected_s)
        self._take_motion(monotonic_s, motion, motion_sensor_on)
        if self._presence.occupied:
            in_use = self._use.at(monotonic_s)
            return Occupancy(1, 1, None, True, self._silent_minutes, in_use, Basis.PRESENCE)
        return self._not_occupied(may_be_vacant=True)

    @property
    def _silent_minutes(self) -> int:
        return int(self._silent_s / 60 + _ROUNDING)

    def _advance(self, now_s: float) -> tuple[float, float]:
        """The time since the last update, and the part of it that this one stands for."""
        elapsed_s = self._interval_s if self._last_s is None else now_s - self._last_s
        self._last_s = now_s
        # Time without hearing is not silence: a window stands for one interval at most.
        return elapsed_s, elapsed_s if elapsed_s < _LATE * self._interval_s else self._interval_s

    def _take_motion(self, now_s: float, motion: bool, sensor_on: bool) -> None:
        if motion:
            self._presence.confirm()
            self._use.motion(now_s)
        elif sensor_on:
            self._presence.doubt()

    def _not_occupied(self, may_be_vacant: bool) -> Occupancy:
        if may_be_vacant and self._presence.occupied is False:
            return Occupancy(0, 0, 0, False, self._silent_minutes, False, None)
        return Occupancy(None, None, None, None, self._silent_minutes, None, None)

    def _listen_for_work(self, sound: Count, seconds: float, now_s: float) -> None:
        if self._quiet_work is None:
            return
        if self._quiet_work.heard(sound, seconds, now_s, bool(self._presence.occupied)):
            self._presence.confirm()
            self._use.work(now_s)
        elif self._quiet_work.has_fallen_silent:
            self._use.fall_silent()

    def _occupied(self, now_s: float, loudspeaker: bool) -> Occupancy:
        (low, median, high), basis = self._meeting.estimate, self._meeting.basis
        if self._use.talk_is_over:
            low = median = 1
        if self._use.talk_is_over or (loudspeaker and basis != Basis.SEATS):
            high, basis = MAX_TALKERS, Basis.PRESENCE
        ceiling = high if high < MAX_TALKERS else None
        in_use = self._use.at(now_s)
        return Occupancy(median, low, ceiling, True, self._silent_minutes, in_use, basis)
