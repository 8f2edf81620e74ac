"""Ask the broker whether a sensor holds a room, under a client id that evicts nobody."""

from contextlib import suppress
from dataclasses import dataclass

from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.messages.freshness import DEFAULT_INTERVAL_S
from edge_daemon.messages.payload import Unreadable
from edge_daemon.messages.state import State
from edge_daemon.messages.status import LISTENING, STOPPED, Availability, Heartbeat, Status
from edge_daemon.messages.topics import Topics, room_and_kind
from edge_daemon.mqtt.broker import Broker
from edge_daemon.mqtt.link import Link
from edge_daemon.outputs.output import Message

_RETAINED_WAIT_S = 0.4
# A sensor that has just started needs its first window.
_SLACK_S = 6


@dataclass(frozen=True)
class Holder:
    reason: str
    # A fresh message came. Otherwise there is only what the broker retained, which may be old.
    proven: bool


def room_at_broker(mqtt: MqttSettings, topics: Topics) -> str:
    host, port = mqtt.address
    return f"{host}:{port}/{topics}"


def live_sensor_reason(
    broker: Broker, topics: Topics, interval_s: float = DEFAULT_INTERVAL_S
) -> str | None:
    """The `reason` of a sensor that holds this room, or may. Raises LinkFailed."""
    holder = find_holder(broker, topics, interval_s)
    return holder.reason if holder else None


def find_holder(
    broker: Broker, topics: Topics, interval_s: float, patience_s: float = float("inf")
) -> Holder | None:
    """If the broker says that there is one, this listens for an interval. Raises LinkFailed."""
    heard = _Heard(topics)
    link = Link(broker, heard.take)
    try:
        link.subscribe([*map(topics.of, (Status, Availability, State, Heartbeat)), topics.check])
        if not link.round_trip():
            raise broker.stall()
        link.pump_until(lambda: heard.online is not None and bool(heard.status), _RETAINED_WAIT_S)
        if heard.reason is None and broker.settings.retain:
            return None
        wait_s = ((heard.status and heard.status.interval_s) or interval_s) + _SLACK_S
        if link.pump_until(lambda: heard.fresh, min(wait_s, patience_s)):
            link.round_trip()
            return Holder(heard.reason or LISTENING, proven=True)
        if heard.reason == LISTENING and wait_s <= patience_s:
            # Silence disproves `online` only if the ACL would have let this login hear.
            link.publish([Message(topics.check, b"")])
            if link.pump_until(lambda: heard.own_echo, _RETAINED_WAIT_S):
                return None
        return Holder(heard.reason, proven=False) if heard.reason else None
    finally:
        link.disconnect()


class _Heard:
    def __init__(self, topics: Topics) -> None:
        self.status: Status | None = None
        self.online: bool | None = None
        self.fresh = self.own_echo = False
        self._check = topics.check

    @property
    def reason(self) -> str | None:
        if self.online:
            return LISTENING
        # Offline but "listening" is a crash. Offline for another reason is a deaf sensor.
        if self.status is None or self.status.reason in (LISTENING, STOPPED):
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
