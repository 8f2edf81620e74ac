"""What `watch` knows of each room. Any payload may arrive; none is trusted."""

import json
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from edge_daemon.limits import MAX_TALKERS
from edge_daemon.outputs.output import LISTENING

MAX_ROOMS = 10_000
MAX_PAYLOAD_BYTES = 4096
_MAX_TEXT = 32
_BARS = "·▁▂▃▄▅▆▇▇██"


@dataclass
class _Room:
    availability: str = "unknown"
    reason: str = ""
    name: str = ""
    participants: str = "-"
    heard_at: float | None = None
    history: deque[str] = field(default_factory=lambda: deque(maxlen=20))

    @property
    def why(self) -> str:
        # A crash leaves the old status behind.
        crashed = self.availability == "offline" and self.reason == LISTENING
        return "connection lost" if crashed else self.reason


class SiteView:
    LEAVES = ("state", "availability", "status")

    def __init__(self) -> None:
        self._rooms: dict[str, _Room] = {}

    def take(self, topic: str, payload: bytes, now: float) -> str | None:
        """`topic` is `<room>/<leaf>`. Returns a line that describes the news."""
        name, _, leaf = topic.rpartition("/")
        if not payload:  # someone cleared a retained message to retire the room
            self._rooms.pop(name, None)
            return None
        if name not in self._rooms and len(self._rooms) >= MAX_ROOMS:
            return f"{name[:_MAX_TEXT]} ignored: over {MAX_ROOMS} rooms"
        room = self._rooms.setdefault(name, _Room())
        try:
            if len(payload) > MAX_PAYLOAD_BYTES:
                raise ValueError("too long")
            if leaf == "availability":
                room.availability = {b"online": "online", b"offline": "offline"}[payload]
                if room.availability == "offline":
                    room.participants = "-"
                return f"{name} {room.availability}"
            fields = json.loads(payload)
            if leaf == "status":
                room.reason = str(fields["reason"])[:_MAX_TEXT]
                room.name = str(fields.get("name") or "")[:_MAX_TEXT]
                return f"{name} reason={room.reason}"
            return f"{name} {_take_state(room, fields, now)}"
        except (ValueError, LookupError, TypeError, RecursionError):
            return f"{name} unreadable {leaf}"

    def lose_broker(self) -> None:
        for room in self._rooms.values():
            room.availability, room.participants, room.reason = "unknown", "-", ""

    def table(self, now: float) -> list[list[str]]:
        """Rooms in trouble come first."""
        rows = [["room", "name", "participants", "age", "availability", "reason", "history"]]
        for name in sorted(self._rooms, key=lambda n: (self._rooms[n].availability == "online", n)):
            room = self._rooms[name]
            age = "-" if room.heard_at is None else _age(now - room.heard_at)
            facts = [room.name, room.participants, age, room.availability, room.why]
            rows.append([name[:_MAX_TEXT], *facts, "".join(room.history)])
        return rows


def _take_state(room: _Room, fields: dict[str, Any], now: float) -> str:
    participants, talkers = _count(fields["participants"]), _count(fields.get("talkers"))
    room.participants = _spelt(participants)
    room.history.append("?" if participants is None else _BARS[participants])
    room.heard_at = now
    occupied = {True: "yes", False: "no", None: "unknown"}[fields.get("occupied")]
    return f"participants={room.participants} talkers={_spelt(talkers)} occupied={occupied}"


def _count(value: Any) -> int | None:
    if value is None or (type(value) is int and 0 <= value <= MAX_TALKERS):
        return value
    raise ValueError("not a count")


def _spelt(count: int | None) -> str:
    return {None: "unknown", MAX_TALKERS: f"{MAX_TALKERS}+"}.get(count, str(count))


def _age(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
