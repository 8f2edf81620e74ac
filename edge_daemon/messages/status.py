"""What a sensor says of itself: `status`, `availability` and `heartbeat`."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from edge_daemon.limits import MAX_CAPACITY, MAX_INTERVAL_S
from edge_daemon.messages.faults import Fault, advice
from edge_daemon.messages.payload import (
    END_OF_TIME,
    Unreadable,
    as_json,
    read_count,
    read_flag,
    read_number,
    read_object,
    read_text,
    required,
)
from edge_daemon.messages.privacy import PrivacySettings

_TIME_DIGITS = len(str(END_OF_TIME))

LISTENING = "listening"
MOTION_ONLY = "motion_only"
NO_MICROPHONE = "no_microphone"
NO_SIGNAL = "no_signal"
QUIET_HOURS = "quiet_hours"
PAUSED = "paused"
STOPPED = "stopped"
# Every other reason means that the room is unknown. A later release may add more of those.
ONLINE_REASONS = (LISTENING, MOTION_ONLY)
REASONS = (*ONLINE_REASONS, NO_MICROPHONE, NO_SIGNAL, QUIET_HOURS, PAUSED, STOPPED)


@dataclass(frozen=True, slots=True)
class Status:
    reason: str
    name: str | None
    version: str | None
    model: str | None
    interval_s: float | None
    faults: tuple[str, ...] = ()  # codes; `advice` has the words for each
    # Whether any motion sensor can be relied on. None in a room that has none.
    motion_working: bool | None = None
    capacity: int | None = None
    privacy: PrivacySettings | None = None  # None from release 0.3.0

    def encode(self) -> bytes:
        """Padded, so that its length shows neither the reason nor the faults."""
        longest = replace(
            self, reason=max(REASONS, key=len), faults=tuple(Fault), motion_working=False
        )
        return as_json(self._fields(), len(as_json(longest._fields())))

    def _fields(self) -> dict[str, Any]:
        faults = [{"code": code, "advice": advice(code)} for code in self.faults]
        return asdict(self) | {"faults": faults}

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        found = read_object(payload)
        return cls(
            required(read_text(found, "reason"), "reason"),
            read_text(found, "name"),
            read_text(found, "version"),
            read_text(found, "model"),
            read_number(found, "interval_s", MAX_INTERVAL_S),
            _read_faults(found),
            read_flag(found, "motion_working"),
            read_count(found, "capacity", MAX_CAPACITY) or None,
            _read_privacy(found),
        )


def _read_privacy(fields: dict[str, Any]) -> PrivacySettings | None:
    """Settings that can't be read are unknown. The rest of the status still counts."""
    try:
        return PrivacySettings.read(fields.get("privacy"))
    except Unreadable:
        return None


def _read_faults(fields: dict[str, Any]) -> tuple[str, ...]:
    faults = fields.get("faults", [])
    if type(faults) is not list or any(type(fault) is not dict for fault in faults):
        raise Unreadable("faults is not a list of objects")
    return tuple(required(read_text(fault, "code"), "code") for fault in faults)


@dataclass(frozen=True, slots=True)
class Availability:
    online: bool

    def encode(self) -> bytes:
        return b"online" if self.online else b"offline"

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        if payload not in (b"online", b"offline"):
            raise Unreadable("neither online nor offline")
        return cls(payload == b"online")


@dataclass(frozen=True, slots=True)
class Heartbeat:
    """The sensor's clock in Unix seconds: a bare number, for controllers that parse no JSON."""

    time: float

    def encode(self) -> bytes:
        return b"%d" % self.time

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        if not (len(payload) <= _TIME_DIGITS and payload.isdigit() and int(payload) < END_OF_TIME):
            raise Unreadable("not a time in seconds")
        return cls(int(payload))
