"""Whether the room is occupied: talk must be confirmed, and silence must last."""

from edge_daemon.protocol.count import Count, log_odds

_VACANT_TRUSTED_DEAF_S = 300
# Evidence of talk, in units of one sure window. Talk in progress at a start needs less.
_CONFIRMED = 1.5
_CEILING = 2.0
_AT_START = 0.8
# Windows closer together than this hear the same cough or the same pause.
_INDEPENDENT_S = 10
_SILENCE_DRAIN_PER_S = 1 / 60
_DOUBTFUL, _SURE = 0.8, 0.99
# The same for the chance that the talker is in this room.
_INSIDE = 0.6, 0.95
# In an occupied room one window this sure is enough: a false "vacant" is the costly error.
_RENEWS_HOLD, _RENEWS_INSIDE = 0.995, 0.7
# People may listen to a screen, or present beside it, for this long with no other sign of them.
_AUDIENCE_S = 2 * 3600


class Presence:
    """`occupied` is None until talk is confirmed or a whole hold has been heard without it."""

    occupied: bool | None
    _evidence: float
    _heard_any: bool
    _quiet_s: float

    def __init__(self, hold_s: float) -> None:
        self._hold_s = hold_s
        self._deaf_s = self._unconfirmed_s = 0.0
        self._forget()

    @property
    def suspects_talk(self) -> bool:
        return self._evidence > 0

    def missed(self, seconds: float) -> bool:
        """Returns whether so much has been missed that the room is unknown again."""
        self._deaf_s += seconds
        trusted_s = self._hold_s if self.occupied else min(self._hold_s, _VACANT_TRUSTED_DEAF_S)
        if lost := self._deaf_s >= trusted_s:
            self._forget()
        return lost

    def heard(self, count: Count, seconds: float, ignored: bool) -> None:
        """One window, standing for this much time. Talk that is `ignored` can only renew."""
        talk_probability, somebody = 1 - count.posterior[0], count.somebody
        self._unconfirmed_s += seconds
        if ignored:
            if self.occupied and talk_probability > _DOUBTFUL and self._unconfirmed_s < _AUDIENCE_S:
                self._quiet_s = -seconds
            talk_probability = 0
        inside = 1 if somebody is None else sureness_between(somebody, *_INSIDE)
        sureness = sureness_between(talk_probability, _DOUBTFUL, _SURE) * inside
        if sureness > 0:
            gained = sureness * min(seconds / _INDEPENDENT_S, 1)
            self._evidence = min(self._evidence + gained, _CEILING)
        else:
            self._evidence = max(self._evidence - _SILENCE_DRAIN_PER_S * seconds, 0)
        if not self._heard_any and sureness <= 0:
            self._evidence = 0
        self._heard_any, self._deaf_s = True, 0.0

        renewed = self.occupied and talk_probability >= _RENEWS_HOLD and inside >= _RENEWS_INSIDE
        if renewed or (sureness > 0 and self._evidence >= _CONFIRMED):
            self.confirm()
        else:
            self._quiet_s += seconds
            if self._quiet_s > self._hold_s:
                self.occupied = False

    def confirm(self) -> None:
        self.occupied = True
        self._quiet_s = self._deaf_s = self._unconfirmed_s = 0.0

    def _forget(self) -> None:
        self.occupied = None
        self._evidence = _AT_START
        self._heard_any = False
        self._quiet_s = 0.0


def sureness_between(probability: float, doubtful: float, sure: float) -> float:
    """From 0 to 1, evenly in log odds."""
    share = (log_odds(probability) - log_odds(doubtful)) / (log_odds(sure) - log_odds(doubtful))
    return min(max(share, 0), 1)
