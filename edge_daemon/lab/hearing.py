"""Count audio in memory by the daemon's own path."""

from pathlib import Path
from random import Random

from edge_daemon.array_types import Floats
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.shredder import RATE
from edge_daemon.limits import MAX_WINDOW_S
from edge_daemon.protocol.count import Count


class Ear:
    def __init__(self, model: Path | None) -> None:
        self.counter = Counter(model)
        self._listener = Listener(self.counter)

    def __call__(self, samples: Floats, rate: int = RATE, window_s: float = MAX_WINDOW_S) -> Count:
        """Every call reverses the same frames, so two conditions differ in nothing else."""
        return self._listener.count(InMemorySource(samples, rate), window_s, Random(0))
