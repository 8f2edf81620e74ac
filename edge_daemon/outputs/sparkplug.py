"""The sensor as a Sparkplug B edge node: the site is its group, the room its node id."""

from dataclasses import fields

from edge_daemon.clock import Clock
from edge_daemon.config.room import Config
from edge_daemon.messages.sparkplug import DataType, Metric, encode, is_set
from edge_daemon.messages.state import Occupancy
from edge_daemon.outputs.output import STOPPED, Message, Output, Report

REBIRTH = "Node Control/Rebirth"
MAX_COMMAND_BYTES = 65_536
_FIELDS = ("talkers", *(field.name for field in fields(Occupancy)))


class Sparkplug(Output):
    def __init__(self, config: Config, clock: Clock) -> None:
        self._config = config
        self._clock = clock
        self.subscriptions = (self._topic("NCMD"),)
        self._bd_seq = 0
        self._bd_seq_used = False
        self._seq = 0
        self._latest: Report | None = None

    def will(self) -> Message:
        self._bd_seq = (self._bd_seq + self._bd_seq_used) % 256
        self._bd_seq_used = True
        return self._death()

    def on_connect(self) -> list[Message]:
        self._seq = 0
        control = [self._session(), Metric(REBIRTH, DataType.BOOLEAN, False)]
        now, latest = self._clock.wall(), self._latest
        if latest and not 0 <= now - latest.time <= 2 * self._config.sampling.interval_s:
            latest = Report(now, latest.reason)
        return [self._numbered("NBIRTH", now, control + _metrics(latest))]

    def on_report(self, report: Report) -> list[Message]:
        previous, self._latest = self._latest, report
        if report.reason == STOPPED:
            return [self._death()]
        if report.reading is None and previous and previous.reason == report.reason:
            return []
        return [self._numbered("NDATA", report.time, _metrics(report))]

    def on_message(self, topic: str, payload: bytes) -> list[Message]:
        asked = len(payload) <= MAX_COMMAND_BYTES and is_set(payload, REBIRTH)
        return self.on_connect() if asked else []

    def _death(self) -> Message:
        payload = encode(self._clock.wall(), [self._session()], seq=None)
        return Message(self._topic("NDEATH"), payload, qos=1)

    def _session(self) -> Metric:
        return Metric("bdSeq", DataType.INT64, self._bd_seq)

    def _numbered(self, kind: str, time_s: float, metrics: list[Metric]) -> Message:
        seq, self._seq = self._seq, (self._seq + 1) % 256
        return Message(self._topic(kind), encode(time_s, metrics, seq))

    def _topic(self, kind: str) -> str:
        return f"spBv1.0/{self._config.site}/{kind}/{self._config.room}"


def _metrics(report: Report | None) -> list[Metric]:
    values = report.reading.fields() if report and report.reading else {}
    return [
        Metric(name, DataType.BOOLEAN if name == "occupied" else DataType.INT32, values.get(name))
        for name in _FIELDS
    ] + [Metric("reason", DataType.STRING, report.reason if report else None)]
