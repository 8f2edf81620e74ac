"""Records added up: the table that `benchmark` and `report` print."""

from dataclasses import dataclass
from math import isfinite
from operator import itemgetter

from edge_daemon.monitor.recorder import Record

_FIGURES = itemgetter(
    *("period_s", "cpu_s", "rss_avg_mb", "rss_peak_mb", "model_kb", "written_kb"),
    *("windows_counted", "windows_dropped", "reconnects"),
)


@dataclass
class Usage:
    time_s: float = 0
    cpu_s: float = 0
    rss_mb_s: float = 0
    rss_peak_mb: float = 0
    pss_mb_s: float = 0
    pss_s: float = 0
    model_kb: float = 0
    written_kb: float = 0
    windows_counted: float = 0
    windows_dropped: float = 0
    reconnects: float = 0
    energy_wh: float = 0
    metered_s: float = 0
    energy_note: str = ""

    def add(self, record: Record) -> None:
        """Raises LookupError, TypeError or ValueError on a damaged record, and adds none of it."""
        figures = tuple(map(float, _FIGURES(record)))
        metered, pss_mb = record["energy_wh"] is not None, float(record.get("pss_mb", 0))
        energy_wh = float(record["energy_wh"]) if metered else 0
        if not isfinite(sum(figures) + energy_wh + pss_mb) or min(*figures, energy_wh, pss_mb) < 0:
            raise ValueError("not a measurement")
        note = str(record["meter_covers" if metered else "no_energy_reason"])
        period_s, cpu_s, rss_mb, peak_mb, self.model_kb, written, counted, dropped, rejoined = (
            figures
        )
        self.time_s += period_s
        self.cpu_s += cpu_s
        self.rss_mb_s += rss_mb * period_s
        self.rss_peak_mb = max(self.rss_peak_mb, peak_mb)
        self.pss_mb_s += pss_mb * period_s
        self.pss_s += bool(pss_mb) * period_s
        self.written_kb += written
        self.windows_counted += counted
        self.windows_dropped += dropped
        self.reconnects += rejoined
        self.energy_wh += energy_wh
        self.metered_s += metered * period_s
        if metered or not self.metered_s:
            self.energy_note = note

    def rows(self) -> list[tuple[str, str]]:
        time_s = max(self.time_s, 1e-9)
        energy = f"not measured: {self.energy_note}"
        if self.metered_s:
            energy = f"{self.energy_wh:.4g} over {self.metered_s:.0f} s ({self.energy_note})"
        return [
            ("Average PSS (MB)", f"{self.pss_mb_s / self.pss_s:.1f}" if self.pss_s else "-"),
            ("Average RSS (MB)", f"{self.rss_mb_s / time_s:.1f}"),
            ("Peak RSS (MB)", f"{self.rss_peak_mb:.1f}"),
            ("Energy (Wh)", energy),
            ("Disk (KB)", f"{self.model_kb:.0f} model, {self.written_kb:.0f} written"),
            ("Time (s)", f"{self.time_s:.1f}"),
            ("CPU (s)", f"{self.cpu_s:.2f} ({100 * self.cpu_s / time_s:.2f}% of one core)"),
            ("Windows", f"{self.windows_counted:.0f} counted, {self.windows_dropped:.0f} dropped"),
        ]
