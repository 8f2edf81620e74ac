"""What a payload convention is: events from the daemon in, MQTT messages out."""

from dataclasses import dataclass
from typing import Any

from edge_daemon.messages.state import Occupancy, State


@dataclass(frozen=True)
class Reading:
    talkers: int
    occupancy: Occupancy


@dataclass(frozen=True)
class Report:
    """The sensor at one moment. There is a reading only while it is listening."""

    time: float
    reason: str
    reading: Reading | None = None
    motion: bool | None = None  # the publisher adds it

    @property
    def state(self) -> State | None:
        if self.reading is None:
            return None
        return State(self.time, self.reading.talkers, self.reading.occupancy, self.motion)


@dataclass(frozen=True)
class Message:
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False
    # Waits out a broker outage. Everything else is dropped, so it can't arrive stale.
    queued: bool = False


def retained(topic: str, payload: bytes) -> Message:
    return Message(topic, payload, qos=1, retain=True)


class Output:
    """The connection calls these one at a time, and sends what they return."""

    subscriptions: tuple[str, ...] = ()

    def will(self, logins_sent: int) -> Message | None:
        """Asked before each attempt to connect. One output on a connection may have a will."""
        return None

    def trial(self) -> Message | None:
        """What `doctor` may send to test the ACL, while no sensor holds the room."""
        return self.will(0)

    def on_connect(self) -> list[Message]:
        return []

    def on_report(self, report: Report) -> list[Message]:
        return []

    def on_tick(self) -> list[Message]:
        """Once an interval, on a timer that nothing heard in the room can shift."""
        return []

    def on_message(self, topic: str, payload: bytes, retained: bool) -> list[Message]:
        return []

    def on_diagnostics(self, record: dict[str, Any]) -> list[Message]:
        return []
