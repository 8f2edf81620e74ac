"""What a payload convention is: events from the daemon in, MQTT messages out."""

from dataclasses import dataclass
from typing import Any

from edge_daemon.messages.state import Occupancy, State
from edge_daemon.mqtt.handler import Handler, Message
from edge_daemon.occupancy.checkup import SensorHealth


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
    health: SensorHealth | None = None  # None: as it was

    @property
    def state(self) -> State | None:
        if self.reading is None:
            return None
        return State(self.time, self.reading.talkers, self.reading.occupancy, self.motion)


class Output(Handler):
    def trial(self) -> Message | None:
        """What `doctor` may send to test the ACL, while no sensor holds the room."""
        return self.will(0)

    def on_report(self, report: Report) -> list[Message]:
        return []

    def on_diagnostics(self, record: dict[str, Any]) -> list[Message]:
        return []
