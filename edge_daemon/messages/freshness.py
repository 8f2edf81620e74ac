"""When to believe a sensor.

A retained `online` proves nothing: after a power cut a broker restores it, and sends no will.
Only a fresh `state` or `heartbeat` shows that a sensor is alive, and only for a while.
"""

from dataclasses import dataclass

DEFAULT_INTERVAL_S = 20
# Clocks this close agree. A message that was held up for longer is old news.
AGREEING_S = 15
# States that lie more than this many intervals apart have a lost one between them.
GAP_INTERVALS = 1.5
# Times are sent in whole seconds, and networks jitter.
_JITTER_S = 2
_INTERVALS_CURRENT = 3
_GRACE_S = 10


def lifetime_s(interval_s: float | None) -> float:
    """How long a message stays current: two more may be lost before the room is unknown."""
    return _INTERVALS_CURRENT * (interval_s or DEFAULT_INTERVAL_S) + _GRACE_S


@dataclass(slots=True)
class Freshness:
    """One sensor's messages on one topic. `now` is the receiver's clock, in Unix seconds.

    A message whose time is far from ours is either old or from a wrong clock, as a Pi's is
    without NTP. A wrong clock still ticks, so it is believed from its second message, if that
    keeps step with the first. A repeat stands still, and a backlog arrives in a rush.
    """

    heard_at: float | None = None  # when the last fresh message came
    clock_error_s: float = 0  # how far ahead the sensor's clock was then; 0 if it agreed
    _previous: tuple[float, float] | None = None

    def take(self, sent: float, now: float, retained: bool = False) -> bool:
        """Whether the message that says it was `sent` then describes the present."""
        if retained:
            return False
        previous, self._previous = self._previous, (sent, now)
        if abs(sent - now) <= AGREEING_S:
            self.clock_error_s = 0
        elif previous and _in_step(sent - previous[0], now - previous[1]):
            self.clock_error_s = sent - now
        else:
            return False
        self.heard_at = now
        return True

    def current(self, now: float, interval_s: float | None) -> bool:
        """Whether the last fresh message, and so a retained `online`, still holds."""
        if self.heard_at is None:
            return False
        return -AGREEING_S <= now - self.heard_at <= lifetime_s(interval_s)


def _in_step(sent_apart_s: float, came_apart_s: float) -> bool:
    return min(sent_apart_s, came_apart_s) >= 1 and abs(sent_apart_s - came_apart_s) <= _JITTER_S
