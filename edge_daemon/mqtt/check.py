"""Whether a room's messages would get through, found out without disturbing a live sensor."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace

from edge_daemon import __version__
from edge_daemon.config.mqtt import MqttSettings, Outputs
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import Clock
from edge_daemon.messages.status import STOPPED, Status
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.broker import Broker, BrokerState, LinkFailed, Unanswered
from edge_daemon.mqtt.connection import ECHO_S, Route
from edge_daemon.mqtt.health import running_reason, running_state
from edge_daemon.mqtt.link import Link
from edge_daemon.mqtt.probe import find_holder
from edge_daemon.outputs.output import Message
from edge_daemon.outputs.routes import routes

_PATIENCE_S = 30
_TROUBLES = {
    BrokerState.CONNECTING: "is still connecting to the broker",
    BrokerState.UNREACHABLE: "can't reach the broker",
    BrokerState.UNTRUSTED: "can't set up TLS with the broker",
    BrokerState.LOGIN_REFUSED: "has its login refused by the broker",
    BrokerState.DENIED: "is denied its topics by the ACL of the broker",
    BrokerState.UNSUPPORTED: "needs retained messages, QoS 1 or more connections of the broker",
    BrokerState.EVICTED: "shares its client id with another, and keeps being dropped by the broker",
}


@dataclass(frozen=True)
class Finding:
    text: str
    live_reason: str | None = None  # of a sensor that was heard from just now


def check_broker(
    topics: Topics, mqtt: MqttSettings, outputs: Outputs, interval_s: float
) -> Finding:
    """Raises HushcountError, with the cause and the fix."""
    broker = Broker(mqtt)
    about = Status(STOPPED, None, __version__, None, interval_s)
    planned = routes(topics, mqtt, outputs, about, Clock())
    tls = "with TLS" if mqtt.uses_tls else "without TLS"
    login = f"logged in to {broker} {tls}; client id {planned[0].client_id}"

    # Another connection would evict it from a broker that allows one for each login.
    if state := _settled_state(broker, topics):
        if state != BrokerState.CONNECTED:
            raise HushcountError(
                f"The running sensor {_TROUBLES[state]} {broker}. Its log says what to do."
            )
        return Finding(
            f"a live sensor holds this room, and is {login}", running_reason(broker, topics)
        )

    holder = find_holder(broker, topics, interval_s, _PATIENCE_S)
    if holder and holder.proven:
        return Finding(f"{login}; a live sensor holds this room ({holder.reason})", holder.reason)
    try:
        checked = _rehearse(broker, topics, planned, may_be_live=holder is not None)
    except LinkFailed as failure:
        if holder or failure.state != BrokerState.DENIED:
            raise
        checked = False
    if holder:
        return Finding(
            f"{login}; the broker has this room as {holder.reason}, but no fresh message could "
            "be read, so a live sensor may hold it or that may be left over"
        )
    if not checked:
        # The ACL may name client ids, or each topic.
        _rehearse(broker, topics, planned, as_the_sensor=True)
    return Finding(f"{login}; the ACL lets it write")


def _settled_state(broker: Broker, topics: Topics) -> BrokerState | None:
    deadline = time.monotonic() + _PATIENCE_S
    while (state := running_state(broker, topics)) == BrokerState.CONNECTING:
        if time.monotonic() > deadline:
            break
        time.sleep(0.1)
    return state


def _rehearse(
    broker: Broker,
    topics: Topics,
    planned: list[Route],
    may_be_live: bool = False,
    as_the_sensor: bool = False,
) -> bool:
    """Opens the sensor's connections, without wills. Returns whether writes were seen to pass."""
    with ExitStack() as stack:
        trials = []
        for route in planned:
            trials.append(_Trial(broker, route.client_id if as_the_sensor else None))
            stack.callback(trials[-1].link.disconnect)
        if not all(trial.link.round_trip() for trial in trials):
            raise broker.one_connection() if len(trials) > 1 else broker.stall()

        if not as_the_sensor and not trials[0].passes(Message(topics.check, b"")):
            return False
        for route, trial in zip(planned, trials, strict=True):
            for message in filter(None, (output.trial() for output in route.outputs)):
                own = message.topic.startswith(f"{topics}/")
                if may_be_live or (own and not as_the_sensor):
                    continue
                if trial.link.reports_denials:
                    trial.passes(message)
                elif own and route.witness and not trial.passes(message):
                    raise broker.denial("write, or else read,", message.topic)
    return True


class _Trial:
    def __init__(self, broker: Broker, client_id: str | None) -> None:
        self._broker = broker
        self._echoes: set[str] = set()
        try:
            self.link = Link(broker, self._hear, client_id, mqtt5=True)
        except Unanswered:
            self.link = Link(broker, self._hear, client_id)
        try:
            self.link.check_limits()
        except LinkFailed:
            self.link.disconnect()
            raise

    def passes(self, message: Message) -> bool:
        """Raises LinkFailed if the broker says that it was denied. It is never retained."""
        if self.link.reports_denials:
            # Some brokers hang up instead of saying so.
            if not self.link.offer(message):
                raise self._broker.denial("write", message.topic)
            return True
        self.link.subscribe([message.topic])
        self.link.publish([replace(message, retain=False)])
        return self.link.pump_until(lambda: message.topic in self._echoes, ECHO_S)

    def _hear(self, topic: str, payload: bytes, retained: bool) -> None:
        if not retained:
            self._echoes.add(topic)
