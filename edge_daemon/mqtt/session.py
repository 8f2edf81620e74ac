"""One MQTT session, from the login to its end. Everything that talks to a broker uses it.

It drives paho without paho's own loop, which wakes every second and opens a loopback TCP
connection to wake itself.
"""

import select
import socket
import ssl
import struct
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from math import inf
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edge_daemon.mqtt.bounded import MAX_PACKET_BYTES
from edge_daemon.mqtt.broker import Broker, BrokerFailure, ConnectionLost, Unanswered
from edge_daemon.mqtt.credentials import GatheringSocket
from edge_daemon.mqtt.floods import Floods
from edge_daemon.mqtt.handler import Message

KEEPALIVE_S = 30
ANSWER_S = 5.0
ECHO_S = 2.0
# Data that the network has not delivered by then is thrown away, not delivered late.
_UNACKNOWLEDGED_MS = 10_000
_JUST_NOW_S = 0.25
# paho ignores a broker's Receive Maximum, and a broker may drop a client that exceeds it.
_MAX_IN_FLIGHT = 10
# The most that MQTT allows. Mosquitto 2.0.11 counts an oversized message that it dropped as in
# flight for good, so with its default of 20 it would soon send nothing more at QoS 1.
_RECEIVE_MAXIMUM = 65_535
# How long an MQTT 5 broker keeps a lasting session whose client has gone.
_SESSION_EXPIRY_S = 7 * 86_400
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Session:
    """Any method that waits for the broker may raise BrokerFailure."""

    def __init__(
        self,
        broker: Broker,
        on_message: Callable[[str, bytes, bool], None] = lambda *_: None,
        client_id: str | None = None,
        will: Callable[[], Message | None] = lambda: None,
        on_login_sent: Callable[[], None] = lambda: None,
        lasting: bool = False,
    ) -> None:
        """Logs in with MQTT 5, or with 3.1.1 if the broker won't speak it.

        `on_message` gets the topic, the payload, and whether the broker had it retained.
        A `lasting` session resumes the last one with its client id, and gets what that missed.
        """
        self.on_delivered: Callable[[Message], None] = lambda _: None
        self.floods = Floods()
        # What the ACL refused, such as "read" or "write", by topic.
        self.denied: dict[str, str] = {}
        self._broker = broker
        self._client_id = client_id or broker.spare_client_id()
        self._on_message = on_message
        self._on_login_sent = on_login_sent
        self._unacknowledged: dict[int, Message] = {}
        self._subscribing: dict[int | None, list[str]] = {}
        self._awaited_echo: str | None = None
        self._answered_at = -inf
        self._asking = False
        self._lasting = self._catching_up = lasting

        # Some brokers leave an MQTT 5 login to time out, so their version is remembered. Any
        # failed login forgets it, since the broker may be another by the time it is back.
        try:
            self._log_in(will(), mqtt5=not broker.only_mqtt311)
        except BrokerFailure as failure:
            broker.only_mqtt311 = False
            if not (self.mqtt5 and isinstance(failure, Unanswered)):
                raise
            self._log_in(will(), mqtt5=False)
        broker.only_mqtt311 = not self.mqtt5

    @property
    def reports_denials(self) -> bool:
        """Only MQTT 5 has a way to say that a message was refused, and only at QoS 1."""
        return self.mqtt5 and self._broker.settings.qos > 0

    def check_limits(self) -> None:
        """Fails if an MQTT 5 broker lacks something that the settings publish with."""
        settings = self._broker.settings
        if settings.retain and not getattr(self._limits, "RetainAvailable", True):
            raise self._broker.refusal("Retain not supported")
        if settings.qos > getattr(self._limits, "MaximumQoS", settings.qos):
            raise self._broker.refusal("QoS not supported")

    def subscribe(self, qos_by_topic: Mapping[str, int]) -> None:
        if qos_by_topic:
            most = self._broker.settings.qos
            wanted = [(topic, min(qos, most)) for topic, qos in qos_by_topic.items()]
            _, packet_id = self._client.subscribe(wanted)
            self._subscribing[packet_id] = list(qos_by_topic)

    def publish(self, messages: Sequence[Message]) -> None:
        """Under TLS they share a record, so only their total length shows."""
        connection = self._socket()
        if isinstance(connection, GatheringSocket):
            connection.gathered = bytearray()
        for message in messages:
            qos, retain = self._qos_and_retain(message)
            sent = self._client.publish(message.topic, message.payload, qos, retain)
            if qos:
                self._unacknowledged[sent.mid] = message
            else:
                self.on_delivered(message)
        if isinstance(connection, GatheringSocket):
            connection.send_gathered(ANSWER_S)

    def publish_and_verify(self, messages: Sequence[Message], topic: str) -> bool:
        """Whether the ACL let the one on `topic` through. If not, `denied` has the topic."""
        if self.reports_denials:
            self.publish(messages)
            self._await_answer(lambda: all(m.topic != topic for m in self._unacknowledged.values()))
            return topic not in self.denied
        # This broker would drop it without a word, so it is read back.
        self.subscribe({topic: 0})
        self._awaited_echo = topic
        self.publish(messages)
        if not self.pump_until(lambda: not self._awaited_echo, ECHO_S):
            self.round_trip()
        if self._awaited_echo:
            self.denied[topic] = "write, or else read,"
        return not self._awaited_echo

    def is_answering(self) -> bool:
        """Whether the broker answered just now. If not, it is asked to."""
        if time.monotonic() - self._answered_at < _JUST_NOW_S:
            return True
        if not self._asking:
            # paho can't be told to ping. This needs no permission, and nobody else sees it.
            self._asking = True
            self._client.unsubscribe("ping")
        return False

    def round_trip(self) -> None:
        """Wait until the broker has dealt with everything sent so far."""
        self._answered_at = -inf
        self.is_answering()
        self._await_answer(lambda: not (self._asking or self._unacknowledged))

    def pump(self, timeout_s: float, wake_fd: int | None = None, gather_s: float = 0) -> None:
        """Wait for traffic, or for `wake_fd`, and handle what came.

        If nothing has come yet it first sleeps for `gather_s`, so that one wake-up serves several.
        """
        connection, client = self._socket(), self._client
        poll = select.poll()
        poll.register(connection, select.POLLIN | (select.POLLOUT if client.want_write() else 0))
        if wake_fd is not None:
            poll.register(wake_fd, select.POLLIN)
        if isinstance(connection, ssl.SSLSocket) and connection.pending():
            timeout_s = 0
        elif gather_s and not poll.poll(0):
            time.sleep(gather_s)
        timeout_s = min(timeout_s, self.floods.next_retry_at - time.monotonic())
        poll.poll(1000 * max(min(timeout_s, client.keepalive / 2 or KEEPALIVE_S), 0))
        if client.loop_read() or client.loop_write() or client.loop_misc():
            raise self._broker.loss()
        self.subscribe(dict.fromkeys(self.floods.take_rested(time.monotonic()), 0))

    def pump_until(self, done: Callable[[], bool], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while not done() and time.monotonic() < deadline:
            self.pump(deadline - time.monotonic())
        return done()

    def disconnect(self) -> None:
        """A clean end: the broker discards the will."""
        self._client.disconnect()
        self._client.loop_write()
        self.abandon()

    def abandon(self) -> None:
        """Reset the connection, so that nothing left in its buffers is sent later."""
        with suppress(ConnectionLost, OSError), self._socket() as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        # The callbacks point back here. Without them paho's client is freed at once.
        for event in ("connect", "subscribe", "unsubscribe", "publish", "message"):
            setattr(self._client, f"on_{event}", None)

    def _log_in(self, will: Message | None, mqtt5: bool) -> None:
        self.mqtt5 = mqtt5
        self._verdict: Any = None
        self._client = client = self._broker.client(self._client_id, mqtt5, self._lasting)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_unsubscribe = self._on_answer
        client.on_publish = self._on_publish
        client.on_message = self._receive
        client.connect_timeout = ANSWER_S
        client.max_inflight_messages = _MAX_IN_FLIGHT
        if will:
            client.will_set(will.topic, will.payload, *self._qos_and_retain(will))
        options = _login_options(self._lasting) if mqtt5 else {}
        try:
            client.connect(self._broker.host, self._broker.port, KEEPALIVE_S, **options)
        except (OSError, UnicodeError) as error:
            self.abandon()
            raise self._broker.unreachable(error) from None
        self._on_login_sent()
        # A broker of the other version may hang up, say nothing, or say what paho can't read.
        with suppress(Exception):
            connection = self._socket()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_MS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.pump_until(lambda: self._verdict is not None, ANSWER_S)
        if failure := self._login_failure():
            self.abandon()
            raise failure

    def _login_failure(self) -> BrokerFailure | None:
        if self._verdict is None:
            return self._broker.hang_up()
        return self._broker.refusal(str(self._verdict)) if self._verdict.is_failure else None

    def _await_answer(self, answered: Callable[[], bool]) -> None:
        if not self.pump_until(answered, ANSWER_S):
            raise self._broker.stall()

    def _qos_and_retain(self, message: Message) -> tuple[int, bool]:
        settings = self._broker.settings
        return min(message.qos, settings.qos), message.retain and settings.retain

    def _socket(self) -> socket.socket:
        if not isinstance(connection := self._client.socket(), socket.socket):
            raise self._broker.loss()
        return connection

    def _on_connect(self, _: Client, __: Any, ___: Any, verdict: Any, limits: Any) -> None:
        self._verdict, self._limits = verdict, limits
        self._on_answer()

    def _on_answer(self, *_: Any) -> None:
        self._asking, self._answered_at = False, time.monotonic()

    def _on_subscribe(self, _: Client, __: Any, packet_id: int, verdicts: Any, ___: Any) -> None:
        self._catching_up = False
        for topic, verdict in zip(self._subscribing.pop(packet_id, ()), verdicts, strict=False):
            self._note_access(topic, "read", not verdict.is_failure)

    def _on_publish(self, _: Client, __: Any, packet_id: int, verdict: Any, ___: Any) -> None:
        if message := self._unacknowledged.pop(packet_id, None):
            self._note_access(message.topic, "write", not verdict.is_failure)
            if not verdict.is_failure:
                self.on_delivered(message)

    def _note_access(self, topic: str, access: str, allowed: bool) -> None:
        if not allowed:
            self.denied[topic] = access
        elif self.denied.get(topic) == access:
            del self.denied[topic]

    def _receive(self, _: Client, __: Any, message: Any) -> None:
        # Some brokers queue QoS 0 too. It is sent that way because it is of use only at once.
        if self._catching_up and not (message.qos or message.retain):
            return
        if message.topic == self._awaited_echo and not message.retain:
            self._awaited_echo = None
            self.denied.pop(message.topic, None)
        if self.floods.begins_with(message.topic, time.monotonic()):
            self._client.unsubscribe(message.topic)
        self._on_message(message.topic, bytes(message.payload), bool(message.retain))


def _login_options(lasting: bool) -> dict[str, Any]:
    properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.MaximumPacketSize = MAX_PACKET_BYTES
    properties.ReceiveMaximum = _RECEIVE_MAXIMUM
    if lasting:
        properties.SessionExpiryInterval = _SESSION_EXPIRY_S
    return {"clean_start": not lasting, "properties": properties}
