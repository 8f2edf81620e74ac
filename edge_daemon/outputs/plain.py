"""One bare value a topic, for controllers that parse no JSON and keep their last value.

A crash must set both `valid` to 0 and `occupied` to 1. A connection has one will, so each of
these two outputs gets a connection of its own.
"""

from edge_daemon.config.room import Config
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.topics import room_topic
from edge_daemon.outputs.output import Message, Output, Report, retained


class _FailSafeFlag(Output):
    def __init__(self, topic: str, safe: bool) -> None:
        self._topic = topic
        self._safe = self._value = safe

    def will(self) -> Message:
        return retained(self._topic, str(int(self._safe)))

    def on_connect(self) -> list[Message]:
        # Whatever the controller kept through the outage is stale until the next window.
        self._value = self._safe
        return [self.will()]

    def _set(self, value: bool) -> list[Message]:
        changed, self._value = value != self._value, value
        return [retained(self._topic, str(int(value)))] if changed else []


class PlainNumbers(_FailSafeFlag):
    def __init__(self, config: Config) -> None:
        self._folder = f"{room_topic(config)}/plain"
        super().__init__(f"{self._folder}/valid", safe=False)

    def on_report(self, report: Report) -> list[Message]:
        if report.reading is None or report.reading.occupancy.occupied is None:
            return self._set(False)
        # An open-ended range has no upper number, and leaving it out would keep an old one.
        numbers = [
            Message(f"{self._folder}/{name}", str(MAX_TALKERS if value is None else value))
            for name, value in report.reading.fields().items()
            if name != "occupied"
        ]
        return numbers + self._set(True)


class PlainOccupied(_FailSafeFlag):
    def __init__(self, config: Config) -> None:
        super().__init__(f"{room_topic(config)}/plain/occupied", safe=True)

    def on_report(self, report: Report) -> list[Message]:
        return self._set(report.reading is None or report.reading.occupancy.occupied is not False)
