"""A sensor's names on the broker."""

import hashlib

from edge_daemon.config.room import Config


def room_topic(config: Config) -> str:
    return f"{config.mqtt.topic_prefix}/{config.site}/{config.room}"


def identifier(config: Config, role: str = "") -> str:
    """23 letters and digits: every broker takes it as a client id, whatever the room's name."""
    digest = hashlib.sha256(f"{room_topic(config)}#{role}".encode()).hexdigest()
    return f"hushcount{digest[:14]}"


def room_at_broker(config: Config) -> str:
    host, port = config.mqtt.address
    return f"{host}:{port}/{room_topic(config)}"
