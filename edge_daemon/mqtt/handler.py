"""What a client carries: handlers, which turn events into the messages to send."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Message:
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False
    # Waits out a broker outage. Everything else is dropped, so it can't arrive stale.
    queued: bool = False


def retained(topic: str, payload: bytes) -> Message:
    return Message(topic, payload, qos=1, retain=True)


class Handler:
    """The client calls these one at a time, and sends what they return."""

    # The QoS of each topic.
    subscriptions: Mapping[str, int] = {}
    # While this is set, the client subscribes again at each tick.
    awaits_retained = False
    # The client sets this at each login.
    mqtt5 = True

    def will(self, logins_sent: int) -> Message | None:
        """Asked before each attempt to connect. One handler on a client may have a will."""
        return None

    def wants(self, topic: str) -> bool:
        return topic in self.subscriptions

    def on_connect(self) -> list[Message]:
        """After each login, and whenever the client subscribes again."""
        return []

    def on_disconnect(self) -> None:
        """After each session, however it ended."""

    def on_tick(self) -> list[Message]:
        """On a timer that nothing heard in a room can shift."""
        return []

    def on_message(self, topic: str, payload: bytes, retained: bool) -> list[Message]:
        return []
