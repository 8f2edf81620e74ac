"""Audio already in memory as a source, for the demo, the benchmark and the lab."""

import numpy as np

from edge_daemon.array_types import Floats
from edge_daemon.ear.source import AudioSource, Format


class InMemorySource(AudioSource):
    """Every window starts at the beginning of `samples`, which is mono or (sample, channel)."""

    def __init__(self, samples: Floats, rate: int) -> None:
        self._samples = np.asarray(samples, np.float32).reshape(len(samples), -1)
        self.format = Format(rate, self._samples.shape[1])
        self._position = 0

    def begin_window(self) -> Format:
        self._position = 0
        return self.format

    def read(self, into: Floats) -> int:
        block = self._samples[self._position : self._position + len(into)]
        into[: len(block)] = block
        self._position += len(block)
        return len(block)
