"""What an attacker's system costs: CPU time, memory and energy."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.host.libc import libc
from edge_daemon.monitor.power import MeterUnavailable, find_meter

_RESET_PEAK = "5"


class Bill:
    """One system's work, added up over all the times that it runs."""

    def __init__(self) -> None:
        self.cpu_s = self.memory_mb = 0.0
        self.energy_wh: float | None = 0
        self.energy_note: dict[str, Any] = {}
        self._usage = ProcessUsage.own()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Its memory is the furthest that it raises the process's above where it found it."""
        libc.malloc_trim(0)
        with suppress(OSError):  # without it, the figure is an upper bound
            Path("/proc/self/clear_refs").write_text(_RESET_PEAK)
        before_mb, before_s, meter = self._usage.rss_mb(), time.process_time(), None
        with self._metering():
            meter = find_meter()
        yield
        self.cpu_s += time.process_time() - before_s
        self.memory_mb = max(self.memory_mb, self._usage.peak_rss_mb() - before_mb)
        if meter and self.energy_wh is not None:
            with self._metering():
                self.energy_wh += meter.joules() / 3600
                self.energy_note = {"meter_covers": meter.covers}

    @contextmanager
    def _metering(self) -> Iterator[None]:
        try:
            yield
        except MeterUnavailable as why:
            self.energy_wh, self.energy_note = None, {"no_energy_reason": str(why)}
