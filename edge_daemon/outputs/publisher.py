"""Everything that one room sends to the broker, and its subscription to other sensors."""

import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from edge_daemon import __version__
from edge_daemon.config.mqtt import MqttSettings, OutputSettings
from edge_daemon.host.clock import Clock
from edge_daemon.host.log import Log
from edge_daemon.messages.privacy import PrivacySettings
from edge_daemon.messages.status import STOPPED, Status
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.broker import Broker, BrokerState
from edge_daemon.mqtt.client import ReconnectingClient
from edge_daemon.mqtt.health import BrokerHealth
from edge_daemon.mqtt.session import Session
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.outputs.output import Report
from edge_daemon.outputs.routes import routes
from edge_daemon.outputs.summaries import QuarterlyHearing

FLUSH_S = 1.5
_RECENT_MOTION_S = 60


class Publisher:
    def __init__(
        self,
        topics: Topics,
        mqtt: MqttSettings,
        outputs: OutputSettings,
        *,
        name: str | None,
        model: str,
        interval_s: float,
        clock: Clock,
        log: Log,
        capacity: int | None = None,
        privacy: PrivacySettings | None = None,
        inputs: Inputs | None = None,
        session_type: type[Session] = Session,
    ) -> None:
        self.broker = Broker(mqtt)
        # The published reason. The log and the metrics must tell no more than this.
        self.reason: str | None = None
        self._clock = clock
        self._capacity = capacity
        self._inputs = inputs
        self._recent_s = max(_RECENT_MOTION_S, interval_s)
        self._hearing = QuarterlyHearing() if outputs.summaries_only else None
        self._lock = threading.Lock()
        about = Status(
            STOPPED, name, __version__, model, interval_s, capacity=capacity, privacy=privacy
        )
        planned = routes(topics, mqtt, outputs, about, clock, inputs)
        health = BrokerHealth(self.broker, topics, (route.client_id for route in planned), log)
        self._health = health
        self._clients = [
            ReconnectingClient(
                self.broker,
                route,
                partial(health.update, route.client_id),
                health.complain,
                session_type,
            )
            for route in planned
        ]

    @property
    def connected(self) -> bool:
        """Logged in. `broker_state` also says whether messages get through."""
        return all(client.connected for client in self._clients)

    @property
    def broker_state(self) -> BrokerState:
        return self._health.state

    @property
    def reconnects(self) -> int:
        return max(self._clients[0].logins - 1, 0)

    @property
    def sending_cpu_s(self) -> float:
        return sum(client.sending_cpu_s for client in self._clients)

    def start(self) -> None:
        self._health.share(running=True)
        for client in self._clients:
            client.start()

    def report(self, report: Report) -> str:
        """Call it every interval, whatever the reason. Returns the reason as it is shown."""
        with self._lock:
            # A window that ends while the daemon is stopping must not say `online` after `offline`.
            if self.reason != STOPPED:
                reason = self._hearing.shown(report) if self._hearing else report.reason
                if reason != self.reason:
                    self.reason = reason
                    self._health.share(reason=reason)
                if report.health:
                    self._health.share_faults(report.health.faults)
                motion = self._motion(report)
                shown = replace(report, reason=reason, motion=motion, capacity=self._capacity)
                for client in self._clients:
                    client.send(lambda output: output.on_report(shown))
            return self.reason

    def diagnostics(self, record: dict[str, Any]) -> None:
        self._clients[0].send(lambda output: output.on_diagnostics(record))

    def close(self) -> None:
        close_all([self])

    def _motion(self, report: Report) -> bool | None:
        """An old "on" makes an empty room unknown. During a hold, only `motion` can tell of it."""
        if not self._inputs:
            return None
        is_occupied = report.reading and report.reading.occupancy.occupied
        if is_occupied and self._inputs.motion_sensor_is_on():
            return True
        return self._inputs.moved_within(self._recent_s)

    def _say_goodbye(self) -> None:
        self.report(Report(self._clock.wall(), STOPPED))
        for client in self._clients:
            client.close()

    def _wait_closed(self, deadline: float) -> None:
        for client in self._clients:
            client.wait_closed(deadline)
        self._health.share(running=False)
        self._health.share_faults(())


def close_all(publishers: Sequence[Publisher]) -> None:
    """Say `offline` and flush, all at once, taking FLUSH_S at most."""
    for publisher in publishers:
        publisher._say_goodbye()
    deadline = time.monotonic() + FLUSH_S
    for publisher in publishers:
        publisher._wait_closed(deadline)
