"""The few fields of Sparkplug B's protobuf payload that a sensor writes and reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

# A field's tag is its number, then one of these wire types in the last three bits.
_VARINT, _FIXED_64, _BYTES, _FIXED_32 = 0, 1, 2, 5
# The numbers of a payload's fields, and of a metric's.
_TIMESTAMP, _METRICS, _SEQ = 1, 2, 3
_NAME, _METRIC_TIMESTAMP, _DATATYPE, _IS_NULL = 1, 3, 4, 7
# Protobuf allows leading zeros, so a number's length need not show its value through TLS.
_INT32_BYTES = 4
_MAX_VARINT_BYTES = 10


class DataType(IntEnum):
    INT32 = 3
    INT64 = 4
    BOOLEAN = 11
    STRING = 12


_VALUE_FIELD = {DataType.INT32: 10, DataType.INT64: 11, DataType.BOOLEAN: 14, DataType.STRING: 15}


@dataclass(frozen=True)
class Metric:
    name: str
    datatype: DataType
    value: int | str | None  # never negative
    longest_text: int = 0  # shorter text, and none, is padded to take as many bytes


def encode(time_s: float, metrics: list[Metric], seq: int | None) -> bytes:
    time_ms = max(int(1000 * time_s), 0)
    payload = _field(_TIMESTAMP, time_ms)
    for metric in metrics:
        body = _field(_NAME, metric.name) + _field(_METRIC_TIMESTAMP, time_ms)
        body += _field(_DATATYPE, metric.datatype)
        width = _INT32_BYTES if metric.datatype == DataType.INT32 else 1 + metric.longest_text
        if metric.value is None:
            body += _field(_IS_NULL, True, width)
        else:
            body += _field(_VALUE_FIELD[metric.datatype], metric.value, width)
        payload += _field(_METRICS, body)
    return payload if seq is None else payload + _field(_SEQ, seq)


def is_set(payload: bytes, name: str) -> bool:
    """Whether the payload has this boolean metric as true. A malformed one has nothing."""
    try:
        metrics = [
            dict(_fields(body))
            for number, body in _fields(payload)
            if number == _METRICS and isinstance(body, bytes)
        ]
    except (IndexError, ValueError):
        return False
    flag = _VALUE_FIELD[DataType.BOOLEAN]
    return any(metric.get(_NAME) == name.encode() and metric.get(flag) == 1 for metric in metrics)


def _field(number: int, value: int | str | bytes, width: int = 1) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value, width)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | _BYTES) + _varint(len(content), width - len(content)) + content


def _varint(value: int, width: int = 1) -> bytes:
    """Seven bits to a byte, lowest first. The eighth bit says that more follow."""
    if value < 128 and width <= 1:
        return bytes([value])
    return bytes([value & 127 | 128]) + _varint(value >> 7, width - 1)


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(message):
        tag, at = _read_varint(message, at)
        if tag & 7 == _VARINT:
            value, at = _read_varint(message, at)
            yield tag >> 3, value
        elif tag & 7 == _BYTES:
            length, at = _read_varint(message, at)
            yield tag >> 3, message[at : at + length]
            at += length
        elif tag & 7 in (_FIXED_32, _FIXED_64):
            at += 4 if tag & 7 == _FIXED_32 else 8
        else:
            raise ValueError("unknown wire type")


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(_MAX_VARINT_BYTES):
        value |= (message[at + place] & 127) << 7 * place
        if message[at + place] < 128:
            return value, at + place + 1
    raise ValueError("overlong integer")
