"""Whether sounds other than talk show that somebody is there."""

from collections import deque
from math import exp

from edge_daemon.occupancy.presence import sureness_between
from edge_daemon.protocol.count import Count

_DOUBTFUL, _SURE = 0.6, 0.95
# Evidence, in units of one sure window. It takes more to start an occupancy than to keep one.
_STARTS, _KEEPS = 1.5, 0.6
_FADES_S = 600
# A sound that comes in window after window is a machine's.
_USUAL_WINDOWS, _STANDS_OUT_DB = 30, 9
_INDEPENDENT_S = 20


class QuietWork:
    def __init__(self, interval_s: float) -> None:
        self._recent: deque[Count] = deque(maxlen=_USUAL_WINDOWS)
        self._evidence = 0.0

    def heard(self, count: Count, seconds: float, occupied: bool) -> bool:
        """One window, standing for this much time. Returns whether it confirms somebody."""
        if count.somebody is None:
            return False
        self._recent.append(count)
        self._evidence *= exp(-seconds / _FADES_S)
        quietest_db = min(each.level_db for each in self._recent)
        if count.talkers or count.level_db < quietest_db + _STANDS_OUT_DB:
            return False
        sureness = sureness_between(count.somebody, _DOUBTFUL, _SURE)
        self._evidence += sureness * min(seconds / _INDEPENDENT_S, 1)
        return sureness > 0 and self._evidence >= (_KEEPS if occupied else _STARTS)
