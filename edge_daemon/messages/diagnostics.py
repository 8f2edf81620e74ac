"""The `diagnostics` payload: one of the monitor's records, whose fields the monitor defines."""

from dataclasses import dataclass
from typing import Any, Self

from edge_daemon.messages.payload import Unreadable, as_json, read_number, read_object, read_time

_MAX_BYTES = 16_384
_MAX_FIGURE = 1e15


@dataclass(frozen=True, slots=True)
class Diagnostics:
    record: dict[str, Any]  # unchecked but for its kind and time: read it through `figure`

    def figure(self, key: str) -> float | None:
        """A finite number that isn't negative, or None."""
        try:
            return read_number(self.record, key, _MAX_FIGURE)
        except Unreadable:
            return None

    def encode(self) -> bytes:
        return as_json(self.record)

    @classmethod
    def decode(cls, payload: bytes) -> Self:
        record = read_object(payload, _MAX_BYTES)
        if record.get("record") != "resources":
            raise Unreadable("not a resource record")
        read_time(record, "time")
        return cls(record)
