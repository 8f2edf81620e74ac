"""Ask the broker about a room without publishing anything, and without a will."""

import json

from edge_daemon.config.room import Config
from edge_daemon.messages.topics import room_topic
from edge_daemon.mqtt.broker import Broker
from edge_daemon.mqtt.link import Link
from edge_daemon.outputs.output import LISTENING, STOPPED

_RETAINED_WAIT_S = 0.6


def live_sensor_reason(broker: Broker, config: Config) -> str | None:
    """The `reason` of the sensor that holds this room's topics, if one does. Raises LinkFailed."""
    topics = [f"{room_topic(config)}/{leaf}" for leaf in ("availability", "status")]
    heard: dict[str, bytes] = {}
    link = Link(broker, heard.__setitem__)
    link.client.subscribe([(topic, 0) for topic in topics])
    link.pump_until(lambda: len(heard) == len(topics), _RETAINED_WAIT_S)
    link.disconnect()
    availability, status = (heard.get(topic, b"") for topic in topics)
    if availability == b"online":
        return LISTENING
    try:
        reason = str(json.loads(status)["reason"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    # Offline but "listening" is a crash. Offline for another reason is a live, deaf sensor.
    return None if reason in (LISTENING, STOPPED) else reason
