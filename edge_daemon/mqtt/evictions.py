"""Why a broker keeps accepting a client and then dropping it."""

import time
from math import inf

from edge_daemon.mqtt.broker import Broker, BrokerState, LinkFailed

# Longer than the longest backoff of a rival with the same client id.
STEADY_S = 60
_TO_SUSPECT = 3
_AT_ONCE_S = 0.5

# When each of this process's clients last logged in, by login and client id.
_logged_in: dict[str, dict[str, float]] = {}


class Evictions:
    def __init__(self, broker: Broker, client_id: str) -> None:
        self._broker = broker
        self._client_id = client_id
        self._same_login = _logged_in.setdefault(broker.login, {})
        self.forget()

    def forget(self) -> None:
        self._count = self._by_our_own = 0

    def logging_in(self) -> None:
        self._same_login[self._client_id] = time.monotonic()

    def dropped(self) -> int:
        """Returns how many times in a row."""
        others = [at for who, at in list(self._same_login.items()) if who != self._client_id]
        self._by_our_own += time.monotonic() - max(others, default=-inf) < _AT_ONCE_S
        self._count += 1
        return self._count

    def cause(self) -> LinkFailed | None:
        if self._count < _TO_SUSPECT:
            return None
        if self._by_our_own >= 0.8 * self._count:
            return self._broker.one_connection()
        return LinkFailed(
            BrokerState.EVICTED,
            f"The broker {self._broker} keeps accepting and then dropping this sensor. Another "
            "probably shares its client id, as a cloned SD card would, or its login, where that "
            "allows one connection. Give each sensor its own room, client id and login.",
        )
