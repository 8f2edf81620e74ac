"""CPU time, stage by stage."""

import time
from typing import Self

EAR_STAGES = ("capture", "shred", "features", "network", "decide", "wipe")


class Stopwatch:
    """For one thread. A stage inside another takes its time out of the outer one's."""

    def __init__(self, stages: tuple[str, ...] = EAR_STAGES) -> None:
        self.cpu_s = dict.fromkeys(stages, 0.0)
        self._running: list[str] = []
        self._since = 0.0

    def stage(self, name: str) -> Self:
        """To be used in a `with`."""
        self._charge()
        self._running.append(name)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._charge()
        self._running.pop()

    def lap(self) -> tuple[float, ...]:
        """Each stage's time since the last lap."""
        spent, self.cpu_s = tuple(self.cpu_s.values()), dict.fromkeys(self.cpu_s, 0.0)
        return spent

    def _charge(self) -> None:
        since, self._since = self._since, time.thread_time()
        if self._running:
            self.cpu_s[self._running[-1]] += self._since - since
