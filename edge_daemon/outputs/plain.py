"""One bare value a topic, for controllers that parse no JSON and keep their last value.

A crash must set both `valid` to 0 and `occupied` to 1. A connection has one will, so each of
these two outputs gets a connection of its own.
"""

from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import FIELDS, MAX_SILENT_MINUTES, Basis
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.handler import Message
from edge_daemon.outputs.output import Output, Report

_NUMBERS = tuple(name for name in FIELDS if name != "occupied")
# Leaving a value out would keep an old one.
_IF_NULL: dict[str, int | str] = {"participants_high": MAX_TALKERS, "basis": "none"}
_LONGEST_VALUE = max(str(MAX_SILENT_MINUTES), *Basis, key=len)
_HEADER_BYTES = 2
# A packet's header grows by a byte at this length.
_LONG_PACKET = 128


class _FailSafeFlag(Output):
    """Only the safe value is retained: after a power cut a broker restores it, and sends no will.

    Each window sends the flag again, for late subscribers, and so that a change doesn't show.
    """

    def __init__(self, topic: str, safe: bool) -> None:
        self._topic = topic
        self._safe = safe

    def will(self, logins_sent: int) -> Message:
        return self._flag(self._safe)

    def on_connect(self) -> list[Message]:
        # Whatever the controller kept through the outage is stale until the next window.
        return [self._flag(self._safe)]

    def _flag(self, value: bool) -> Message:
        return Message(self._topic, b"%d" % value, qos=1, retain=value == self._safe)


class PlainNumbers(_FailSafeFlag):
    def __init__(self, topics: Topics, padded: bool) -> None:
        """A bare number can't be padded, so another message can make up the window's length."""
        super().__init__(topics.plain("valid"), safe=False)
        self._topics = topics
        self._padded = padded
        self._longest = self._numbers(dict.fromkeys(_NUMBERS, _LONGEST_VALUE))

    def on_report(self, report: Report) -> list[Message]:
        state, numbers = report.state, []
        if state and state.occupancy.occupied is not None:
            numbers = self._numbers(state.values())
        messages = [*numbers, self._flag(bool(numbers))]
        if self._padded:
            short_by = self._packet_bytes(self._longest) - self._packet_bytes(numbers)
            # Always a long packet, so that its own header has one length.
            spaces = b" " * (_LONG_PACKET + short_by)
            messages.append(Message(self._topics.padding, spaces))
        return messages

    def _numbers(self, values: dict[str, int | str | None]) -> list[Message]:
        return [
            Message(self._topics.plain(name), _bare(_IF_NULL[name] if value is None else value))
            for name, value in values.items()
            if name in _NUMBERS
        ]

    def _packet_bytes(self, messages: list[Message]) -> int:
        # The topic's length takes two bytes, and MQTT 5 adds one for its empty properties.
        overhead = 3 if self.mqtt5 else 2
        bodies = (overhead + len(each.topic.encode()) + len(each.payload) for each in messages)
        return sum(_HEADER_BYTES + (body >= _LONG_PACKET) + body for body in bodies)


class PlainOccupied(_FailSafeFlag):
    def __init__(self, topics: Topics) -> None:
        super().__init__(topics.plain("occupied"), safe=True)

    def on_report(self, report: Report) -> list[Message]:
        vacant = report.reading is not None and report.reading.occupancy.occupied is False
        return [self._flag(not vacant)]


def _bare(value: int | str) -> bytes:
    return value.encode() if isinstance(value, str) else b"%d" % value
