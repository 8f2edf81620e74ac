"""Running totals of one room's work. Its loop writes them, and the monitor reads."""

import threading
from dataclasses import dataclass

from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.host.stopwatch import EAR_STAGES, Stopwatch

# The loop's stages and the ear's "decide" take longer in a busy room, so no record has their time.
LOOP_STAGES = ("track", "publish")
STAGES = (*EAR_STAGES, *LOOP_STAGES)
_RECORDED_STAGES = tuple(stage for stage in EAR_STAGES if stage != "decide")


@dataclass(frozen=True)
class Totals:
    windows_counted: int
    windows_dropped: int
    ear_cpu_s: float
    stage_cpu_s: dict[str, float]


class Activity:
    def __init__(self) -> None:
        self.windows_counted = self.windows_dropped = 0
        self.reason: str | None = None
        self.faults: tuple[str, ...] = ()
        self.stopwatch = Stopwatch(STAGES)
        self.ear: ProcessUsage | None = None
        self._lock = threading.Lock()
        self._former_ears_cpu_s = self._rss_sum_mb = 0.0
        self._rss_samples = 0

    def follow(self, ear: ProcessUsage | None) -> None:
        """Measure this ear from now on. Pass None before an ear ends, to keep its CPU time."""
        with self._lock:
            self._former_ears_cpu_s += self.ear.cpu_s() if self.ear else 0
            self.ear = ear

    def heard(self, stage_cpu_s: tuple[float, ...]) -> None:
        for stage, spent_s in zip(EAR_STAGES, stage_cpu_s, strict=True):
            self.stopwatch.cpu_s[stage] += spent_s
        self.sample_memory()

    def sample_memory(self) -> None:
        with self._lock:
            if self.ear and (rss_mb := self.ear.rss_mb()):
                self._rss_sum_mb += rss_mb
                self._rss_samples += 1

    def take_mean_rss_mb(self) -> float:
        """The ear's mean resident memory since the last call."""
        self.sample_memory()
        with self._lock:
            mean = self._rss_sum_mb / max(self._rss_samples, 1)
            self._rss_sum_mb, self._rss_samples = 0, 0
        return mean

    def totals(self) -> Totals:
        with self._lock:
            cpu_s = self._former_ears_cpu_s + (self.ear.cpu_s() if self.ear else 0)
        stages = {stage: self.stopwatch.cpu_s[stage] for stage in _RECORDED_STAGES}
        cpu_s -= self.stopwatch.cpu_s["decide"]
        return Totals(self.windows_counted, self.windows_dropped, cpu_s, stages)
