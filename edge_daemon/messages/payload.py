"""What the JSON payloads share: they are padded when written, and checked when read."""

import json
import re
from datetime import datetime
from typing import Any, TypeVar

from edge_daemon.limits import MAX_TALKERS

MAX_PAYLOAD_BYTES = 4096
MAX_TEXT = 256
# In the year 2242. Every database and calendar can hold the times before it.
END_OF_TIME = 2**33
_UNSTORABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

Value = TypeVar("Value")


class Unreadable(ValueError):
    """The only error that decoding raises. It never quotes the payload."""


def as_json(fields: dict[str, Any], size: int = 0) -> bytes:
    """Padded with spaces to `size` bytes, since a message's length shows through TLS."""
    return json.dumps(fields, ensure_ascii=False).encode().ljust(size)


def read_object(payload: bytes, max_bytes: int = MAX_PAYLOAD_BYTES) -> dict[str, Any]:
    if len(payload) > max_bytes:
        raise Unreadable(f"over {max_bytes} bytes")
    try:
        fields = json.loads(payload.decode())
    except (ValueError, RecursionError):
        raise Unreadable("not JSON") from None
    if type(fields) is not dict:
        raise Unreadable("not a JSON object")
    return fields


def read_time(fields: dict[str, Any], key: str) -> float:
    try:
        moment = datetime.fromisoformat(fields[key])
        if moment.tzinfo and 0 <= (timestamp := moment.timestamp()) < END_OF_TIME:
            return timestamp
    except (KeyError, TypeError, ValueError):
        pass
    raise Unreadable(f"{key} is not a time")


def read_count(fields: dict[str, Any], key: str, most: int = MAX_TALKERS) -> int | None:
    value = fields.get(key)
    if value is None or (type(value) is int and 0 <= value <= most):
        return value
    raise Unreadable(f"{key} is not a count")


def read_number(fields: dict[str, Any], key: str, most: float) -> float | None:
    value = fields.get(key)
    if value is None or (type(value) in (int, float) and 0 <= value <= most):
        return value
    raise Unreadable(f"{key} is not a number from 0 to {most:g}")


def read_flag(fields: dict[str, Any], key: str) -> bool | None:
    value = fields.get(key)
    if value is None or type(value) is bool:
        return value
    raise Unreadable(f"{key} is not true or false")


def read_text(fields: dict[str, Any], key: str) -> str | None:
    """Cut to MAX_TEXT, with control characters replaced. It may still hold markup."""
    value = fields.get(key)
    if value is None:
        return None
    if type(value) is str:
        return _UNSTORABLE.sub("\ufffd", value[:MAX_TEXT])
    raise Unreadable(f"{key} is not text")


def required(value: Value | None, key: str) -> Value:
    if value is None:
        raise Unreadable(f"{key} is missing")
    return value
