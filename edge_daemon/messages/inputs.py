"""Other makers' payloads: a bare word or number, or JSON that holds one."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from edge_daemon.messages.payload import END_OF_TIME, Unreadable, read_time

# Zigbee2MQTT sends every property of a device in each message.
_MAX_BYTES = 16_384
_ON = {"on", "true", "yes", "active", "detected", "motion", "occupied", "present", "playing"}
_OFF = {"off", "false", "no", "inactive", "clear", "idle", "unoccupied", "vacant"}
# A button's release, and a device's news of itself.
_NEITHER = {
    *("", "none", "null", "release", "released", "btn_up"),
    *("online", "offline", "unknown", "unavailable", "config_changed"),
}
# A Hue dimmer's off_press, off_hold and their releases.
_OFF_EVENT_START = "off_"
# The endings of a Shelly's presses. Its other events tell of restarts, updates and the like.
_SHELLY_PRESSES = ("btn_down", "_push", "_press")
_TIME_FIELDS = ("last_seen", "timestamp", "last_updated_ts", "ts", "params.ts", "time")
# An earlier time is a device's uptime, or a clock that was never set.
_YEAR_2001 = 1e9


@dataclass(frozen=True)
class Convention:
    usual_fields: tuple[str, ...]
    # Buttons name their presses freely: single, hold, S, double_push.
    any_word_is_on: bool = False


MOTION = Convention(("occupancy", "presence", "motion", "state", "value"))
LOUDSPEAKER = Convention(("state", "output", "value"))
BUTTON = Convention(
    ("action", "event", "params.events.0.event", "state", "value"), any_word_is_on=True
)


@dataclass(frozen=True)
class Signal:
    on: bool | None  # None: the message is about something else
    time: float | None = None
    # Shelly's first generation repeats its last event, under the same number.
    event_number: int | None = None
    # Something happened, such as a press. Otherwise this is how the device stands.
    is_event: bool = False


def read_signal(
    payload: bytes, field: str | None, convention: Convention, component: str | None = None
) -> Signal:
    if len(payload) > _MAX_BYTES:
        return Signal(None)
    value: Any = payload.decode("utf-8-sig", errors="replace")
    with suppress(ValueError, RecursionError):
        value = json.loads(value)
    if not isinstance(value, dict | list):
        return _meaning(value, convention)
    if isinstance(value, dict) and isinstance(params := value.get("params"), dict):
        value = value | _shelly_fields(params, convention, component)
    found = (_at(value, path) for path in ((field,) if field else convention.usual_fields))
    signal = _meaning(next((each for each in found if each is not None), None), convention)
    time = next(filter(None, (_time(_at(value, path)) for path in _TIME_FIELDS)), None)
    number = _at(value, "event_cnt")
    return replace(signal, time=time, event_number=number if type(number) is int else None)


def _shelly_fields(
    params: dict[str, Any], convention: Convention, component: str | None
) -> dict[str, Any]:
    """One topic carries all of a Shelly's news. This keeps what concerns the input."""
    events = params["events"] if isinstance(params.get("events"), list) else []
    if component:
        events = [event for event in events if _at(event, "component") == component]
    if convention.any_word_is_on:
        events = [event for event in events if str(_at(event, "event")).endswith(_SHELLY_PRESSES)]
    status = params.get(component) if component else None
    return (status if isinstance(status, dict) else {}) | {"params": params | {"events": events}}


def _at(value: Any, path: str) -> Any:
    try:
        for key in path.split("."):
            value = value[int(key)] if isinstance(value, list) else value[key]
    except (LookupError, TypeError, ValueError):
        return None
    return value


def _meaning(value: Any, convention: Convention) -> Signal:
    if not isinstance(value, str | int | float):
        return Signal(None)
    word = str(value).strip(" \t\r\n\0").lower()
    with suppress(ValueError):
        number = float(word)
        return Signal(number > 0 if number >= 0 else None)
    if word in _ON or word in _OFF:
        return Signal(word in _ON)
    is_word = word.replace("_", "").replace("-", "").replace(" ", "").isalnum()
    if convention.any_word_is_on and is_word and word not in _NEITHER:
        return Signal(not word.startswith(_OFF_EVENT_START), is_event=True)
    return Signal(None)


def _time(value: Any) -> float | None:
    with suppress(Unreadable):
        value = read_time({"time": value}, "time")
    if isinstance(value, int | float):
        for units_a_second in (1, 1000):
            if _YEAR_2001 * units_a_second < value < END_OF_TIME * units_a_second:
                return float(value / units_a_second)
    return None
