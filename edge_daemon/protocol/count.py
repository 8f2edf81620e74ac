"""The result of hearing one window."""

import struct
from bisect import bisect_left
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate
from math import exp, log

import numpy as np

from edge_daemon.array_types import Doubles
from edge_daemon.limits import MAX_CHANNELS, MAX_TALKERS

MAX_DIRECTIONS = 6
_CLASSES = MAX_TALKERS + 1
# Whole numbers, no finer than the tracker needs, leave little room to carry anything else.
_DIRECTION = struct.Struct("<HbBBB")
_PACKED = struct.Struct(f"<{_CLASSES}Bh hbB?? Q b B{MAX_DIRECTIONS * _DIRECTION.size}s")
# A finer posterior would carry something of the voice in its tails.
_CERTAIN = 255
_STEPS_PER_DB = 4
# `somebody` has 25 values, evenly spaced in log odds: too few to say what the sound was.
_STEPS_PER_LOGIT, _SUREST_STEP, _NOT_JUDGED = 2, 12, -128
PACKED_BYTES = _PACKED.size


@dataclass(frozen=True)
class Background:
    """A window's quietest moment."""

    treble_db: int = 0  # its noise between 1.6 and 3.2 kHz, in dBFS
    tilt_db: int = 0  # how far the bass stands above that: 0 for white noise, 9 for pink
    hum_db: int = 0  # how far hum and whine lift the speech band above its noise
    steady: bool = False  # nothing rose above it
    room_tone: bool = True  # it falls more steeply than the noise of any circuit

    @property
    def bare_hiss(self) -> bool:
        """A dead microphone could have sent this window, so it proves no hearing."""
        return self.steady and not self.room_tone


@dataclass(frozen=True, repr=False)
class Direction:
    """Where sounds began. A flat array can't tell its two sides apart, and gives either."""

    azimuth_deg: int  # anticlockwise from x
    elevation_deg: int
    strength_db: int  # of the evidence, not of the sound: a clear second of talk gives about 20
    duration_ds: int = 0  # in tenths of a second. Talk goes on, and a knock doesn't
    prominence: int = 0  # its largest share of any moment's evidence, in tenths. An echo's is small


_NO_DIRECTION = Direction(0, 0, 0)


class ArrayFault(IntEnum):
    NONE = 0
    MISSING = 1
    COPIES = 2
    DEAD = 3
    GEOMETRY = 4


@dataclass(frozen=True)
class Count:
    posterior: Doubles  # the probability of 0 to MAX_TALKERS talkers
    level_db: float
    background: Background = Background()
    channels: tuple[int, ...] = (1,)  # those that were counted, from 1
    array_fault: ArrayFault = ArrayFault.NONE
    directions: tuple[Direction, ...] = ()  # the strongest first
    # The probability that somebody is in this room. None from a model that only counts talkers.
    somebody: float | None = None

    @property
    def talkers(self) -> int:
        """The posterior's median, which has the least expected absolute error."""
        return bisect_left(list(accumulate(self.posterior.tolist())), 0.5)

    @property
    def confidence(self) -> float:
        """The probability that `talkers` is exactly right."""
        return float(self.posterior[self.talkers])

    def pack(self) -> bytes:
        """As it leaves the ear. Both ends' CPU time is logged, so empty slots take as long."""
        slots = (*self.directions, *[_NO_DIRECTION] * MAX_DIRECTIONS)[:MAX_DIRECTIONS]
        return _PACKED.pack(
            *(round(_CERTAIN * share) for share in self.posterior.tolist()),
            round(_STEPS_PER_DB * self.level_db),
            *vars(self.background).values(),
            sum(1 << channel - 1 for channel in self.channels),
            _NOT_JUDGED if self.somebody is None else _step(log_odds(self.somebody)),
            self.array_fault,
            b"".join(_DIRECTION.pack(*vars(direction).values()) for direction in slots),
        )

    @classmethod
    def unpack(cls, packed: bytes) -> "Count":
        """Raises ValueError for anything that `pack` could not have made."""
        fields = _PACKED.unpack(packed)
        shares = fields[:_CLASSES]
        level, *background, mask, somebody, fault, slots = fields[_CLASSES:]
        directions = [Direction(*slot) for slot in _DIRECTION.iter_unpack(slots)]
        if (
            abs(sum(shares) - _CERTAIN) > len(shares) / 2
            or _PACKED.pack(*fields) != packed
            or (abs(somebody) > _SUREST_STEP and somebody != _NOT_JUDGED)
            or not all(d.azimuth_deg < 360 and abs(d.elevation_deg) <= 90 for d in directions)
        ):
            raise ValueError("not a count")
        return cls(
            np.array(shares) / sum(shares),
            level / _STEPS_PER_DB,
            Background(*background),
            tuple(index + 1 for index in range(MAX_CHANNELS) if mask >> index & 1),
            ArrayFault(fault),
            tuple(direction for direction in directions if direction.strength_db),
            None if somebody == _NOT_JUDGED else rounded_probability(somebody / _STEPS_PER_LOGIT),
        )


def log_odds(probability: float) -> float:
    return log((probability + 1e-9) / (1 - probability + 1e-9))


def rounded_probability(logit: float) -> float:
    """As finely as `somebody` may leave the ear."""
    return 1 / (1 + exp(-_step(logit) / _STEPS_PER_LOGIT))


def _step(logit: float) -> int:
    return max(-_SUREST_STEP, min(round(logit * _STEPS_PER_LOGIT), _SUREST_STEP))


@dataclass(frozen=True)
class ConfusionTables:
    """How a counter errs: (true count, counted), its mean posterior on validation scenes."""

    taking_turns: Doubles
    all_at_once: Doubles
