"""Keeps the requests to one service within its published limits."""

import threading

from edge_daemon.host.clock import Clock

# Google's limit is the tightest: 600 a minute. These come to 400 in the busiest minute.
_REQUESTS_PER_S = 5
_BURST = 100


class RequestBudget:
    """A token bucket that never blocks. A job may overdraw it, and the next ones then wait."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._left, self._counted_at = float(_BURST), clock.monotonic()

    def admit(self, requests: int) -> bool:
        """Whether a job may start now. If so, the requests that it is sure to make are spent."""
        with self._lock:
            now = self._clock.monotonic()
            earned = (now - self._counted_at) * _REQUESTS_PER_S
            self._left, self._counted_at = min(self._left + earned, _BURST), now
            if self._left < 1:
                return False
            self._left -= requests
            return True

    def spend_one_more(self) -> None:
        with self._lock:
            self._left -= 1
