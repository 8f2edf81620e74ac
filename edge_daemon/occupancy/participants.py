"""What a meeting's counts say of its size: a hidden Markov filter that remembers all of it.

The state is the group's size, and whether its people take turns or all talk at once.
"""

import json
from math import comb, exp

import numpy as np

from edge_daemon.array_types import Doubles
from edge_daemon.bundled import TURN_TAKING
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.protocol.count import ConfusionTables

SIZES = np.arange(1, MAX_TALKERS + 1)
# After a pause this long, the next talk may be another group's.
LULL_S = 180
_SIZE_PRIOR = SIZES**-2.75
_MANNERS = np.array([0.97, 0.03])  # in turn, all at once
_MANNER_CHANGE_S, _ONE_COMES_S, _ONE_GOES_S, _NEW_GROUP_S = 240, 3600, 7200, 400
# Talk seldom goes on without a pause once the last listener has left.
_LEAVING = np.array([0.001] + [1] * (MAX_TALKERS - 2))[:, None]
# The counter's mistakes repeat, so a stretch of this length is worth one independent window.
_INDEPENDENT_S = 20
# Most who join in during a window go unheard, so one talker says little against a group,
# while even a hint of a second or a third says much for it.
_MISSED, _HINTS = 0.58, (1, 1.3, 3.6)
_STRAY_SHARE = 0.002
_FLOOR, _LOW, _HIGH = 0.01, 0.1, 0.9
# Ten people who take turns sound like four. So the estimate stops there unless they overlap,
# and the range is open if there is this much chance of so many.
_SOUND_ALIKE, _OPENS = 4, 0.003


class GroupFilter:
    def __init__(self, window_s: float, confusion: ConfusionTables) -> None:
        self._explains = _explanations(window_s) / _expected_talkers(confusion)
        self._prior = np.outer(_SIZE_PRIOR / _SIZE_PRIOR.sum(), _MANNERS)
        self.reset()

    def reset(self) -> None:
        self._belief = self._prior.copy()

    def heard(self, posterior: Doubles, seconds: float, since_talk_s: float) -> None:
        """A window with talk, standing for so many seconds."""
        belief = self._belief
        any_manner = np.outer(belief.sum(axis=1), _MANNERS)
        belief += _chance(since_talk_s, _MANNER_CHANGE_S) * (any_manner - belief)
        grown = _chance(seconds, _ONE_COMES_S) * belief[:-1]
        grown -= _chance(seconds, _ONE_GOES_S) * _LEAVING * belief[1:]
        belief[1:] += grown
        belief[:-1] -= grown
        lull_s = max(since_talk_s - seconds - LULL_S, 0)
        belief += _chance(lull_s, _NEW_GROUP_S) * (self._prior - belief)

        chances = self._explains @ (posterior[1:] / posterior[1:].sum() + _STRAY_SHARE)
        belief *= chances ** min(seconds / _INDEPENDENT_S, 1)
        belief /= belief.sum()

    @property
    def alone(self) -> float:
        """The chance that all the talk is one person's."""
        return float(self._belief[0].sum())

    def estimate(self) -> tuple[int, int, int]:
        """The floor, the likeliest number, and the ceiling."""
        at_most = np.cumsum(self._belief.sum(axis=1))
        places = np.searchsorted(at_most, (_FLOOR, _LOW, 0.5, _HIGH))
        floor, low, median, high = SIZES[places].tolist()
        is_open = 1 - at_most[_SOUND_ALIKE - 2] > _OPENS
        return floor, min(median, max(low + 1, _SOUND_ALIKE)), MAX_TALKERS if is_open else high


def _explanations(window_s: float) -> Doubles:
    """(size, manner, talkers): how well each state explains hearing 1 to MAX_TALKERS."""
    talkers = np.array(json.loads(TURN_TAKING.read_text())["talkers"][str(round(window_s))])
    talkers[_SOUND_ALIKE:] = talkers[_SOUND_ALIKE - 1]
    others = range(MAX_TALKERS)
    noticed = [
        [comb(n, k) * (1 - _MISSED) ** k * _MISSED ** (n - k) for k in others] for n in others
    ]
    in_turn = talkers @ noticed * np.take(_HINTS, others, mode="clip")
    return np.stack([in_turn, np.eye(MAX_TALKERS)], axis=1)


def _expected_talkers(confusion: ConfusionTables) -> Doubles:
    """The odds that a counter gives 1 to MAX_TALKERS before it hears anything.

    A calibrated counter takes as many ones for twos as twos for ones, so its errors reveal them.
    """
    errors = (confusion.taking_turns + confusion.all_at_once)[1:, 1:] + 1e-3
    return np.cumprod([1, *np.minimum(errors.diagonal(1) / errors.diagonal(-1), 1)])


def _chance(seconds: float, mean_wait_s: float) -> float:
    return 1 - exp(-seconds / mean_wait_s)
