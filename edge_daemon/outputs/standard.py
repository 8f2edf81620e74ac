"""The default topics, the heartbeat, the inputs' topics and the optional diagnostics."""

from dataclasses import replace
from math import inf
from typing import Any

from edge_daemon.host.clock import Clock
from edge_daemon.messages.diagnostics import Diagnostics
from edge_daemon.messages.freshness import lifetime_s
from edge_daemon.messages.state import State
from edge_daemon.messages.status import ONLINE_REASONS, STOPPED, Availability, Heartbeat, Status
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.handler import Message, retained
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.outputs.output import Output, Report

# Each status is verified, so repeating it finds an ACL that changed under a live connection.
_REPEAT_STATUS_S = 600


class StatusOutput(Output):
    def __init__(self, topics: Topics, about: Status, clock: Clock, retain: bool) -> None:
        self._topics = topics
        self._about = about
        self._clock = clock
        self._retain = retain
        self._reason: str | None = None
        self._sent_at = -inf

    def will(self, logins_sent: int) -> Message:
        return self._availability(online=False)

    def on_connect(self) -> list[Message]:
        if self._reason is None:
            return []
        return [self._status(self._reason), self._availability(self._reason in ONLINE_REASONS)]

    def on_report(self, report: Report) -> list[Message]:
        before = self._reason, self._about
        self._reason = report.reason
        if health := report.health:
            self._about = replace(
                self._about, faults=health.faults, motion_working=health.motion_working
            )
        changed = (self._reason, self._about) != before
        return self.on_connect() if changed else []

    def on_tick(self) -> list[Message]:
        if not self._retain:  # or else a late subscriber would never learn them
            return self.on_connect()
        if self._reason and self._clock.monotonic() - self._sent_at >= _REPEAT_STATUS_S:
            return [self._status(self._reason)]
        return []

    def _status(self, reason: str) -> Message:
        self._sent_at = self._clock.monotonic()
        return retained(self._topics.of(Status), replace(self._about, reason=reason).encode())

    def _availability(self, online: bool) -> Message:
        return retained(self._topics.of(Availability), Availability(online).encode())


class StateOutput(Output):
    def __init__(self, topics: Topics) -> None:
        self._topic = topics.of(State)

    def on_report(self, report: Report) -> list[Message]:
        return [Message(self._topic, state.encode())] if (state := report.state) else []


class HeartbeatOutput(Output):
    """Shows that the sensor's loop still turns: always, or only while it sends no state."""

    def __init__(self, topics: Topics, interval_s: float, clock: Clock, always: bool) -> None:
        self._topic = topics.of(Heartbeat)
        self._lifetime_s = lifetime_s(interval_s)
        self._clock = clock
        self._always = always
        self._until = -inf

    def on_report(self, report: Report) -> list[Message]:
        wanted = report.reason != STOPPED and (self._always or report.reading is None)
        self._until = self._clock.monotonic() + self._lifetime_s if wanted else -inf
        return []

    def on_tick(self) -> list[Message]:
        if self._clock.monotonic() > self._until:
            return []
        return [Message(self._topic, Heartbeat(self._clock.wall()).encode())]


class InputSubscription(Output):
    def __init__(self, inputs: Inputs) -> None:
        # At QoS 1 each message waits for a receipt, so a short burst would fill the broker's queue.
        at_once = dict.fromkeys(inputs.settings.topics_but_the_pause, 0)
        self.subscriptions = dict.fromkeys(inputs.settings.topics, 1) | at_once
        self._inputs = inputs

    def on_connect(self) -> list[Message]:
        self._inputs.subscribed()
        return []

    def on_disconnect(self) -> None:
        self._inputs.disconnected()

    def on_message(self, topic: str, payload: bytes, retained: bool) -> list[Message]:
        self._inputs.take(topic, payload, retained)
        return []


class DiagnosticsOutput(Output):
    def __init__(self, topics: Topics) -> None:
        self._topic = topics.of(Diagnostics)

    def on_diagnostics(self, record: dict[str, Any]) -> list[Message]:
        return [Message(self._topic, Diagnostics(record).encode())]
