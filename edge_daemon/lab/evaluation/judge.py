"""Put one window before the counter and its peer."""

from pathlib import Path

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.evaluation.metrics import Trial
from edge_daemon.lab.evaluation.peer import Pyannote
from edge_daemon.lab.hearing import Ear
from edge_daemon.limits import MAX_TALKERS, MAX_WINDOW_S
from edge_daemon.protocol.failures import NoSignal

# (table, row) to the trials in that row.
Results = dict[tuple[str, str], list[Trial]]


class Judge:
    def __init__(self, model: Path | None, peer: bool = False) -> None:
        self._ear = Ear(model)
        self._peer = Pyannote() if peer else None

    def __call__(self, recording: str, truth: int, samples: Floats, rate: int = RATE) -> Trial:
        """A window with no signal counts nobody, so it is a miss if anyone talks."""
        truth, samples = min(truth, MAX_TALKERS), samples[: int(MAX_WINDOW_S * rate)]
        peer = self._peer(samples, rate) if self._peer else None
        try:
            count = self._ear(samples, rate)
        except NoSignal:
            return Trial(recording, truth, 0, 1, peer, unheard=True)
        return Trial(recording, truth, count.talkers, count.confidence, peer)
