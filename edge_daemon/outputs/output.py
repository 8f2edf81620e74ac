"""What a payload convention is: events from the daemon in, MQTT messages out."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from edge_daemon.clock import iso_time
from edge_daemon.messages.state import Occupancy

LISTENING = "listening"
QUIET_HOURS = "quiet_hours"
STOPPED = "stopped"


@dataclass(frozen=True)
class Reading:
    talkers: int
    occupancy: Occupancy

    def fields(self) -> dict[str, Any]:
        return {"talkers": self.talkers, **asdict(self.occupancy)}


@dataclass(frozen=True)
class Report:
    """The sensor at one moment. There is a reading only while it is listening."""

    time: float
    reason: str
    reading: Reading | None = None

    def state(self) -> dict[str, Any]:
        assert self.reading is not None
        return {"time": iso_time(self.time), **self.reading.fields()}


@dataclass(frozen=True)
class Message:
    topic: str
    payload: str | bytes
    qos: int = 0
    retain: bool = False
    # Waits out a broker outage. Everything else is dropped, so it can't arrive stale.
    queued: bool = False


def retained(topic: str, payload: str) -> Message:
    return Message(topic, payload, qos=1, retain=True)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


class Output:
    """The connection calls these one at a time, and sends what they return."""

    subscriptions: tuple[str, ...] = ()

    def will(self) -> Message | None:
        """Called once for each attempt to connect. One output on a connection may have a will."""
        return None

    def on_connect(self) -> list[Message]:
        return []

    def on_report(self, report: Report) -> list[Message]:
        return []

    def on_message(self, topic: str, payload: bytes) -> list[Message]:
        return []

    def on_diagnostics(self, record: dict[str, Any]) -> list[Message]:
        return []
