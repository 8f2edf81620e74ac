"""What one destination has yet to be told. A slow or dead one holds up nothing else."""

import logging
import threading
from collections.abc import Iterable
from math import inf

from edge_daemon.host.clock import Clock
from edge_daemon.hub.alerts.destinations import Destination
from edge_daemon.hub.alerts.incidents import Change
from edge_daemon.hub.alerts.wording import word

log = logging.getLogger(__name__)

_FIRST_RETRY_S = 5
_LONGEST_RETRY_S = 600
_FIX = "Still trying. Check the service and the URL. The option `--test-alert` tries them."


class Outbox:
    """One thread calls its methods. Each attempt to send has a thread of its own."""

    def __init__(self, site: str, destination: Destination, clock: Clock) -> None:
        self.destination = destination
        self.problem: str | None = None
        # Only a problem's latest change is kept, so a long outage ends in one message.
        self.unsent: dict[tuple[str, str], Change] = {}
        self._site = site
        self._clock = clock
        self._attempt: _Attempt | None = None
        self._retry_at, self._retry_s = -inf, _FIRST_RETRY_S

    def add(self, changes: Iterable[Change]) -> None:
        self.unsent |= {change.problem.key: change for change in changes}

    def send_if_due(self) -> None:
        if self.unsent and not self._attempt and self._clock.monotonic() >= self._retry_at:
            self._attempt = _Attempt(self._site, self.destination, list(self.unsent.values()))
            self._attempt.start()

    def collect(self, wait_s: float = 0) -> bool:
        """Takes the outcome of an attempt that has ended. True if it was delivered."""
        if not (attempt := self._attempt):
            return False
        attempt.join(wait_s)
        if attempt.is_alive():
            return False
        self._attempt = None
        if attempt.failure:
            self._fail(attempt.failure)
            return False
        log.info("Sent an alert to %s.", self.destination.label)
        self.problem, self._retry_s = None, _FIRST_RETRY_S
        for change in attempt.changes:
            if self.unsent[change.problem.key] is change:  # or it has changed again meanwhile
                del self.unsent[change.problem.key]
        return True

    def _fail(self, failure: str) -> None:
        if not self.problem:
            log.warning("%s %s", failure, _FIX)
        self.problem = f"{failure} {_FIX}"
        self._retry_at = self._clock.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)


class _Attempt(threading.Thread):
    def __init__(self, site: str, destination: Destination, changes: list[Change]) -> None:
        super().__init__(daemon=True)
        self.changes = changes
        self.failure: str | None = f"Can't send alerts to {destination.label}."
        self._alert = word(site, changes)
        self._destination = destination

    def run(self) -> None:
        self.failure = self._destination.send(self._alert)
