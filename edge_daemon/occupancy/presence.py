"""Whether the room is occupied: talk must be confirmed, and the lack of any sign must last."""

from math import copysign

from edge_daemon.protocol.count import Count, log_odds

_VACANT_TRUSTED_DEAF_S = 300
# Evidence of talk, in units of one sure window. Talk in progress at a start needs less.
_CONFIRMED = 1.5
# Talk next door counts against, so that its odd clear phrase starts nothing.
_FLOOR, _CEILING = -1.5, 2.0
_AT_START = 0.8
# Windows closer together than this hear the same cough or the same pause.
_INDEPENDENT_S = 10
_SILENCE_DRAIN_PER_S = 1 / 60
_DOUBTFUL, _SURE = 0.8, 0.99
# The log odds of somebody at which talk is surely next door, and surely in this room. Halfway
# between, it is no evidence either way. These were fitted on validation visits.
_OUTSIDE_TO_INSIDE = -0.9, 4.1
# Below this insideness, a lone window of talk in those visits was mostly from behind a door.
_LIKELY_INSIDE = 0.5
# A far talker in an echoing room sounds much like one next door, but is louder. So the log odds
# rise by up to this much as the talk stands this far above the background's treble.
_LOUD_BONUS, _LOUD_TALK_DB = 2.9, (19, 28)
# In an occupied room one window this sure is enough: a false "vacant" is the costly error.
# It must leave this share of its own evidence, which it doesn't amid talk next door.
_RENEWS_HOLD, _RENEWS = 0.995, 0.45
# People may listen to a screen, or present beside it, for this long with no other sign of them.
_AUDIENCE_S = 2 * 3600
# What they listen to is in the room, and goes on. Talk at an ignored door comes and goes.
_PROGRAMME_BREAK_S = 300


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

    @property
    def talk_is_next_door(self) -> bool:
        """By the last few windows together, so one clear phrase doesn't change it."""
        return self._evidence < 0

    def talk_is_inside(self, count: Count) -> bool:
        """Of the window just heard. Doubtful talk needs the windows before it to bear it out."""
        own_and_recent = insideness(count), self._evidence
        return min(own_and_recent) >= 0 and max(own_and_recent) >= _LIKELY_INSIDE

    def missed(self, seconds: float) -> bool:
        """Returns whether so much has been missed that the room is unknown again."""
        self._deaf_s += seconds
        trusted_s = self._hold_s if self.occupied else min(self._hold_s, _VACANT_TRUSTED_DEAF_S)
        if lost := self._deaf_s >= trusted_s:
            self._forget()
        return lost

    def heard(self, count: Count, seconds: float, ignored: bool, call: bool = False) -> bool:
        """One window, standing for this much time. Returns whether its talk renewed the hold.

        Talk that is `ignored` can only renew.
        """
        talk_probability = 1 - count.posterior[0]
        self._unconfirmed_s += seconds
        if ignored:
            plays_on = call or (self._quiet_s < _PROGRAMME_BREAK_S and insideness(count) > 0)
            audience = self.occupied and self._unconfirmed_s < _AUDIENCE_S
            if audience and plays_on and talk_probability > _DOUBTFUL:
                self._quiet_s = -seconds
            talk_probability = 0
        sureness = share(*map(log_odds, (talk_probability, _DOUBTFUL, _SURE))) * insideness(count)
        if not self._heard_any and sureness <= 0:
            self._evidence = 0
        self._heard_any, self._deaf_s = True, 0.0
        weight = min(seconds / _INDEPENDENT_S, 1)
        if talk_probability > _DOUBTFUL:
            self._evidence = min(max(self._evidence + sureness * weight, _FLOOR), _CEILING)
        else:
            drained = min(_SILENCE_DRAIN_PER_S * seconds, abs(self._evidence))
            self._evidence -= copysign(drained, self._evidence)

        renews = self.occupied and talk_probability >= _RENEWS_HOLD
        if sureness > 0 and self._evidence >= (_RENEWS * weight if renews else _CONFIRMED):
            self.confirm()
        else:
            self._run_down_hold(seconds)
        return self._quiet_s == 0

    def watched(self, seconds: float, connected_s: float) -> None:
        """Time in which a motion sensor stood in for the microphone."""
        self._evidence, self._heard_any, self._deaf_s = _AT_START, False, 0.0
        self._run_down_hold(seconds)
        # Motion is lost while the broker is away, so only a hold without a break shows vacancy.
        if self.occupied is False and connected_s < self._hold_s:
            self.occupied, self._quiet_s = None, connected_s

    def confirm(self) -> None:
        self.occupied = True
        self._quiet_s = self._deaf_s = self._unconfirmed_s = 0.0

    def doubt(self) -> None:
        """Somebody may be there, so the room can't be vacant until a hold has passed."""
        if not self.occupied:
            self.occupied, self._quiet_s = None, 0.0

    def _run_down_hold(self, seconds: float) -> None:
        self._quiet_s += seconds
        if self._quiet_s > self._hold_s:
            self.occupied = False

    def _forget(self) -> None:
        self.occupied = None
        self._evidence = _AT_START
        self._heard_any = False
        self._quiet_s = 0.0


def insideness(count: Count) -> float:
    """From -1, where a window's talk is surely next door, to 1, where it is surely in the room."""
    if count.somebody is None:
        return 1
    loudness = share(count.level_db - count.background.treble_db, *_LOUD_TALK_DB)
    return 2 * share(log_odds(count.somebody) + _LOUD_BONUS * loudness, *_OUTSIDE_TO_INSIDE) - 1


def share(value: float, low: float, high: float) -> float:
    """How far `value` has come from `low` to `high`: 0 to 1."""
    return min(max((value - low) / (high - low), 0), 1)
