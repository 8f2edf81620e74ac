"""Ask the broker whether a sensor holds a room, under a client id that evicts nobody."""

from contextlib import suppress
from dataclasses import dataclass

from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.messages.payload import Unreadable
from edge_daemon.messages.state import State
from edge_daemon.messages.status import (
    LISTENING,
    MOTION_ONLY,
    ONLINE_REASONS,
    STOPPED,
    Availability,
    Heartbeat,
    Status,
)
from edge_daemon.messages.topics import Topics, room_and_kind
from edge_daemon.mqtt.broker import Broker, ConnectionLost
from edge_daemon.mqtt.handler import Message
from edge_daemon.mqtt.session import Session

# How long a broker may take to pass on a message that it has.
_REPLY_S = 0.4
# A sensor that has just started needs its first window.
_SLACK_S = 6


@dataclass(frozen=True)
class Holder:
    reason: str
    # A fresh message came. Otherwise there is only what the broker retained, which may be old.
    proven: bool
    faults: tuple[str, ...] = ()


def room_at_broker(mqtt: MqttSettings, topics: Topics) -> str:
    host, port = mqtt.address
    return f"{host}:{port}/{topics}"


def find_holder(
    broker: Broker, topics: Topics, interval_s: float, patience_s: float = float("inf")
) -> Holder | None:
    """Listens for up to an interval if the broker has a sign of a sensor. Raises BrokerFailure."""
    signs = _SignsOfASensor(topics)
    session = Session(broker, signs.take)
    try:
        session.subscribe({topics.of(kind): 0 for kind in (Status, Availability, State, Heartbeat)})
        session.subscribe({topics.check: 0})
        session.round_trip()
        # A sensor that shares a login of one connection takes it back from us.
        with suppress(ConnectionLost):
            session.pump_until(lambda: signs.online is not None and bool(signs.status), _REPLY_S)
            if signs.reason is None and broker.settings.retain:
                return None
            wait_s = ((signs.status and signs.status.interval_s) or interval_s) + _SLACK_S
            if session.pump_until(lambda: signs.fresh, min(wait_s, patience_s)):
                session.round_trip()
            elif signs.online and wait_s <= patience_s:
                # Silence disproves `online` only if the ACL would have let this login hear.
                session.publish([Message(topics.check, b"")])
                if session.pump_until(lambda: signs.own_echo, _REPLY_S):
                    return None
    finally:
        session.disconnect()
    if signs.fresh:
        faults = signs.status.faults if signs.status else ()
        return Holder(signs.reason or LISTENING, proven=True, faults=faults)
    return Holder(signs.reason, proven=False) if signs.reason else None


class _SignsOfASensor:
    def __init__(self, topics: Topics) -> None:
        self.status: Status | None = None
        self.online: bool | None = None
        self.fresh = self.own_echo = False
        self._check = topics.check

    @property
    def reason(self) -> str | None:
        if self.online:
            return MOTION_ONLY if self.status and self.status.reason == MOTION_ONLY else LISTENING
        # Offline but "listening" is a crash. Offline for another reason is a deaf sensor.
        if self.status is None or self.status.reason in (*ONLINE_REASONS, STOPPED):
            return None
        return self.status.reason

    def take(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic == self._check:
            self.own_echo = True
            return
        with suppress(Unreadable):
            message = room_and_kind(topic)[1].decode(payload)
            if isinstance(message, Status):
                self.status = message
            elif isinstance(message, Availability):
                self.online = message.online
            if not retained:
                self.fresh |= isinstance(message, State | Heartbeat) or self.reason is not None
