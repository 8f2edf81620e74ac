"""Home Assistant's device discovery. Its entities read the default topics."""

from math import ceil
from typing import Any

from edge_daemon import __version__
from edge_daemon.config.room import Config
from edge_daemon.messages.topics import identifier, room_topic
from edge_daemon.outputs.output import Message, Output, as_json, retained

_NUMBERS = {
    "participants": "Participants",
    "participants_low": "Participants at least",
    "participants_high": "Participants at most",
    "talkers": "Talkers",
    "silent_minutes": "Silent for",
}


class HomeAssistant(Output):
    subscriptions = ("homeassistant/status",)

    def __init__(self, config: Config) -> None:
        topic = f"homeassistant/device/{identifier(config)}/config"
        self._discovery = retained(topic, as_json(_discovery(config)))

    def on_connect(self) -> list[Message]:
        return [self._discovery]

    def on_message(self, topic: str, payload: bytes) -> list[Message]:
        return [self._discovery] if payload == b"online" else []


def _discovery(config: Config) -> dict[str, Any]:
    device, topic = identifier(config), room_topic(config)

    def component(platform: str, field: str, name: str, **more: Any) -> dict[str, Any]:
        return {
            "platform": platform,
            "name": name,
            "unique_id": f"{device}_{field}",
            # A JSON null renders as None, which Home Assistant shows as unknown.
            "value_template": f"{{{{ value_json.{field} }}}}",
            "expire_after": ceil(3 * config.sampling.interval_s) + 10,
            **more,
        }

    components = {
        field: component("sensor", field, name, state_class="measurement")
        for field, name in _NUMBERS.items()
    }
    components["silent_minutes"] |= {"device_class": "duration", "unit_of_measurement": "min"}
    components["occupied"] = component(
        "binary_sensor",
        "occupied",
        "Occupied",
        device_class="occupancy",
        payload_on="True",
        payload_off="False",
    )
    return {
        "device": {
            "identifiers": [device],
            "name": config.name or config.room,
            "model": "hushcount",
            "sw_version": __version__,
        },
        "origin": {"name": "hushcount", "sw_version": __version__},
        "state_topic": f"{topic}/state",
        "availability_topic": f"{topic}/availability",
        "components": components,
    }
