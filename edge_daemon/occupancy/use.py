"""Whether an occupied room is in use now, and whether its last talk still says by how many."""

from math import inf

# A room stays in use for this long after talk or motion. Quiet work is heard more seldom.
_LASTS_S, _WORK_LASTS_S = 60, 600
# Whoever is still there this long after the talk may be one person, or all of its group.
_TALK_IS_OVER_S = 300
_ROUNDING_S = 1e-6


class RecentUse:
    def __init__(self) -> None:
        self.talk_is_over = False
        self._talked_s = self._until_s = self._work_until_s = -inf

    def at(self, now_s: float) -> bool:
        return now_s < max(self._until_s, self._work_until_s) - _ROUNDING_S

    def talk(self, now_s: float, confirmed: bool) -> None:
        """A stray window, which may be a cough, doesn't begin a meeting."""
        if confirmed:
            self._talked_s = now_s
        self._sign(now_s)

    def motion(self, now_s: float) -> None:
        self._sign(now_s)

    def work(self, now_s: float) -> None:
        """Soon after talk these are the sounds of leaving, so they count for less time."""
        lasts_s = min(now_s - self._talked_s, _WORK_LASTS_S)
        self._work_until_s = max(self._work_until_s, now_s + lasts_s)
        self._sign(now_s)

    def fall_silent(self) -> None:
        """Whoever was at work has probably left, so the next booking must not inherit their use."""
        self._work_until_s = -inf

    def _sign(self, now_s: float) -> None:
        self._until_s = now_s + _LASTS_S
        self.talk_is_over = now_s - self._talked_s >= _TALK_IS_OVER_S
