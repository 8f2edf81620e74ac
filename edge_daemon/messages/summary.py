"""The `summary` payload: a quarter of an hour, or a part of one."""

from dataclasses import asdict, dataclass
from typing import Self

from edge_daemon.host.clock import iso_time
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.payload import (
    Unreadable,
    as_json,
    read_count,
    read_flag,
    read_number,
    read_object,
    read_time,
    required,
)

PERIOD_S = 900
# More than the longest summary.
PADDED_BYTES = 464


@dataclass(frozen=True, slots=True)
class Summary:
    """A figure is None if the room was never known."""

    start: float
    end: float
    mean: float | None
    peak: int | None
    minutes_occupied: float | None
    minutes_heard: float
    minutes_in_use: float | None = None
    minutes_known: float = 0
    # The highest `participants_high` while people could be counted. An open-ended range counts as
    # MAX_TALKERS, and so does a period in use in which nobody could be.
    peak_high: int | None = None
    # The minutes in use, by their `basis`. Release 0.3.0 sends none of them.
    minutes_seats: float | None = None
    minutes_voices: float | None = None
    minutes_presence: float | None = None
    # The means of `participants` and of `participants_high`, while in use and while people could be
    # counted. None if they never could, and from release 0.3.0.
    mean_group: float | None = None
    mean_high: float | None = None
    # The time in which the room was known from a motion sensor alone, and the part of it in use.
    # No other figure takes in that time.
    minutes_motion_only: float = 0
    minutes_motion_only_in_use: float = 0
    # Something was heard, and all of it had `State.no_sign`. Release 0.3.0 doesn't say.
    no_sign: bool = False

    def encode(self) -> bytes:
        times = {"start": iso_time(self.start), "end": iso_time(self.end)}
        return as_json(asdict(self) | times, PADDED_BYTES)

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        found = read_object(payload)
        start, end = read_time(found, "start"), read_time(found, "end")
        if not start < end <= quarter_end(start):
            raise Unreadable("start and end are not within one quarter of an hour")
        minutes = PERIOD_S / 60
        return cls(
            start,
            end,
            read_number(found, "mean", MAX_TALKERS),
            read_count(found, "peak"),
            read_number(found, "minutes_occupied", minutes),
            required(read_number(found, "minutes_heard", minutes), "minutes_heard"),
            read_number(found, "minutes_in_use", minutes),
            required(read_number(found, "minutes_known", minutes), "minutes_known"),
            read_count(found, "peak_high"),
            read_number(found, "minutes_seats", minutes),
            read_number(found, "minutes_voices", minutes),
            read_number(found, "minutes_presence", minutes),
            read_number(found, "mean_group", MAX_TALKERS),
            read_number(found, "mean_high", MAX_TALKERS),
            read_number(found, "minutes_motion_only", minutes) or 0,
            read_number(found, "minutes_motion_only_in_use", minutes) or 0,
            bool(read_flag(found, "no_sign")),
        )


def quarter_end(time: float) -> float:
    return (time // PERIOD_S + 1) * PERIOD_S
