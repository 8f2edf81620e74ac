"""One room's loop: listen, count, track, publish."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from random import SystemRandom
from typing import Protocol

from edge_daemon.config.schedule import QuietHours, Sampling
from edge_daemon.host.clock import Clock, Stopped
from edge_daemon.host.log import Log
from edge_daemon.messages.status import LISTENING, MOTION_ONLY, NO_MICROPHONE, PAUSED, QUIET_HOURS
from edge_daemon.monitor.activity import Activity
from edge_daemon.occupancy.checkup import Checkup
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.output import Reading, Report
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import Deaf, EndOfInput, Overflow
from edge_daemon.sensor.supervision import Interrupted

# From a window's end to its report. Tracking takes longer in a busy room, which the moment of
# sending would otherwise show, even through TLS. A random extra drowns the ear's own variation.
SEND_AFTER_S = 0.04
# The wait is up to this many times as long: less if an open microphone is filling its buffer.
_MOST_DELAYS, _MOST_DELAYS_WHILE_OPEN = 5, 3
OVERFLOWS_TO_GIVE_UP = 3
# Longer than two ears take to fail, one after the other.
_LONGEST_CYCLE_S = 60
# Before the first window, a pause switch's retained "on" gets this long to arrive.
_SWITCH_WAIT_S = 2
_CLOSED = {
    QUIET_HOURS: "Quiet hours: the microphone stays closed.",
    MOTION_ONLY: "Quiet hours: the microphone stays closed, and the motion sensor stands in.",
    PAUSED: "Paused: the microphone stays closed.",
}


class Hearing(Protocol):
    def count(self) -> Count: ...

    def release(self) -> None: ...


@dataclass
class Loop:
    sampling: Sampling
    ear: Hearing
    tracker: Tracker
    # Returns the reason that the world is shown, which the log and the monitor follow too.
    publish: Callable[[Report], str]
    clock: Clock
    activity: Activity
    log: Log = logging.getLogger(__name__)
    quiet_hours: QuietHours | None = None
    inputs: Inputs | None = None
    send_after_s: float = SEND_AFTER_S
    checkup: Checkup | None = None

    def __post_init__(self) -> None:
        self._next_start = self.clock.monotonic()
        self._log_lines = {LISTENING: "Listening.", **_CLOSED}
        self._logged: set[str] = set()
        self._overflows = 0

    @property
    def on_time(self) -> bool:
        return self.clock.monotonic() < self._next_start + _LONGEST_CYCLE_S

    def run(self) -> None:
        """Returns when the clock is stopped or the input ends."""
        self._next_start = self.clock.monotonic()
        try:
            if self.inputs and self.inputs.settings.pause and not self.inputs.paused:
                self._next_start += _SWITCH_WAIT_S
                self._wait()
            while True:
                self._cycle()
        except (Stopped, EndOfInput):
            pass
        finally:
            self.ear.release()
            if self.checkup:
                self.checkup.close()

    def _cycle(self) -> None:
        """One window, and the wait for the next."""
        counted = not self._close_if_due() and self._listen()
        interval_s = self.sampling.interval_s
        self._next_start += interval_s
        late_s = self.clock.monotonic() - self._next_start
        if counted and self.sampling.continuous:
            # The sound card's clock sets the pace; waiting would let its buffer fill.
            self._next_start += late_s
        elif late_s > 0:
            self.activity.windows_dropped += int(late_s / interval_s)
            self._next_start += late_s
        self._wait()

    def _listen(self) -> bool:
        """Returns whether the window was counted."""
        try:
            count = self.ear.count()
        except Interrupted:
            self._close_if_due()
        except Deaf as deaf:
            self.clock.sleep(self._delay_s())
            self._offline(deaf.reason, str(deaf))
        except Overflow:
            self.activity.windows_dropped += 1
            self._overflows += 1
            if self._overflows >= OVERFLOWS_TO_GIVE_UP:
                advice = "The microphone's buffer keeps overflowing. Lighten this machine's load."
                self._offline(NO_MICROPHONE, advice)
        else:
            self._overflows = 0
            send_at = self.clock.monotonic() + self._delay_s()
            reading = self._track(count)
            self.clock.sleep(send_at - self.clock.monotonic())
            self._report(LISTENING, reading)
            return True
        return False

    def _delay_s(self) -> float:
        most = _MOST_DELAYS_WHILE_OPEN if self.sampling.continuous else _MOST_DELAYS
        return self.send_after_s * SystemRandom().uniform(1, most)

    def _track(self, count: Count) -> Reading:
        with self.activity.stopwatch.stage("track"):
            motion = bool(self.inputs and self.inputs.motion())
            loudspeaker = bool(self.inputs and self.inputs.loudspeaker())
            sensor_on = bool(self.inputs and self.inputs.motion_sensor_is_on())
            now = self.clock.monotonic()
            occupancy = self.tracker.update(count, now, motion, loudspeaker, sensor_on)
            return Reading(self.tracker.talkers(count), occupancy)

    def _close_if_due(self) -> bool:
        """Whether the microphone must stay closed now. If so, the room says why."""
        now = self.clock.wall()
        if self.inputs and self.inputs.paused:
            reason = PAUSED
        elif self.quiet_hours and self.quiet_hours.touch(now, self.sampling.longest_open_s):
            reason = QUIET_HOURS
        else:
            return False
        self.ear.release()
        if reason == QUIET_HOURS and (reading := self._motion_alone()):
            self._report(MOTION_ONLY, reading)
        else:
            self._report(reason)
        return True

    def _motion_alone(self) -> Reading | None:
        """None unless the config allows it, and a motion sensor is working."""
        inputs, allowed = self.inputs, self.quiet_hours and self.quiet_hours.motion_only
        if not (allowed and inputs and inputs.motion_working()):
            return None
        occupancy = self.tracker.update_unheard(
            self.clock.monotonic(),
            inputs.motion(),
            inputs.motion_sensor_is_on(),
            inputs.connected_s,
        )
        return Reading(None, occupancy)

    def _offline(self, reason: str, advice: str) -> None:
        self._log_lines[reason] = f"Offline: {advice} ({reason})"
        self._report(reason)

    def _report(self, reason: str, reading: Reading | None = None) -> None:
        with self.activity.stopwatch.stage("publish"):
            health = self.checkup.health() if self.checkup else None
            self.activity.faults = health.faults if health else ()
            shown = self.publish(Report(self.clock.wall(), reason, reading, health=health))
        self.activity.windows_counted += shown == LISTENING
        if shown != self.activity.reason:
            self.activity.reason, self._logged = shown, set()
        # Each cause once, for as long as the reason stands.
        if (line := self._log_lines.get(shown)) and line not in self._logged:
            self._logged.add(line)
            expected = shown == LISTENING or shown in _CLOSED
            self.log.log(logging.INFO if expected else logging.WARNING, "%s", line)

    def _wait(self) -> None:
        while True:
            self.clock.sleep(self._next_start - self.clock.monotonic())
            if self.clock.monotonic() >= self._next_start:
                return
            self._close_if_due()
