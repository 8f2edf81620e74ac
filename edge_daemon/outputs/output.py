"""What a payload convention is: events from the daemon in, MQTT messages out."""

from dataclasses import dataclass
from typing import Any

from edge_daemon.messages.state import FIELDS, Occupancy, State, ventilate_for
from edge_daemon.mqtt.handler import Handler, Message
from edge_daemon.occupancy.checkup import SensorHealth


@dataclass(frozen=True)
class Reading:
    talkers: int | None
    occupancy: Occupancy


@dataclass(frozen=True)
class Report:
    """The sensor at one moment. There is a reading only while it is online."""

    time: float
    reason: str
    reading: Reading | None = None
    motion: bool | None = None  # the publisher adds it
    health: SensorHealth | None = None  # None: as it was
    capacity: int | None = None  # the publisher adds it

    @property
    def ventilate_for(self) -> int:
        return ventilate_for(self.reading.occupancy if self.reading else None, self.capacity)

    @property
    def state(self) -> State | None:
        if self.reading is None:
            return None
        talkers, occupancy = self.reading.talkers, self.reading.occupancy
        return State(self.time, talkers, occupancy, self.motion, self.ventilate_for)

    def values(self) -> dict[str, Any]:
        """By the names in FIELDS. Without a reading, only `ventilate_for` has one."""
        if state := self.state:
            return state.values()
        return dict.fromkeys(FIELDS) | {"ventilate_for": self.ventilate_for}


class Output(Handler):
    def trial(self) -> Message | None:
        """What `doctor` may send to test the ACL, while no sensor holds the room."""
        return self.will(0)

    def on_report(self, report: Report) -> list[Message]:
        return []

    def on_diagnostics(self, record: dict[str, Any]) -> list[Message]:
        return []
