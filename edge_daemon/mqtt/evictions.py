"""Why a broker keeps accepting a client and then dropping it."""

import time
from math import inf

from edge_daemon.mqtt.broker import Broker, BrokerFailure, BrokerState

# Longer than the longest backoff of a rival with the same client id.
STEADY_S = 60
_DROPS_TO_SUSPECT = 3
# A drop this soon after another client of this process logged in is put down to that login.
_AT_ONCE_S = 0.5
# If this share of the drops are such, the broker allows one connection for each login.
_OWN_SHARE = 0.8

# When each of this process's clients last logged in, by login and client id.
_logged_in: dict[str, dict[str, float]] = {}


class Evictions:
    def __init__(self, broker: Broker, client_id: str) -> None:
        self._broker = broker
        self._client_id = client_id
        self._same_login = _logged_in.setdefault(broker.login, {})
        self.forget()

    def forget(self) -> None:
        self._drops = self._own_drops = 0

    def logging_in(self) -> None:
        self._same_login[self._client_id] = time.monotonic()

    def dropped(self) -> None:
        others = [at for who, at in list(self._same_login.items()) if who != self._client_id]
        self._own_drops += time.monotonic() - max(others, default=-inf) < _AT_ONCE_S
        self._drops += 1

    def cause(self) -> BrokerFailure | None:
        if self._drops < _DROPS_TO_SUSPECT:
            return None
        if self._own_drops >= _OWN_SHARE * self._drops:
            return self._broker.one_connection()
        return BrokerFailure(
            BrokerState.EVICTED,
            f"The broker {self._broker} keeps accepting and then dropping this client. Another "
            "probably shares its client id, as a cloned SD card would, or its login, where that "
            "allows one connection. Give each sensor its own room, client id and login.",
        )
