"""Home Assistant's device discovery. Its entities read the default topics."""

from math import ceil
from typing import Any

from edge_daemon.messages.freshness import lifetime_s
from edge_daemon.messages.payload import as_json
from edge_daemon.messages.state import Basis, State
from edge_daemon.messages.status import Availability, Status
from edge_daemon.messages.topics import HOME_ASSISTANT_STATUS, Topics
from edge_daemon.mqtt.handler import Message, retained
from edge_daemon.outputs.output import Output

_NUMBERS = {
    "participants": "Participants",
    "participants_low": "Participants at least",
    "participants_high": "Participants at most",
    "talkers": "Talkers",
    "silent_minutes": "Silent for",
    "ventilate_for": "Ventilate for",
}
_FLAGS = {"occupied": "Occupied", "in_use": "In use"}


class HomeAssistant(Output):
    def __init__(self, topics: Topics, about: Status) -> None:
        self.subscriptions = {HOME_ASSISTANT_STATUS: 1}
        self._discovery = retained(topics.discovery, as_json(_discovery(topics, about)))

    def trial(self) -> Message:
        return self._discovery

    def on_connect(self) -> list[Message]:
        return [self._discovery]

    def on_message(self, topic: str, payload: bytes, retained: bool) -> list[Message]:
        return [self._discovery] if payload == b"online" else []


def _discovery(topics: Topics, about: Status) -> dict[str, Any]:
    device = topics.identifier()

    def component(platform: str, field: str, name: str, **more: Any) -> dict[str, Any]:
        return {
            "platform": platform,
            "name": name,
            "unique_id": f"{device}_{field}",
            # A JSON null renders as None, which Home Assistant shows as unknown.
            "value_template": f"{{{{ value_json.{field} }}}}",
            "expire_after": ceil(lifetime_s(about.interval_s)),
            **more,
        }

    components = {
        field: component("sensor", field, name, state_class="measurement")
        for field, name in _NUMBERS.items()
    }
    components["silent_minutes"] |= {"device_class": "duration", "unit_of_measurement": "min"}
    components["basis"] = component(
        "sensor", "basis", "Basis", device_class="enum", options=list(Basis)
    )
    for field, name in _FLAGS.items():
        components[field] = component(
            "binary_sensor",
            field,
            name,
            device_class="occupancy",
            payload_on="True",
            payload_off="False",
        )
    return {
        "device": {
            "identifiers": [device],
            "name": about.name or topics.room,
            "model": "hushcount",
            "sw_version": about.version,
        },
        "origin": {"name": "hushcount", "sw_version": about.version},
        "state_topic": topics.of(State),
        "availability_topic": topics.of(Availability),
        "components": components,
    }
