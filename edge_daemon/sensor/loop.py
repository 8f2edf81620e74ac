"""The loop: listen, count, track, publish."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from random import SystemRandom

from edge_daemon.clock import Clock, Stopped
from edge_daemon.config.schedule import QuietHours, Sampling
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.source import Deaf, EndOfInput, NoMicrophone, Overflow, Source
from edge_daemon.monitor.activity import Activity
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.output import LISTENING, QUIET_HOURS, Reading, Report

log = logging.getLogger(__name__)

# The loop shows progress at least this often, for the watchdog.
PULSE_S = 20.0
# How long past its length a window may take, opening and closing the microphone included.
WINDOW_GRACE_S = 6.0
_OVERFLOWS_TO_GIVE_UP = 3


@dataclass
class Daemon:
    sampling: Sampling
    source: Source
    listener: Listener
    tracker: Tracker
    publish: Callable[[Report], None]
    clock: Clock
    activity: Activity
    quiet_hours: QuietHours | None = None
    on_progress: Callable[[], None] = lambda: None
    # A replayed file waits out the gaps between windows itself.
    source_keeps_time: bool = False

    def __post_init__(self) -> None:
        # When the window now running, or the next one, must be over.
        self.window_due = self._due(self.clock.monotonic())
        self._random = SystemRandom()
        self._reason: str | None = None
        self._overflows = 0

    def run(self) -> None:
        """Returns when the clock is stopped or the input ends."""
        next_start = self.clock.monotonic()
        try:
            while True:
                counted = self._cycle()
                next_start += self.sampling.interval_s
                late_s = self.clock.monotonic() - next_start
                if self.source_keeps_time or (counted and self.sampling.continuous):
                    # The sound card's clock sets the pace; waiting would let its buffer fill.
                    next_start += late_s
                elif late_s > self.sampling.interval_s:
                    self.activity.windows_dropped += int(late_s / self.sampling.interval_s)
                    next_start += late_s
                self._wait_until(next_start)
        except (Stopped, EndOfInput):
            pass

    def cannot_hear(self, deaf: Deaf) -> None:
        self._report(deaf.reason, logging.WARNING, f"Offline: {deaf}")

    def _cycle(self) -> bool:
        """One window. Returns whether it was counted."""
        now, window_s = self.clock.wall(), self.sampling.window_s
        if self.quiet_hours and any(map(self.quiet_hours.cover, (now, now + window_s))):
            self.source.release()
            self._report(QUIET_HOURS, logging.INFO, "Quiet hours: the microphone stays closed.")
            return False
        try:
            count = self.listener.count(self.source, window_s, self._random)
        except Deaf as deaf:
            self.source.release()
            self.cannot_hear(deaf)
            return False
        except Overflow:
            self._dropped()
            return False

        self._overflows = 0
        self.activity.windows_counted += 1
        with self.activity.stage("publish"):
            count = self.tracker.audible(count)
            occupancy = self.tracker.update(count, self.clock.monotonic())
            self._report(LISTENING, logging.INFO, "Listening.", Reading(count.talkers, occupancy))
        return True

    def _dropped(self) -> None:
        self.activity.windows_dropped += 1
        self._overflows += 1
        if self._overflows >= _OVERFLOWS_TO_GIVE_UP:
            self.cannot_hear(
                NoMicrophone(
                    "The microphone's buffer keeps overflowing. Lighten this machine's load."
                )
            )

    def _report(self, reason: str, level: int, news: str, reading: Reading | None = None) -> None:
        if reason != self._reason:
            self._reason = reason
            log.log(level, news)
        self.publish(Report(self.clock.wall(), reason, reading))

    def _due(self, start_s: float) -> float:
        gap_s = self.sampling.interval_s if self.source_keeps_time else 0
        return start_s + gap_s + self.sampling.window_s + WINDOW_GRACE_S

    def _wait_until(self, monotonic_s: float) -> None:
        self.window_due = self._due(max(monotonic_s, self.clock.monotonic()))
        while True:
            self.on_progress()
            remaining_s = monotonic_s - self.clock.monotonic()
            self.clock.sleep(min(remaining_s, PULSE_S))
            if remaining_s <= PULSE_S:
                return
