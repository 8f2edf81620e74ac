"""One verdict on all of a room's connections, for the log, the metrics and `doctor`."""

import threading
from collections.abc import Iterable

from edge_daemon.host.claims import claim, is_claimed, release
from edge_daemon.host.log import Log
from edge_daemon.messages.faults import Fault
from edge_daemon.messages.status import REASONS
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.broker import Broker, BrokerState


class BrokerHealth:
    """Each cause of failure is logged once, and so is the recovery."""

    def __init__(self, broker: Broker, topics: Topics, client_ids: Iterable[str], log: Log) -> None:
        self._log = log
        self.state = BrokerState.CONNECTING
        self._broker = broker
        self._room = _room(broker, topics)
        self._states = dict.fromkeys(client_ids, BrokerState.CONNECTING)
        self._lock = threading.RLock()
        self._logged: set[str] = set()
        self._recovery_is_news = True
        self._running = False
        self._reason: str | None = None
        self._faults: tuple[Fault, ...] = ()

    def share(self, running: bool | None = None, reason: str | None = None) -> None:
        """Let `running_state` and `running_reason` see from another process."""
        with self._lock:
            self._running = self._running if running is None else running
            self._reason = reason or self._reason
            for kind, fact in (("broker", self.state), ("reason", self._reason)):
                claim(kind, f"{self._room} {fact if self._running else ''}", holder=self._room)

    def share_faults(self, faults: tuple[Fault, ...]) -> None:
        """Let `running_faults` see from another process."""
        with self._lock:
            for fault in set(self._faults) - set(faults):
                release(fault, holder=self._room)
            for fault in set(faults) - set(self._faults):
                claim(fault, self._room, holder=self._room)
            self._faults = faults

    def update(self, client_id: str, state: BrokerState, problem: str | None) -> None:
        with self._lock:
            if problem:
                self._recovery_is_news = True
                self.complain(f"{problem} Still trying.")
            self._states[client_id] = state
            verdict = max(self._states.values(), key=_severity)
            if verdict == BrokerState.CONNECTED and self._recovery_is_news:
                self._recovery_is_news = False
                self._logged.clear()
                self._log.info("Connected to the broker %s.", self._broker)
            if verdict != self.state:
                self.state = verdict
                self.share()

    def complain(self, problem: str) -> None:
        with self._lock:
            if problem not in self._logged:
                self._logged.add(problem)
                self._log.warning("%s", problem)


def running_state(broker: Broker, topics: Topics) -> BrokerState | None:
    """The state of this room's sensor, if it runs on this machine with the same login."""
    room = _room(broker, topics)
    return next((state for state in BrokerState if is_claimed("broker", f"{room} {state}")), None)


def running_reason(broker: Broker, topics: Topics) -> str | None:
    room = _room(broker, topics)
    return next((reason for reason in REASONS if is_claimed("reason", f"{room} {reason}")), None)


def running_faults(broker: Broker, topics: Topics) -> tuple[Fault, ...]:
    return tuple(fault for fault in Fault if is_claimed(fault, _room(broker, topics)))


def _room(broker: Broker, topics: Topics) -> str:
    return f"{broker.login}/{topics}"


def _severity(state: BrokerState) -> int:
    return {BrokerState.CONNECTED: 0, BrokerState.CONNECTING: 1}.get(state, 2)
