"""Every output that the config turns on, over the connections they need."""

import threading
import time
from typing import Any

from edge_daemon.clock import Clock
from edge_daemon.config.room import Config
from edge_daemon.messages.topics import identifier
from edge_daemon.monitor.activity import Activity
from edge_daemon.mqtt.broker import Broker
from edge_daemon.mqtt.connection import FLUSH_S, Connection
from edge_daemon.outputs.home_assistant import HomeAssistant
from edge_daemon.outputs.output import STOPPED, Output, Report
from edge_daemon.outputs.plain import PlainNumbers, PlainOccupied
from edge_daemon.outputs.sparkplug import Sparkplug
from edge_daemon.outputs.standard import Availability, Diagnostics, State
from edge_daemon.outputs.summaries import Summaries


class Publisher:
    def __init__(self, config: Config, model: str, clock: Clock, activity: Activity) -> None:
        self.broker = Broker(config.mqtt)
        self._clock = clock
        self._lock = threading.Lock()
        self._closed = False
        self._connections = [
            Connection(self.broker, identifier(config, role), outputs, activity, not role)
            for role, outputs in _outputs_by_connection(config, model, clock).items()
        ]

    @property
    def connected(self) -> bool:
        return all(connection.connected for connection in self._connections)

    def start(self) -> None:
        for connection in self._connections:
            connection.start()

    def report(self, report: Report) -> None:
        # A window that ends while the daemon is stopping must not say `online` after `offline`.
        with self._lock:
            if not self._closed:
                self._closed = report.reason == STOPPED
                for connection in self._connections:
                    connection.send(lambda output: output.on_report(report))

    def diagnostics(self, record: dict[str, Any]) -> None:
        self._connections[0].send(lambda output: output.on_diagnostics(record))

    def close(self) -> None:
        """Say `offline` and flush, taking little over a second at most."""
        self.report(Report(self._clock.wall(), STOPPED))
        for connection in self._connections:
            connection.close()
        deadline = time.monotonic() + FLUSH_S + 0.2
        for connection in self._connections:
            connection.wait_closed(deadline)


def _outputs_by_connection(config: Config, model: str, clock: Clock) -> dict[str, list[Output]]:
    enabled = config.outputs
    main: list[Output] = [Availability(config, model)]
    connections = {"": main}
    if not enabled.summaries_only:
        main.append(State(config))
    if enabled.summaries or enabled.summaries_only:
        main.append(Summaries(config, clock))
    if enabled.home_assistant:
        main.append(HomeAssistant(config))
    if enabled.diagnostics:
        main.append(Diagnostics(config))
    if enabled.plain:
        connections["plain"] = [PlainNumbers(config)]
        connections["plain occupied"] = [PlainOccupied(config)]
    if enabled.sparkplug:
        connections["sparkplug"] = [Sparkplug(config, clock)]
    return connections
