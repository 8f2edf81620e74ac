"""A hidden Markov filter over how many people take part in the talk.

Its state is the group's size and its pace: from a monologue to lively discussion, or everyone
talking at once. Pace explains why neighbouring windows resemble each other.
"""

import json
from math import exp

import numpy as np

from edge_daemon.arrays import Doubles
from edge_daemon.bundled import TURN_TAKING
from edge_daemon.count import Habits
from edge_daemon.limits import MAX_TALKERS

_SIZES = np.arange(1, MAX_TALKERS + 1)
_PACE_CHANGE_S = 240
_ONE_COMES_OR_GOES_S = 450
_NEW_GROUP_S = 3600
# The counter's mistakes repeat with the same voices, so a stretch of this length is worth at
# most one independent window.
_INDEPENDENT_S = 25
_ALL_AT_ONCE_SHARE = 0.05
_STRAY_SHARE = 0.004
_RANGE = (0.12, 0.88)


def _counts_by_state(window_s: float, habits: Habits) -> Doubles:
    """(size, pace, counted): what the counter says of one window. The last pace is all at once."""
    talkers = np.array(json.loads(TURN_TAKING.read_text())["talkers"][str(round(window_s))])
    table = np.concatenate([talkers @ habits.taking_turns, habits.all_at_once[1:, None]], axis=1)
    return np.asarray(table * (1 - _STRAY_SHARE) + _STRAY_SHARE / (MAX_TALKERS + 1))


class ParticipantFilter:
    def __init__(self, window_s: float, habits: Habits) -> None:
        self._log_chances = np.log(_counts_by_state(window_s, habits))
        turn_paces = self._log_chances.shape[1] - 1
        self._paces = np.append(
            np.full(turn_paces, (1 - _ALL_AT_ONCE_SHARE) / turn_paces), _ALL_AT_ONCE_SHARE
        )
        # Small groups are the common ones.
        self._prior = np.outer(1 / _SIZES / np.sum(1 / _SIZES), self._paces)
        self.reset()

    def reset(self) -> None:
        self._belief = self._prior.copy()
        self._heard_any = False

    def let_pass(self, seconds: float) -> None:
        belief = self._belief
        belief += _chance(seconds, _PACE_CHANGE_S) * (np.outer(belief.sum(1), self._paces) - belief)
        padded = np.concatenate([belief[:1], belief, belief[-1:]])
        belief += _chance(seconds, _ONE_COMES_OR_GOES_S) * ((padded[:-2] + padded[2:]) / 2 - belief)
        belief += _chance(seconds, _NEW_GROUP_S) * (self._prior - belief)

    def heard(self, posterior: Doubles, seconds: float) -> None:
        self._belief *= np.exp(self._log_chances @ posterior * min(seconds / _INDEPENDENT_S, 1))
        self._belief /= self._belief.sum()
        self._heard_any = True

    def estimate(self) -> tuple[int, int, int]:
        """The low end of the 80% range, the median, and the high end."""
        at_most = np.cumsum(self._belief.sum(axis=1))
        low, median, high = _SIZES[np.searchsorted(at_most, (_RANGE[0], 0.5, _RANGE[1]))]
        return int(low), int(median) if self._heard_any else 1, int(high)


def _chance(seconds: float, mean_wait_s: float) -> float:
    return 1 - exp(-seconds / mean_wait_s)
