"""What the history keeps of a room, beside its figures."""

from typing import NamedTuple

# How far a healthy room's stored `last_heard` may lag, to spare the disk.
LAST_HEARD_LAG_S = 300


class StoredRoom(NamedTuple):
    room: str
    name: str | None = None
    floor: str | None = None
    capacity: int | None = None
    last_heard: int | None = None  # None if it was never seen, or has been retired
    ever_listed: bool = False
    bacnet_number: int | None = None
    clock_error_s: int = 0
