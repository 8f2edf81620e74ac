"""From places to people, by a small model fitted on simulated rooms."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge_daemon.array_types import Doubles
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.occupancy.participants import SIZES
from edge_daemon.occupancy.seats import Places, sigmoid

_RANGE = (0.1, 0.5, 0.88)
# Seats hide behind one another from an array that is a line, so it can put no high ceiling on them.
_LINE_SEES = 4
# Places no further apart than this, with never a second voice, are one person's walk.
_STRIDE_DEG, _SURELY_ALONE = 50, 0.95


@dataclass(frozen=True)
class Seating:
    hidden: Doubles  # (clue and bias, unit)
    output: Doubles  # (unit and bias,)
    sizing: Doubles  # (hint, shift and log spread)

    @classmethod
    def read(cls, path: Path) -> "Seating":
        return cls(**{name: np.array(rows) for name, rows in json.loads(path.read_text()).items()})

    def taken(self, clues: Doubles) -> Doubles:
        """The chance that each place is one more person."""
        units = np.tanh(clues @ self.hidden[:-1] + self.hidden[-1])
        return sigmoid(units @ self.output[:-1] + self.output[-1])

    def hints(self, places: Places, alone: float) -> Doubles:
        """The seats taken, and what says how many more or fewer people there are."""
        taken = self.taken(places.clues) * places.freshness
        seats, doubt = max(taken.sum(), 1), taken @ (1 - taken)
        # Where some have been heard only once, others have not been heard yet.
        rare = taken[1:] @ np.exp(-places.windows[1:])
        unsure = [np.log(doubt + 0.05), doubt, rare, alone, alone * doubt]
        hidden = [places.line * np.log(seats), places.line * (seats - 1)]
        return np.array([seats, 1, np.log(seats), *unsure, *hidden])

    def at_most(self, hints: Doubles) -> Doubles:
        """(..., size): the chance that the group is no larger than each of SIZES."""
        shift, log_spread = np.moveaxis(hints[..., 1:] @ self.sizing, -1, 0)[..., None]
        chances = sigmoid((SIZES + 0.5 - hints[..., :1] - shift) / np.exp(log_spread))
        chances[..., -1] = 1
        return chances

    def estimate(self, places: Places, alone: float) -> tuple[int, int, int]:
        """The floor, the median and the ceiling. `alone` is the counter's belief in one voice."""
        hints = self.hints(places, alone)
        low, median, high = SIZES[np.searchsorted(self.at_most(hints), _RANGE)].tolist()
        low = min(low, round(hints[0]))  # people who were only inferred make no floor
        if alone > _SURELY_ALONE and self._along_one_path(places):
            low = median = 1
        return low, median, MAX_TALKERS if places.line and high > _LINE_SEES else high

    def _along_one_path(self, places: Places) -> bool:
        taken = self.taken(places.clues) > 0.5
        azimuths = np.sort(places.azimuths_deg[taken | (places.windows > 1)])
        return bool(np.sum(np.diff(azimuths, append=azimuths[:1] + 360) > _STRIDE_DEG) == 1)
