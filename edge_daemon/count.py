"""The result of hearing one window."""

import struct
from dataclasses import dataclass

import numpy as np

from edge_daemon.arrays import Doubles
from edge_daemon.limits import MAX_TALKERS

# Whole numbers, no finer than the tracker needs, leave little room to carry anything else.
_PACKED = struct.Struct(f"<{MAX_TALKERS + 1}Hh")
_CERTAIN = 65_535
_STEPS_PER_DB = 4
PACKED_BYTES = _PACKED.size


@dataclass(frozen=True)
class Count:
    posterior: Doubles  # the probability of 0 to MAX_TALKERS talkers
    level_db: float

    @property
    def talkers(self) -> int:
        """The posterior's median, which has the least expected absolute error."""
        return int(np.searchsorted(np.cumsum(self.posterior), 0.5))

    @property
    def confidence(self) -> float:
        """The probability that `talkers` is exactly right."""
        return float(self.posterior[self.talkers])

    def pack(self) -> bytes:
        """As it leaves the ear."""
        shares = (round(_CERTAIN * share) for share in self.posterior.tolist())
        return _PACKED.pack(*shares, round(_STEPS_PER_DB * self.level_db))

    @classmethod
    def unpack(cls, packed: bytes) -> "Count":
        """Raises ValueError for anything that `pack` could not have made."""
        *shares, level = _PACKED.unpack(packed)
        if abs(sum(shares) - _CERTAIN) > len(shares):
            raise ValueError("not a posterior")
        return cls(np.array(shares) / sum(shares), level / _STEPS_PER_DB)


@dataclass(frozen=True)
class Habits:
    """How a counter errs: (true count, counted), its mean posterior on validation scenes."""

    taking_turns: Doubles
    all_at_once: Doubles
