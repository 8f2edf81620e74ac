"""The `state` payload."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Occupancy:
    participants: int | None
    participants_low: int | None
    participants_high: int | None
    occupied: bool | None
    silent_minutes: int
