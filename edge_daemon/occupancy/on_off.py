"""An input that is on or off, such as a motion sensor or a loudspeaker."""

from math import inf

from edge_daemon.host.clock import Clock
from edge_daemon.messages.freshness import Freshness
from edge_daemon.messages.inputs import Signal

# A message that says it was sent this long ago is old news, unless its clock is simply wrong.
_STALE_S = 60
# On for this long without a break, a device is stuck, however often it repeats itself.
_STUCK_S = 12 * 3600


class OnOffInput:
    """Its times are on the monotonic clock."""

    def __init__(self, clock: Clock, lasts_s: float, repeats_renew: bool) -> None:
        """If `repeats_renew`, an "on" that isn't repeated within `lasts_s` is as good as "off"."""
        # Until then, its last word is an "on" that still stands, however old that word is.
        self.on_until = -inf
        # Until then, an "on" that came as news still lasts.
        self.active_until = -inf
        self._clock = clock
        self._lasts_s = lasts_s
        self._repeats_renew = repeats_renew
        self._freshness = Freshness()
        self._said_on = False
        self._stuck_at = self._lapses_at = -inf

    @property
    def stuck(self) -> bool:
        return self._said_on and self._stuck_at <= self._clock.monotonic() < self._lapses_at

    def assume_stuck(self) -> None:
        self._said_on, self._stuck_at = True, -inf
        self._renew(self._clock.monotonic())

    def take(self, signal: Signal, retained: bool) -> bool:
        """Returns whether the message was news, and not retained or held up."""
        now, news = self._clock.monotonic(), not retained and self._is_recent(signal)
        if signal.on is False:
            self._said_on = False
            self.on_until, self.active_until = min(self.on_until, now), min(self.active_until, now)
        elif signal.on:
            changed = not self._said_on or (news and now >= self._lapses_at)
            if changed:
                self._said_on, self._stuck_at = True, now + _STUCK_S
            if changed or (news and self._repeats_renew):
                self._renew(now)
                if news:
                    self.active_until = min(now + self._lasts_s, self._stuck_at)
        return news

    def _renew(self, now: float) -> None:
        self._lapses_at = now + self._lasts_s if self._repeats_renew else inf
        self.on_until = min(self._lapses_at, self._stuck_at)

    def _is_recent(self, signal: Signal) -> bool:
        if signal.time is None:
            return True
        wall = self._clock.wall()
        return self._freshness.take(signal.time, wall) or wall - signal.time <= _STALE_S
