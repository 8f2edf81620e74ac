"""Rooms' health, and their latest records, as a Prometheus endpoint."""

from collections import defaultdict
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.registry import Collector

from edge_daemon.errors import HushcountError
from edge_daemon.host.footprint import MB
from edge_daemon.messages.faults import advice
from edge_daemon.messages.status import REASONS
from edge_daemon.monitor.recorder import Record, Subject
from edge_daemon.mqtt.broker import BrokerState

# For each metric: the record's field, its factor to base units, and its meaning.
_FIGURES = {
    "proportional_memory_bytes": ("pss_mb", MB, "The room's share of memory; rooms add up."),
    "resident_memory_bytes": ("rss_mb", MB, "Resident memory of the room's largest process."),
    "peak_resident_memory_bytes": ("rss_peak_mb", MB, "Highest resident memory since the start."),
    "temperature_celsius": ("temperature_c", 1, "The hottest processor or thermal zone."),
    "cpu_seconds_total": ("cpu_s", 1, "CPU time used."),
    "windows_counted_total": ("windows_counted", 1, "Windows counted."),
    "windows_dropped_total": ("windows_dropped", 1, "Windows lost to overflow or lateness."),
    "reconnects_total": ("reconnects", 1, "Times the broker was rejoined."),
    "meter_energy_joules_total": ("energy_wh", 3600, "Energy of all that the meter covers."),
}
_MEANINGS = {
    **{name: meaning for name, (_, _, meaning) in _FIGURES.items()},
    "stage_cpu_seconds_total": "CPU time of each stage.",
    "throttling": "1 while throttled or short of voltage.",
    "status": "1 for the reason that the room's status gives now.",
    "fault": "1 for each fault that the room's status gives now.",
    "broker_state": "1 for the present state of the connection to the broker.",
    "build_info": "The release and the model.",
}

_Series = tuple[str, tuple[tuple[str, str], ...]]


class Prometheus(Collector):
    def __init__(self, host: str, port: int, subjects: list[Subject]) -> None:
        self._subjects = subjects
        self._values: dict[_Series, float] = defaultdict(float)
        (registry := CollectorRegistry()).register(self)
        try:
            start_http_server(port, host, registry)
        except OSError as error:
            raise HushcountError(
                f"No Prometheus endpoint on {host}:{port}: {error.strerror}. "
                "Give each service its own monitor.prometheus_port."
            ) from None

    def __call__(self, record: Record) -> None:
        for name, (field, factor, _) in _FIGURES.items():
            covers = {"covers": record["meter_covers"]} if field == "energy_wh" else {}
            self._take(_series(name, record, **covers), record[field], factor)
        for stage, spent_ms in record["stage_cpu_ms"].items():
            self._take(_series("stage_cpu_seconds_total", record, stage=stage), spent_ms, 1e-3)
        flags = record["throttling"]
        self._take(_series("throttling", record), None if flags is None else bool(flags), 1)

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {}
        for (name, labels), value in (self._values.copy() | dict(self._health())).items():
            kind = "counter" if name.endswith("_total") else "gauge"
            empty = Metric(f"hushcount_{name}".removesuffix("_total"), _MEANINGS[name], kind)
            families.setdefault(name, empty).add_sample(f"hushcount_{name}", dict(labels), value)
        yield from families.values()

    def _take(self, series: _Series, value: float | None, factor: float) -> None:
        if series[0].endswith("_total"):
            if value is not None:
                self._values[series] += factor * value
        elif value is None:
            self._values.pop(series, None)
        else:
            self._values[series] = factor * value

    def _health(self) -> Iterator[tuple[_Series, float]]:
        for subject in self._subjects:
            room, state = subject.labels, subject.link and subject.link.broker_state
            yield _series("build_info", room, release=room["release"], model=room["model"]), 1
            for reason in REASONS:
                yield _series("status", room, reason=reason), reason == subject.activity.reason
            for code in subject.activity.faults:
                yield _series("fault", room, code=str(code), advice=advice(code)), 1
            for known in BrokerState:
                yield _series("broker_state", room, state=str(known)), known == state


def _series(name: str, about: Record, **more: str) -> _Series:
    return name, (("site", about["site"]), ("room", about["room"]), *more.items())
