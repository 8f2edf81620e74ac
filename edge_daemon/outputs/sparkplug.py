"""The sensor as a Sparkplug B edge node: the site is its group, the room its node id."""

from dataclasses import replace

from edge_daemon.host.clock import Clock
from edge_daemon.messages.sparkplug import DataType, Metric, encode, is_set
from edge_daemon.messages.state import FIELDS, Basis, ventilate_for
from edge_daemon.messages.status import STOPPED
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.handler import Message
from edge_daemon.outputs.output import Output, Report

REBIRTH = "Node Control/Rebirth"
MAX_COMMAND_BYTES = 65_536
# `seq` and `bdSeq` wrap round after 255.
_SEQUENCE_LENGTH = 256
_FLAGS = ("occupied", "in_use")


class Sparkplug(Output):
    def __init__(
        self, topics: Topics, interval_s: float, capacity: int | None, clock: Clock
    ) -> None:
        self._unknown = {"ventilate_for": ventilate_for(None, capacity)}
        self._topics = topics
        self._interval_s = interval_s
        self._clock = clock
        self.subscriptions = {topics.sparkplug("NCMD"): 1}
        self._bd_seq = 0
        self._seq = 0
        self._latest: Report | None = None

    def will(self, logins_sent: int) -> Message:
        self._bd_seq = logins_sent % _SEQUENCE_LENGTH
        return self._death()

    def trial(self) -> Message:
        # A host ignores the death of a session that it has not seen born, and none has this number.
        self._bd_seq = _SEQUENCE_LENGTH
        return self._death()

    def on_connect(self) -> list[Message]:
        now, latest = self._clock.wall(), self._latest
        if latest and latest.reason == STOPPED:
            return [self._death()]
        if latest and not 0 <= now - latest.time <= 2 * self._interval_s:
            latest = replace(latest, reading=None)
        self._seq = 0
        control = [self._session(), Metric(REBIRTH, DataType.BOOLEAN, False)]
        return [self._numbered("NBIRTH", now, control + self._metrics(latest))]

    def on_report(self, report: Report) -> list[Message]:
        previous, self._latest = self._latest, report
        if report.reason == STOPPED:
            return [self._death()]
        if report.reading is None and previous and previous.reason == report.reason:
            return []
        return [self._numbered("NDATA", report.time, self._metrics(report))]

    def on_message(self, topic: str, payload: bytes, retained: bool) -> list[Message]:
        asked = len(payload) <= MAX_COMMAND_BYTES and is_set(payload, REBIRTH)
        return self.on_connect() if asked else []

    def _death(self) -> Message:
        payload = encode(self._clock.wall(), [self._session()], seq=None)
        return Message(self._topics.sparkplug("NDEATH"), payload, qos=1)

    def _session(self) -> Metric:
        return Metric("bdSeq", DataType.INT64, self._bd_seq)

    def _numbered(self, kind: str, time_s: float, metrics: list[Metric]) -> Message:
        seq, self._seq = self._seq, (self._seq + 1) % _SEQUENCE_LENGTH
        return Message(self._topics.sparkplug(kind), encode(time_s, metrics, seq))

    def _metrics(self, report: Report | None) -> list[Metric]:
        values = report.values() if report else self._unknown
        return [
            *(_metric(name, values.get(name)) for name in FIELDS),
            Metric("reason", DataType.STRING, report.reason if report else None),
        ]


def _metric(name: str, value: int | str | None) -> Metric:
    if name == "basis":
        return Metric(name, DataType.STRING, value, longest_text=max(map(len, Basis)))
    return Metric(name, DataType.BOOLEAN if name in _FLAGS else DataType.INT32, value)
