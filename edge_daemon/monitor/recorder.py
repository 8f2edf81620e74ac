"""One record for each room and period. docs/monitoring.md explains the fields."""

import resource
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from edge_daemon.host.clock import Clock, iso_time
from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.monitor.activity import LOOP_STAGES, Activity, Totals
from edge_daemon.monitor.power import POWERCAP, Meter, MeterUnavailable, find_meter
from edge_daemon.monitor.thermal import Throttling, temperature_c

RECORD_VERSION = 1
_BLOCKS_PER_KB = 2
_STALEST_PSS_S = 600

Record = dict[str, Any]


class BrokerLink(Protocol):
    @property
    def broker_state(self) -> str: ...

    @property
    def reconnects(self) -> int: ...

    @property
    def sending_cpu_s(self) -> float: ...


@dataclass(frozen=True)
class Subject:
    """One room, as the monitor sees it."""

    labels: Record  # site, room, release, model and model_kb
    activity: Activity
    link: BrokerLink | None = None

    def totals(self) -> Totals:
        """Of publishing, only the sending is recorded. It is the same work in any room."""
        totals = self.activity.totals()
        totals.stage_cpu_s["publish"] = self.link.sending_cpu_s if self.link else 0
        return totals


@dataclass(frozen=True)
class Shared:
    """The processes that a service's rooms have in common. Each room gets an equal share."""

    processes: Callable[[], list[ProcessUsage]]
    rooms: list[Activity]

    def cpu_s(self) -> float:
        loops_s = sum(room.stopwatch.cpu_s[stage] for room in self.rooms for stage in LOOP_STAGES)
        return sum(process.cpu_s() for process in self.processes()) - loops_s


@dataclass(frozen=True)
class _Moment:
    """One period ends and the next begins with the same readings, so nothing falls between."""

    at_s: float
    shared_cpu_s: float
    written_kb: int
    rooms: list[tuple[Totals, int]]  # and its reconnects


class ResourceRecorder:
    def __init__(
        self,
        subjects: list[Subject],
        shared: Shared,
        powercap: Path = POWERCAP,
        clock: Clock | None = None,
    ) -> None:
        self._clock = clock or Clock()
        self._subjects, self._shared, self._powercap = subjects, shared, powercap
        self._throttling = Throttling()
        self._meter: Meter | None = None
        self._joules = 0.0
        self._peaks_mb = [0.0] * len(subjects)
        self._pss_mb: dict[ProcessUsage, float] = {}
        self._pss_read_with: object = None
        self._find_meter()
        self._before = self._moment()

    @property
    def sample_every_s(self) -> float:
        return self._meter.sample_every_s if self._meter else float("inf")

    def sample_energy(self) -> None:
        try:
            if self._meter:
                self._joules += self._meter.joules()
        except MeterUnavailable as error:
            self._meter, self._no_energy = None, str(error)

    def records(self) -> list[Record]:
        """Close the period and begin the next."""
        self.sample_energy()
        before, now = self._before, self._moment()
        self._before, period_s = now, max(now.at_s - before.at_s, 1e-6)
        processes, sharers = self._shared.processes(), len(self._shared.rooms)
        ears = {room: ear for room in self._shared.rooms if (ear := room.ear)}
        resident_mb = {process: process.rss_mb() for process in (*processes, *ears.values())}
        pss_mb = self._proportional_mb(resident_mb, now.at_s)
        shared_pss_mb = sum(pss_mb[process] for process in processes)
        shared_rss_mb = max(resident_mb[process] for process in processes)
        shared_peak_mb = max(process.peak_rss_mb() for process in processes)
        shared_cpu_s = max(now.shared_cpu_s - before.shared_cpu_s, 0)
        machine = self._machine(period_s)
        records = []
        for place, subject in enumerate(self._subjects):
            (old, old_reconnects), (new, reconnects) = before.rooms[place], now.rooms[place]
            ear = ears.get(subject.activity)
            cpu_s = max(new.ear_cpu_s - old.ear_cpu_s, 0) + shared_cpu_s / sharers
            rss_mb = max(resident_mb[ear] if ear else 0, shared_rss_mb)
            mean_mb = max(subject.activity.take_mean_rss_mb(), shared_rss_mb)
            peaks_mb = self._peaks_mb[place], ear.peak_rss_mb() if ear else 0, shared_peak_mb
            self._peaks_mb[place] = max(*peaks_mb, rss_mb, mean_mb)
            records.append(
                {
                    "record": "resources",
                    "version": RECORD_VERSION,
                    "time": iso_time(self._clock.wall()),
                    "host": socket.gethostname(),
                    **subject.labels,
                    "reason": subject.activity.reason,
                    "broker": str(subject.link.broker_state) if subject.link else None,
                    "period_s": round(period_s, 3),
                    "pss_mb": round((pss_mb[ear] if ear else 0) + shared_pss_mb / sharers, 2),
                    "shared_pss_mb": round(shared_pss_mb, 2),
                    "shared_by_rooms": sharers,
                    "rss_mb": round(rss_mb, 2),
                    "rss_avg_mb": round(mean_mb, 2),
                    "rss_peak_mb": round(self._peaks_mb[place], 2),
                    "cpu_s": round(cpu_s, 4),
                    "cpu_percent": round(100 * cpu_s / period_s, 3),
                    "stage_cpu_ms": {
                        stage: round(1000 * (total - old.stage_cpu_s[stage]), 2)
                        for stage, total in new.stage_cpu_s.items()
                    },
                    "windows_counted": new.windows_counted - old.windows_counted,
                    "windows_dropped": new.windows_dropped - old.windows_dropped,
                    "reconnects": reconnects - old_reconnects,
                    "written_kb": round((now.written_kb - before.written_kb) / sharers),
                    **machine,
                }
            )
        self._find_meter()
        return records

    def _proportional_mb(
        self, resident_mb: dict[ProcessUsage, float], now_s: float
    ) -> dict[ProcessUsage, float]:
        """Reading PSS walks every page, so it is done only after a change, or now and then."""
        sizes = {process: round(mb) for process, mb in resident_mb.items()}
        if (state := (sizes, now_s // _STALEST_PSS_S)) != self._pss_read_with:
            self._pss_mb = {process: process.pss_mb() for process in sizes}
            self._pss_read_with = state
        return self._pss_mb

    def _moment(self) -> _Moment:
        rooms = [(s.totals(), s.link.reconnects if s.link else 0) for s in self._subjects]
        written_kb = resource.getrusage(resource.RUSAGE_SELF).ru_oublock // _BLOCKS_PER_KB
        return _Moment(self._clock.monotonic(), self._shared.cpu_s(), written_kb, rooms)

    def _machine(self, period_s: float) -> Record:
        meter, joules, self._joules = self._meter, self._joules, 0
        return {
            "temperature_c": temperature_c(),
            "throttling": self._throttling.read(),
            "energy_wh": round(joules / 3600, 7) if meter else None,
            "power_w": round(joules / period_s, 3) if meter else None,
            "meter": meter.name if meter else None,
            "meter_covers": meter.covers if meter else None,
            "no_energy_reason": None if meter else self._no_energy,
        }

    def _find_meter(self) -> None:
        try:
            self._meter = self._meter or find_meter(self._powercap)
        except MeterUnavailable as error:
            self._no_energy = str(error)
