"""Whether a room's messages would get through, found out without disturbing a live sensor."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from edge_daemon import __version__
from edge_daemon.config.mqtt import MqttSettings, OutputSettings
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import Clock
from edge_daemon.messages.status import STOPPED, Status
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.broker import Broker, BrokerState, ConnectionLost
from edge_daemon.mqtt.client import Route
from edge_daemon.mqtt.handler import Message
from edge_daemon.mqtt.health import running_faults, running_reason, running_state
from edge_daemon.mqtt.probe import find_holder
from edge_daemon.mqtt.session import Session
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.outputs.output import Output
from edge_daemon.outputs.routes import routes

_PATIENCE_S = 30
_POLL_S = 0.1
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
class BrokerFinding:
    text: str
    live_reason: str | None = None  # of a sensor that was heard from just now
    faults: tuple[str, ...] = ()  # likewise


def check_broker(
    topics: Topics,
    mqtt: MqttSettings,
    outputs: OutputSettings,
    interval_s: float,
    name: str | None = None,
    inputs: Inputs | None = None,
) -> BrokerFinding:
    """Raises HushcountError, with the cause and the fix."""
    broker = Broker(mqtt)
    about = Status(STOPPED, name, __version__, None, interval_s)
    planned = routes(topics, mqtt, outputs, about, Clock(), inputs)
    tls = "with TLS" if mqtt.uses_tls else "without TLS"
    login = f"logged in to {broker} {tls}; client id {planned[0].client_id}"

    # Another connection would evict it from a broker that allows one for each login.
    if state := _settled_state(broker, topics):
        if state != BrokerState.CONNECTED:
            raise HushcountError(
                f"The running sensor {_TROUBLES[state]} {broker}. Its log says what to do."
            )
        return BrokerFinding(
            f"a live sensor holds this room, and is {login}",
            running_reason(broker, topics),
            running_faults(broker, topics),
        )

    holder = find_holder(broker, topics, interval_s, _PATIENCE_S)
    if holder and holder.proven:
        return BrokerFinding(
            f"{login}; a live sensor holds this room ({holder.reason})",
            holder.reason,
            holder.faults,
        )
    passed = _rehearse(broker, topics, planned, may_be_live=holder is not None)
    if holder:
        return BrokerFinding(
            f"{login}; the broker has this room as {holder.reason}, but no fresh message could "
            "be read, so a live sensor may hold it or that may be left over"
        )
    if not passed:
        # The ACL may name client ids, or each topic.
        _rehearse_as_the_sensor(broker, topics, planned)
    return BrokerFinding(f"{login}; the ACL lets it write")


def _settled_state(broker: Broker, topics: Topics) -> BrokerState | None:
    deadline = time.monotonic() + _PATIENCE_S
    while (state := running_state(broker, topics)) == BrokerState.CONNECTING:
        if time.monotonic() > deadline:
            break
        time.sleep(_POLL_S)
    return state


def _rehearse(
    broker: Broker, topics: Topics, planned: list[Route[Output]], may_be_live: bool
) -> bool:
    """Opens as many sessions as the sensor would. Returns whether a write was seen to pass."""
    with ExitStack() as stack:
        sessions = [stack.enter_context(_session(broker)) for _ in planned]
        try:
            for session in sessions:
                session.round_trip()
        except ConnectionLost:
            if len(sessions) == 1:
                raise
            raise broker.one_connection() from None

        if not _passes(sessions[0], Message(topics.check, b"")):
            if may_be_live and sessions[0].reports_denials:
                raise broker.denial("write", topics.check)
            return False
        if not may_be_live:
            for route, session in zip(planned, sessions, strict=True):
                outside = [m for m in _trials(route) if not m.topic.startswith(f"{topics}/")]
                if session.reports_denials and not all(_passes(session, m) for m in outside):
                    return False
    return True


def _rehearse_as_the_sensor(broker: Broker, topics: Topics, planned: list[Route[Output]]) -> None:
    for route in planned:
        with _session(broker, route.client_id) as session:
            for message in _trials(route):
                readable = route.verified_topic and message.topic.startswith(f"{topics}/")
                if (session.reports_denials or readable) and not _passes(session, message):
                    access = session.denied.get(message.topic, "write")
                    raise broker.denial(access, message.topic)


@contextmanager
def _session(broker: Broker, client_id: str | None = None) -> Iterator[Session]:
    """A session without a will, so that its end changes nothing on the broker."""
    session = Session(broker, client_id=client_id)
    try:
        session.check_limits()
        yield session
    finally:
        session.disconnect()


def _trials(route: Route[Output]) -> list[Message]:
    return [message for output in route.handlers if (message := output.trial())]


def _passes(session: Session, message: Message) -> bool:
    try:
        return session.publish_and_verify([replace(message, qos=1, retain=False)], message.topic)
    except ConnectionLost:  # some brokers deny by hanging up
        return False
