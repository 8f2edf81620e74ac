"""Whether sounds other than talk show that somebody is there.

The constants were fitted on the validation visits of `hushcount evaluate --presence`.
"""

from collections import deque
from math import exp, inf, log2
from statistics import fmean, median

from edge_daemon.occupancy.presence import share
from edge_daemon.protocol.count import Count, log_odds

# A window's evidence rises from 0 to 1 between these log odds of somebody.
_DOUBTFUL, _SURE = 0.0, 1.7
# People pause, and machines don't. So each window is judged against the quietest of the last few.
_RECENT_WINDOWS = 30
# At a long interval fewer will do, or a machine that starts up would hold the room for hours.
_RECENT_S, _FEWEST_WINDOWS = 600, 10
# A window as quiet as the quietest loses this much of its log odds. One so much louder loses none.
_BLENDS_IN, _STANDS_OUT_DB = 5.4, 16
# If even the least likely recent window is above these log odds, the sound never stops.
# The excess, times this factor, is taken off the present window's log odds.
_NOBODY, _NEVER_STOPS = -0.9, 2.2
# The model mistakes one noise in ten for somebody, so a noisy building raises the bar. A noise is
# a window that is this much louder than the quietest, and whose log odds are this low or lower.
_NOISE_DB, _SURELY_NOBODY = 16, -1.5
# The log odds lose this much for each doubling of the recent noises.
_PER_DOUBLING = 1.3
# It takes more evidence to start an occupancy than to keep one.
_STARTS, _KEEPS, _CEILING = 1.35, 0.8, 3.3
_FADES_S = 600
# Windows closer together than this hear the same noise.
_INDEPENDENT_S = 20


class QuietWork:
    def __init__(self, interval_s: float) -> None:
        windows = min(max(round(_RECENT_S / interval_s), _FEWEST_WINDOWS), _RECENT_WINDOWS)
        self._odds: deque[float] = deque(maxlen=windows)
        self._levels_db: deque[float] = deque(maxlen=windows)
        self._talk_db: deque[float] = deque(maxlen=windows)
        self._evidence = 0.0
        self._last_s = -inf

    def heard(self, count: Count, seconds: float, now_s: float, occupied: bool) -> bool:
        """One window, standing for this much time. Returns whether it confirms somebody."""
        gained = self._weigh(count) * min(seconds / _INDEPENDENT_S, 1)
        # Evidence fades while the microphone is closed too, or it would last through the night.
        left = self._evidence * exp((self._last_s - now_s) / _FADES_S)
        self._evidence, self._last_s = min(left + gained, _CEILING), now_s
        return gained > 0 and self._evidence >= (_KEEPS if occupied else _STARTS)

    def _weigh(self, count: Count) -> float:
        if count.somebody is None:
            return 0
        odds = log_odds(count.somebody)
        self._odds.append(odds)
        self._levels_db.append(count.level_db)
        usual_db = min(self._levels_db)
        if count.talkers:
            # Talk is weighed elsewhere. Work shows only where it rises above the talk next door.
            self._talk_db.append(count.level_db)
            usual_db = _median(self._talk_db)
        odds -= _BLENDS_IN * (1 - share(count.level_db, usual_db, usual_db + _STANDS_OUT_DB))
        odds -= _NEVER_STOPS * max(min(self._odds) - _NOBODY, 0)
        odds -= _PER_DOUBLING * log2(1 + _RECENT_WINDOWS * self._share_of_noises())
        return share(odds, _DOUBTFUL, _SURE)

    def _share_of_noises(self) -> float:
        loud_db = min(self._levels_db) + _NOISE_DB
        recent = zip(self._levels_db, self._odds, strict=True)
        return fmean(db > loud_db and odds <= _SURELY_NOBODY for db, odds in recent)
