"""One bare value a topic, for controllers that parse no JSON and keep their last value.

A crash must set `valid` to 0, `occupied` to 1, and `ventilate_for` to a full room. A connection
has one will, so each of these three outputs gets a connection of its own.
"""

from dataclasses import replace

from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.limits import MAX_CAPACITY, MAX_TALKERS
from edge_daemon.messages.state import FIELDS, MAX_SILENT_MINUTES, Basis, ventilate_for
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.handler import Message
from edge_daemon.outputs.output import Output, Report

_NUMBERS = tuple(name for name in FIELDS if name not in ("occupied", "ventilate_for"))
# Leaving a value out would keep an old one.
_IF_NULL: dict[str, int | str] = {"talkers": 0, "participants_high": MAX_TALKERS, "basis": "none"}
_LONGEST_VALUE = max(str(MAX_SILENT_MINUTES), *Basis, key=len)
_HEADER_BYTES = _PACKET_ID_BYTES = 2
# A packet's header grows by a byte at this length.
_LONG_PACKET = 128


class _FailSafeValue(Output):
    """Only the safe value is retained: after a power cut a broker restores it, and sends no will.

    Each window sends the value again, for late subscribers, and so that a change doesn't show.
    """

    def __init__(self, topics: Topics, name: str, safe: int, padded: bool = False) -> None:
        self._topics = topics
        self._topic = topics.plain(name)
        self._safe = safe
        self._padded = padded

    def will(self, logins_sent: int) -> Message:
        return self._value(self._safe)

    def on_connect(self) -> list[Message]:
        # Whatever the controller kept through the outage is stale until the next window.
        return [self._value(self._safe)]

    def _value(self, value: int) -> Message:
        return Message(self._topic, _bare(value), qos=1, retain=value == self._safe)

    def _padding(self, sent: list[Message], longest: list[Message]) -> list[Message]:
        """A bare number can't be padded, so another message makes up the window's length."""
        if not self._padded:
            return []
        short_by = sum(map(self._packet_bytes, longest)) - sum(map(self._packet_bytes, sent))
        # Always a long packet, so that its own header has one length.
        return [Message(self._topics.padding, b" " * (_LONG_PACKET + short_by))]

    def _packet_bytes(self, message: Message) -> int:
        # The topic's length takes two bytes, and MQTT 5 adds one for its empty properties.
        overhead = (3 if self.mqtt5 else 2) + _PACKET_ID_BYTES * message.qos
        body = overhead + len(message.topic.encode()) + len(message.payload)
        return _HEADER_BYTES + (body >= _LONG_PACKET) + body


class PlainNumbers(_FailSafeValue):
    def __init__(self, topics: Topics, padded: bool) -> None:
        super().__init__(topics, "valid", safe=False, padded=padded)
        self._longest = self._numbers(dict.fromkeys(_NUMBERS, _LONGEST_VALUE))

    def on_report(self, report: Report) -> list[Message]:
        state, numbers = report.state, []
        if state and state.occupancy.occupied is not None:
            numbers = self._numbers(state.values())
        return [*numbers, self._value(bool(numbers)), *self._padding(numbers, self._longest)]

    def _numbers(self, values: dict[str, int | str | None]) -> list[Message]:
        return [
            Message(self._topics.plain(name), _bare(_IF_NULL[name] if value is None else value))
            for name, value in values.items()
            if name in _NUMBERS
        ]


class PlainOccupied(_FailSafeValue):
    def __init__(self, topics: Topics) -> None:
        super().__init__(topics, "occupied", safe=True)

    def on_report(self, report: Report) -> list[Message]:
        vacant = report.reading is not None and report.reading.occupancy.occupied is False
        return [self._value(not vacant)]


class PlainVentilation(_FailSafeValue):
    def __init__(self, topics: Topics, capacity: int | None, mqtt: MqttSettings) -> None:
        super().__init__(topics, "ventilate_for", ventilate_for(None, capacity), mqtt.uses_tls)
        self._qos = mqtt.qos  # a packet's length depends on it

    def on_report(self, report: Report) -> list[Message]:
        people = replace(self._value(report.ventilate_for), qos=self._qos)
        longest = replace(people, payload=_bare(MAX_CAPACITY))
        return [people, *self._padding([people], [longest])]


def _bare(value: int | str) -> bytes:
    return value.encode() if isinstance(value, str) else b"%d" % value
