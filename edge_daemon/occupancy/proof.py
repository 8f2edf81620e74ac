"""Whether the microphone is known to hear. Bare hiss may be a quiet room or a dead circuit."""

from collections import deque
from itertools import pairwise
from math import inf

from edge_daemon.protocol.count import Background, Count

_SAME_LEVEL_DB, _SAME_TILT_DB = 4, 6
# Pink noise is as likely a fan as a circuit, so it stays the room's own if the fan is turned down.
_COLOURED_DB, _TURNED_DOWN_DB = 5, 18
# The chance of nobody, below which even talk that is buried in noise is real sound.
_SURELY_TALK = 0.01
# A circuit's hiss keeps its level. Rain's or a vacuum cleaner's changes this much, this often.
_CHANGE_DB, _CHANGES, _IN_WINDOWS = 2, 3, 15
# Changes prove nothing once they have stopped for this long, which is over the longest interval.
_CHANGES_STOPPED_S = 360
_DEAD_DROP_DB = 10


class ProofOfHearing:
    """Hiss is the room's own background only if real sound has been heard over it.

    Hiss whose level keeps changing is itself a real sound, for as long as it does so.
    """

    def __init__(self) -> None:
        self._own: Background | None = None
        self._under_sound: deque[Background] = deque(maxlen=100)
        self._hiss_db: deque[int] = deque(maxlen=_IN_WINDOWS)
        self._changed_s = -inf

    def holds_after(self, count: Count, now_s: float) -> bool:
        background = count.background
        if not background.steady or count.posterior[0] < _SURELY_TALK:
            self._under_sound.append(background)
            return True
        known = [*filter(None, [self._own]), *self._under_sound]
        if self._under_sound and len(known) > 1:
            known.pop()  # the microphone may have died in the course of that window
        proven = background.room_tone or any(_same(background, other) for other in known)
        self._own = background if proven else None
        self._under_sound.clear()
        return self._keeps_changing(background, now_s) or proven

    def _keeps_changing(self, background: Background, now_s: float) -> bool:
        if background.room_tone:
            return False
        # A microphone that dies in the rain falls far below all that it had been hearing.
        fell = background.treble_db < min(self._hiss_db, default=0) - _DEAD_DROP_DB
        if fell or now_s - self._changed_s > _CHANGES_STOPPED_S:
            self._hiss_db.clear()
        if not self._hiss_db or abs(background.treble_db - self._hiss_db[-1]) >= _CHANGE_DB:
            self._changed_s = now_s
        self._hiss_db.append(background.treble_db)
        return sum(abs(a - b) >= _CHANGE_DB for a, b in pairwise(self._hiss_db)) >= _CHANGES


def _same(now: Background, before: Background) -> bool:
    fall_db = before.treble_db - now.treble_db
    coloured = now.tilt_db >= _COLOURED_DB and fall_db <= _TURNED_DOWN_DB
    same_level = abs(fall_db) <= _SAME_LEVEL_DB or coloured
    return same_level and abs(now.tilt_db - before.tilt_db) <= _SAME_TILT_DB
