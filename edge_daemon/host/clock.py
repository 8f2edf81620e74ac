"""Time, passed in so that a simulated day takes a second."""

import threading
import time
from datetime import UTC, datetime


class Clock:
    """Schedules use `monotonic`, since a Pi's wall clock jumps when NTP first answers."""

    def __init__(self) -> None:
        self._stopped = False
        self._woken = threading.Event()

    def monotonic(self) -> float:
        """It runs on while the machine is suspended."""
        return time.clock_gettime(time.CLOCK_BOOTTIME)

    def wall(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        """Returns early after `wake`. Raises Stopped, at once, after `stop`."""
        if not self._stopped and self._woken.wait(max(seconds, 0)):
            self._woken.clear()
        if self._stopped:
            raise Stopped

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self.wake()


class SimulatedClock(Clock):
    def __init__(self, wall: float) -> None:
        super().__init__()
        self.wall_offset = wall
        self._elapsed = 0.0

    def monotonic(self) -> float:
        return self._elapsed

    def wall(self) -> float:
        return self.wall_offset + self._elapsed

    def sleep(self, seconds: float) -> None:
        if self._stopped:
            raise Stopped
        self._elapsed += max(seconds, 0)


class Stopped(Exception):
    """The daemon was asked to stop, or its input has ended."""


def iso_time(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
