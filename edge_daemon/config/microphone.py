"""Which microphone a room has, which of its channels carry the room, and where they lie."""

from dataclasses import dataclass
from itertools import combinations
from math import dist
from typing import Annotated

from edge_daemon.config.arrays import ARRAYS, Positions
from edge_daemon.config.reader import Between, InvalidSetting
from edge_daemon.errors import UsageError
from edge_daemon.limits import MAX_CHANNELS

MAX_MICROPHONES = 8
_NARROWEST_MM, _WIDEST_MM = 15, 400


@dataclass(frozen=True)
class MicrophoneSettings:
    device: str | None = None
    usb_port: str | None = None
    channels: Annotated[tuple[int, ...] | None, Between(1, MAX_CHANNELS)] = None
    positions_mm: Annotated[Positions | None, Between(-100_000, 100_000)] = None
    array: str | None = None
    ignore_directions: Annotated[tuple[tuple[float, ...], ...] | None, Between(-360, 360)] = None

    def __post_init__(self) -> None:
        if self.channels and len(set(self.channels)) < len(self.channels):
            raise InvalidSetting("channels", "names a channel twice")
        if self.array and self.array not in ARRAYS:
            raise InvalidSetting("array", f"must be one of {', '.join(ARRAYS)}")
        if self.array and self.positions_mm:
            raise InvalidSetting("positions_mm", "is already set by array; remove one of them")
        if self.geometry_mm:
            self._check_geometry()
        elif self.ignore_directions:
            raise InvalidSetting("ignore_directions", "needs array or positions_mm")
        if any(len(arc) != 2 or arc[0] == arc[1] for arc in self.ignore_directions or ()):
            raise InvalidSetting("ignore_directions", "takes [from, to] pairs, as in [[80, 110]]")

    @property
    def geometry_mm(self) -> Positions:
        """x, y and z of each microphone of the array, if there is one."""
        positions = ARRAYS[self.array].positions_mm if self.array else self.positions_mm or ()
        return tuple((*position, 0)[:3] for position in positions)

    @property
    def half_turns(self) -> bool:
        return bool(self.array and ARRAYS[self.array].half_turns)

    @property
    def channels_to_open(self) -> int | None:
        """How many to ask of a device that would supply any number."""
        whole_card = [ARRAYS[self.array].card_channels] if self.array else []
        return max([*self._named_channels, *whole_card], default=None)

    def candidates(self, available: int) -> list[int]:
        """The channels that may carry the room, from 0, on an input that has so many."""
        wanted = self._named_channels
        if wanted and max(wanted) <= available:
            return [channel - 1 for channel in wanted]
        if wanted and not self.geometry_mm:
            raise UsageError(
                f"The config needs channel {max(wanted)}, but the input has only {available}. "
                "Correct microphone.channels."
            )
        return list(range(available))

    def array_fits(self, available: int) -> bool:
        """Whether there is an array, and an input of so many channels has them all."""
        return bool(self.geometry_mm) and max(self._named_channels) <= available

    @property
    def _named_channels(self) -> tuple[int, ...]:
        if self.array and not self.channels:
            return ARRAYS[self.array].channels
        return self.channels or tuple(range(1, len(self.geometry_mm) + 1))

    def _check_geometry(self) -> None:
        positions = self.geometry_mm
        if any(len(position) not in (2, 3) for position in self.positions_mm or ()):
            raise InvalidSetting("positions_mm", "takes [x, y, z] for each microphone")
        if not 2 <= len(positions) <= MAX_MICROPHONES or len(set(positions)) < len(positions):
            raise InvalidSetting("positions_mm", f"takes 2 to {MAX_MICROPHONES} different places")
        if len(self._named_channels) != len(positions):
            raise InvalidSetting("channels", f"must name the array's {len(positions)} microphones")
        pairs = list(combinations(positions, 2))
        across_mm = max(dist(one[:2], other[:2]) for one, other in pairs)
        if across_mm < _NARROWEST_MM or max(dist(*pair) for pair in pairs) > _WIDEST_MM:
            raise InvalidSetting(
                "positions_mm",
                f"must span {_NARROWEST_MM} to {_WIDEST_MM} in x and y, in millimetres",
            )
