"""How large an audit is, and what it finds."""

import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles

FUSION = "fusion"
# A condition that only the lab has: a sensor without its protections.
UNPROTECTED = "unprotected"
GROUPS = {
    "words": "words from shreds",
    "voices": "voices from shreds",
    "counter": "both, and what is typed, from the counter's insides and the ear's records",
    "sensor": "occupancy and identity from the resource log and encrypted traffic",
}


@dataclass(frozen=True)
class Size:
    utterances: tuple[int, int, int]  # transcribed, with 1, 2 and 3 talkers
    training_speakers: int
    test_windows: int  # for each test speaker, with one talker; half as many with more
    word_steps: int  # for each network that rejoins or restores
    voice_steps: int  # for each network that verifies
    components: int  # of the universal background model
    rank: int  # of the factor analyses
    periods: int  # minutes for which a sensor is watched
    work_windows: int  # to learn each password, keyboard or kind of sound from
    test_speakers: int = 40


SIZES = {
    "full": Size((20, 4, 4), 600, 6, 1000, 600, 64, 60, 2400, 150),
    "quick": Size((8, 1, 1), 400, 2, 400, 200, 32, 50, 960, 50),
    "tiny": Size((1, 0, 0), 16, 1, 3, 2, 4, 6, 64, 2, test_speakers=6),
}


@dataclass(frozen=True)
class Finding:
    attack: str
    condition: str
    talkers: int
    metric: str
    value: float | None  # None for energy, where there is no meter
    order_given: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    group: str = ""

    def as_line(self) -> dict[str, Any]:
        named = ("attack", "condition", "talkers", "order_given", "metric")
        value = None if self.value is None else round(self.value, 4)
        rest = {"value": value, "group": self.group, **self.details}
        return {key: getattr(self, key) for key in named} | rest


@dataclass
class Evidence:
    findings: list[Finding] = field(default_factory=list)
    # False-alarm and miss rates, by condition and attack.
    curves: dict[tuple[str, str], tuple[Doubles, Doubles]] = field(default_factory=dict)


def seeded(seed: int, purpose: str) -> Generator:
    """A stream of its own for each purpose, so that adding one moves no other's figures."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])
