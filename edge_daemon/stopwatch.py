"""CPU time, stage by stage."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

EAR_STAGES = ("capture", "shred", "features", "network", "wipe")


class Stopwatch:
    def __init__(self, stages: tuple[str, ...] = EAR_STAGES) -> None:
        self.cpu_s = dict.fromkeys(stages, 0.0)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.thread_time()
        try:
            yield
        finally:
            self.cpu_s[name] += time.thread_time() - started

    def lap(self) -> tuple[float, ...]:
        """Each stage's time since the last lap."""
        spent, self.cpu_s = tuple(self.cpu_s.values()), dict.fromkeys(self.cpu_s, 0.0)
        return spent
