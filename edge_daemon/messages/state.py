"""The `state` payload: one window's count, and what the sensor makes of the room."""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, Self

from edge_daemon.host.clock import iso_time
from edge_daemon.limits import MAX_CAPACITY, MAX_TALKERS
from edge_daemon.messages.payload import (
    as_json,
    read_count,
    read_flag,
    read_object,
    read_time,
    required,
)

MAX_SILENT_MINUTES = 99_999_999
# More than the longest state.
PADDED_BYTES = 256


class Basis(StrEnum):
    """What `participants` rests on."""

    SEATS = "seats"  # a working array
    VOICES = "voices"  # one microphone, so a group's figure is only a floor
    PRESENCE = "presence"  # somebody is there, but nobody can be counted


@dataclass(frozen=True, slots=True)
class Occupancy:
    participants: int | None
    participants_low: int | None
    participants_high: int | None
    occupied: bool | None
    silent_minutes: int
    # Somebody is there now, as opposed to the hold running out. None when `occupied` is.
    in_use: bool | None
    # None unless occupied, and from release 0.3.0.
    basis: Basis | None


def ventilate_for(occupancy: Occupancy | None, capacity: int | None) -> int:
    """How many people to supply air for. A room that is unknown, or None, may be full."""
    full = capacity or MAX_TALKERS
    if occupancy is None or occupancy.occupied is None:
        return full
    if not occupancy.occupied:
        return 0
    at_most = min(occupancy.participants_high or full, full)
    return max(at_most, occupancy.participants_low or 0)


_OCCUPANCY_FIELDS = tuple(field.name for field in fields(Occupancy))
# What every state says of the room.
FIELDS = ("talkers", *_OCCUPANCY_FIELDS, "ventilate_for")


@dataclass(frozen=True, slots=True)
class State:
    time: float
    talkers: int | None  # None while the microphone is closed, and a motion sensor stands in
    occupancy: Occupancy
    # Whether anybody moved in the last minute. None in a room without a motion sensor.
    motion: bool | None = None
    ventilate_for: int | None = None  # None from release 0.3.0

    @property
    def heard(self) -> bool:
        """False if it rests on a motion sensor alone."""
        return self.talkers is not None

    @property
    def no_sign(self) -> bool:
        """The room was heard and known, and nothing hinted at anybody. The hold is no hint."""
        return self.talkers == 0 and self.occupancy.in_use is False and not self.motion

    def values(self) -> dict[str, Any]:
        """By the names in FIELDS."""
        occupancy = {name: getattr(self.occupancy, name) for name in _OCCUPANCY_FIELDS}
        return {"talkers": self.talkers, **occupancy, "ventilate_for": self.ventilate_for}

    def encode(self) -> bytes:
        motion = {} if self.motion is None else {"motion": self.motion}
        return as_json({"time": iso_time(self.time), **self.values(), **motion}, PADDED_BYTES)

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        found = read_object(payload)
        occupied, motion = read_flag(found, "occupied"), read_flag(found, "motion")
        silent_minutes = read_count(found, "silent_minutes", MAX_SILENT_MINUTES)
        if (in_use := read_flag(found, "in_use")) is None:
            # Release 0.3.0 left this to its readers: somebody talked or moved in the last minute.
            in_use = silent_minutes == 0 or bool(motion)
        occupancy = Occupancy(
            read_count(found, "participants"),
            read_count(found, "participants_low"),
            read_count(found, "participants_high"),
            occupied,
            required(silent_minutes, "silent_minutes"),
            occupied and in_use,
            # One that a later release adds is read as none.
            next((basis for basis in Basis if occupied and basis == found.get("basis")), None),
        )
        if occupancy.occupied is not None:
            required(occupancy.participants, "participants")
        if (talkers := read_count(found, "talkers")) is None:
            required(motion, "talkers")  # only a motion sensor can stand in for the microphone
        people = read_count(found, "ventilate_for", MAX_CAPACITY)
        return cls(read_time(found, "time"), talkers, occupancy, motion, people)
