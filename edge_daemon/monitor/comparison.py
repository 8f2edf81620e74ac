"""Logs gathered by sensor, and within each by release and model."""

from array import array
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import TypeAlias

from edge_daemon.monitor.reading import LogReader
from edge_daemon.monitor.recorder import Record
from edge_daemon.monitor.usage import Usage

PLOTTED = {
    "rss_mb": "resident memory (MB)",
    "cpu_percent": "CPU (% of a core)",
    "power_w": "meter (W)",
}
_SLIVER_S = 0.5

# Flat, since a year is half a million records: each one's Unix time, then its PLOTTED values.
Series: TypeAlias = "array[float]"


class LogComparison:
    def __init__(self) -> None:
        self.reader = LogReader()
        self.repeated = 0
        self.usages: dict[str, dict[tuple[str, str], Usage]] = defaultdict(dict)
        self.series: dict[str, Series] = defaultdict(lambda: array("d"))
        self._seen: set[int] = set()

    def read(self, path: Path) -> bool:
        """Whether it holds any record."""
        found = False
        for record in self.reader.records(path):
            try:
                self._add(record)
                found = True
            except (LookupError, TypeError, ValueError, OverflowError):
                self.reader.damaged += 1
        return found

    def table(self, sensor: str) -> list[list[str]]:
        """A column for each release and model."""
        columns = [
            [
                ("Release", release),
                ("Model", model),
                *usage.rows(),
                ("Reconnects", f"{usage.reconnects:.0f}"),
            ]
            for (release, model), usage in self.usages[sensor].items()
        ]
        return [[row[0][0], *(value for _, value in row)] for row in zip(*columns, strict=True)]

    def _add(self, record: Record) -> None:
        sensor = f"{record['site']}/{record['room']} on {record['host']}"
        values = [float("nan" if record[key] is None else record[key]) for key in PLOTTED]
        time = datetime.fromisoformat(record["time"]).timestamp()
        # A Pi without a clock may repeat a time, but not with the same figures.
        identity = hash((sensor, time, record["period_s"], record["cpu_s"], record["rss_avg_mb"]))
        if identity in self._seen:
            self.repeated += 1
            return
        release = str(record.get("release", "before 0.3.0"))
        build = release, str(record.get("model", f"{record['model_kb']} kB"))
        usage = self.usages.get(sensor, {}).get(build) or Usage()
        usage.add(record)
        self.usages[sensor][build] = usage
        self._seen.add(identity)
        # A stop can leave a sliver of a period, whose rates would show as a false spike.
        if record["period_s"] > _SLIVER_S or not self.series[sensor]:
            self.series[sensor].extend((time, *values))
