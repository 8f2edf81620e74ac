"""Whether sounds other than talk show that somebody is there.

The constants were fitted on the validation visits of `hushcount evaluate --presence`.
"""

from collections import deque
from collections.abc import Iterable
from math import exp, inf, log2
from typing import NamedTuple

from edge_daemon.occupancy.presence import share
from edge_daemon.protocol.count import Count, log_odds

# A window's evidence rises from 0 to 1 between these log odds of somebody.
_DOUBTFUL, _SURE = -1.1, 2.1
# People pause, and machines don't. So each window is judged against the quietest of the last few.
_RECENT_WINDOWS = 30
# At a long interval fewer will do, or a machine that starts up would hold the room for hours.
_RECENT_S, _FEWEST_WINDOWS = 600, 10
# A window as quiet as the quietest loses this much of its log odds. One so much louder loses none.
_BLENDS_IN, _STANDS_OUT_DB = 5.8, 15.5
# People's sounds leave the background as it was. One that lifts it this far loses up to this much.
_LIFTS_BACKGROUND, _LIFT_DB = 1.6, (2, 22)
# If even the least likely recent window is above these log odds, the sound never stops.
# The excess, times this factor, is taken off the present window's log odds.
_NOBODY, _NEVER_STOPS = -0.5, 2.9
# The model mistakes one noise in ten for somebody, so a noisy building raises the bar. A noise is
# a window that stands out and has these log odds or less. Each doubling of them takes off so much.
_SURELY_NOBODY, _PER_DOUBLING = -1.9, 0.95
# It takes more evidence to start an occupancy than to keep one.
_STARTS, _KEEPS, _CEILING = 1.64, 1.2, 3.4
_FADES_S = 850
# Windows closer together than this hear the same noise.
_INDEPENDENT_S = 20
# Work makes many sounds that are too faint to judge. Without even those, a room has fallen silent.
_ANY_SOUND_DB, _SILENT_AFTER_S = 3, 140


class _Window(NamedTuple):
    odds: float
    level_db: float
    background_db: float


class QuietWork:
    def __init__(self, interval_s: float) -> None:
        windows = min(max(round(_RECENT_S / interval_s), _FEWEST_WINDOWS), _RECENT_WINDOWS)
        self._recent: deque[_Window] = deque(maxlen=windows)
        self._talk_db: deque[float] = deque(maxlen=windows)
        self._evidence = 0.0
        self._last_s = -inf
        self._silent_s = 0.0

    @property
    def has_fallen_silent(self) -> bool:
        return self._silent_s >= _SILENT_AFTER_S

    def heard(self, count: Count, seconds: float, now_s: float, occupied: bool) -> bool:
        """One window, standing for this much time. Returns whether it confirms somebody."""
        weight, rise_db = self._weigh(count)
        seconds = min(seconds, _INDEPENDENT_S)
        gained = weight * (seconds / _INDEPENDENT_S)
        self._silent_s = 0 if gained or rise_db >= _ANY_SOUND_DB else self._silent_s + seconds
        # Evidence fades while the microphone is closed too, or it would last through the night.
        left = self._evidence * exp((self._last_s - now_s) / _FADES_S)
        self._evidence, self._last_s = min(left + gained, _CEILING), now_s
        return gained > 0 and self._evidence >= (_KEEPS if occupied else _STARTS)

    def _weigh(self, count: Count) -> tuple[float, float]:
        """The window's evidence, and how far it stands above the usual level, in dB."""
        if count.somebody is None:
            return 0, 0
        now = _Window(log_odds(count.somebody), count.level_db, count.background.treble_db)
        self._recent.append(now)
        least = _Window(*map(min, zip(*self._recent, strict=True)))
        usual_db = least.level_db
        if count.talkers:
            # Talk is weighed elsewhere. Work shows only where it rises above the talk next door.
            self._talk_db.append(now.level_db)
            usual_db = _median(self._talk_db)
        rise_db = now.level_db - usual_db
        noises = sum(_is_noise(each, least) for each in self._recent)
        doubts = (
            _BLENDS_IN * (1 - share(rise_db, 0, _STANDS_OUT_DB)),
            _LIFTS_BACKGROUND * share(now.background_db - least.background_db, *_LIFT_DB),
            _NEVER_STOPS * max(least.odds - _NOBODY, 0),
            _PER_DOUBLING * log2(1 + _RECENT_WINDOWS * noises / len(self._recent)),
        )
        return share(now.odds - sum(doubts), _DOUBTFUL, _SURE), rise_db


def _is_noise(window: _Window, least: _Window) -> bool:
    """Where noises follow one another without a pause, only their backgrounds stand out."""
    rise_db = max(window.level_db - least.level_db, window.background_db - least.background_db)
    return rise_db > _STANDS_OUT_DB and window.odds <= _SURELY_NOBODY


def _median(values: Iterable[float]) -> float:
    """The medians of `statistics` and numpy would each load half a megabyte or more."""
    ordered = sorted(values)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
