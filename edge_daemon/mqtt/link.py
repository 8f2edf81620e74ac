"""One life of one MQTT client, from CONNECT to its end, driven without paho's own loop.

That loop wakes every second and opens a loopback TCP connection to wake itself.
"""

import select
import socket
import ssl
import struct
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf
from typing import Any

from paho.mqtt.client import Client

from edge_daemon.mqtt.broker import Broker, LinkFailed
from edge_daemon.mqtt.credentials import GatheringSocket
from edge_daemon.outputs.output import Message

KEEPALIVE_S = 30
ANSWER_S = 5.0
# Data that the network has not delivered by then is thrown away, not delivered late.
_UNACKNOWLEDGED_MS = 10_000
_JUST_NOW_S = 0.25
_PUBREC, _FIRST_FAILURE = b"\x50", b"\x80"


class Link:
    def __init__(
        self,
        broker: Broker,
        on_message: Callable[[str, bytes, bool], None],
        client_id: str | None = None,
        will: Message | None = None,
        mqtt5: bool = False,
        on_login_sent: Callable[[], None] = lambda: None,
    ) -> None:
        """Returns once the broker has accepted the login. Raises LinkFailed.

        `on_message` gets the topic, the payload, and whether the broker had it retained.
        """
        self.client: Client = broker.client(client_id, mqtt5)
        # Only MQTT 5 has a way to say that a message was refused, and only at QoS 1.
        self.reports_denials = mqtt5 and broker.settings.qos > 0
        self.on_delivered: Callable[[Message], None] = lambda _: None
        self.unacknowledged: dict[int, Message] = {}
        self.denied: dict[str, str] = {}  # "read" or "write", by topic
        self._broker = broker
        self._subscribing: dict[int | None, list[str]] = {}
        self._welcome: tuple[Any, Any] | None = None
        self._answered_at = -inf
        self._asking = False
        self.client.on_connect = self._on_connect
        self.client.on_subscribe = self._on_subscribe
        self.client.on_unsubscribe = self._on_answer
        self.client.on_publish = self._on_publish
        self.client.on_message = lambda _, __, new: on_message(
            new.topic, bytes(new.payload), bool(new.retain)
        )
        self.client.connect_timeout = ANSWER_S
        if will:
            self.client.will_set(will.topic, will.payload, *self._qos_and_retain(will))
        try:
            self.client.connect(broker.host, broker.port, KEEPALIVE_S)
            on_login_sent()
            self._await_welcome()
        except Exception as error:
            self.abandon()
            raise error if isinstance(error, LinkFailed) else broker.unreachable(error) from None

    def check_limits(self) -> None:
        """Raises LinkFailed if an MQTT 5 broker lacks something that the settings use."""
        settings = self._broker.settings
        if settings.retain and not self._limit("RetainAvailable", 1):
            raise self._broker.refusal("Retain not supported")
        if settings.qos > self._limit("MaximumQoS", 2):
            raise self._broker.refusal("QoS not supported")

    def subscribe(self, topics: Iterable[str], qos: int = 0) -> None:
        if topics := list(topics):
            qos = min(qos, self._broker.settings.qos)
            self._subscribing[self.client.subscribe([(each, qos) for each in topics])[1]] = topics

    def publish(self, messages: Iterable[Message]) -> None:
        """Under TLS they share a record, so only their total length shows."""
        connection = self._socket()
        if isinstance(connection, GatheringSocket):
            connection.gathered = bytearray()
        for message in messages:
            qos, retain = self._qos_and_retain(message)
            sent = self.client.publish(message.topic, message.payload, qos, retain)
            if qos:
                self.unacknowledged[sent.mid] = message
            else:
                self.on_delivered(message)
        if isinstance(connection, GatheringSocket):
            gathered, connection.gathered = connection.gathered, None
            connection.settimeout(ANSWER_S)
            connection.sendall(gathered or b"")
            connection.setblocking(False)

    def offer(self, message: Message) -> bool:
        """Whether an MQTT 5 broker accepts it. Only for a link that subscribes to nothing.

        Mosquitto judges a QoS 2 message at once, but passes it on only when it is released.
        paho would release it, so the verdict is read here.
        """
        if self._limit("MaximumQoS", 2) < 2 or (connection := self._socket()) is None:
            self.publish([Message(message.topic, message.payload, qos=1)])
            return self.pump_until(lambda: not self.unacknowledged, ANSWER_S) and not self.denied
        self.client.publish(message.topic, message.payload, qos=2)
        connection.settimeout(ANSWER_S)
        try:
            verdict = connection.recv(4096)
        except OSError:
            return False
        connection.setblocking(False)
        # Its type, length and id are followed by a reason, unless that is plain success.
        return verdict.startswith(_PUBREC) and max(verdict[1:2], verdict[4:5]) < _FIRST_FAILURE

    def is_answering(self) -> bool:
        """Whether the broker answered just now. If not, it is asked to."""
        if time.monotonic() - self._answered_at < _JUST_NOW_S:
            return True
        if not self._asking:
            # paho has no ping of ours to send. This needs no permission, and nobody else sees it.
            self._asking = True
            self.client.unsubscribe("ping")
        return False

    def round_trip(self) -> bool:
        """Wait until the broker has dealt with everything sent so far."""
        self._answered_at = -inf
        self.is_answering()
        return self.pump_until(lambda: not self._asking, ANSWER_S)

    def pump(self, timeout_s: float, wake_fd: int | None = None) -> bool:
        """Wait for traffic and handle it. False once the connection is gone."""
        if (connection := self._socket()) is None:
            return False
        poll = select.poll()
        poll.register(connection, select.POLLIN | select.POLLOUT * self.client.want_write())
        if wake_fd is not None:
            poll.register(wake_fd, select.POLLIN)
        decrypted = isinstance(connection, ssl.SSLSocket) and connection.pending()
        poll.poll(0 if decrypted else 1000 * max(min(timeout_s, KEEPALIVE_S / 2), 0))
        return not (self.client.loop_read() or self.client.loop_write() or self.client.loop_misc())

    def pump_until(self, done: Callable[[], bool], timeout_s: float) -> bool:
        deadline = time.monotonic() + timeout_s
        while not done() and time.monotonic() < deadline and self.pump(deadline - time.monotonic()):
            pass
        return done()

    def disconnect(self) -> None:
        """A clean end: the broker discards the will."""
        self.client.disconnect()
        self.client.loop_write()
        self.abandon()

    def abandon(self) -> None:
        """Reset the connection, so that nothing left in its buffers is sent later."""
        if (connection := self._socket()) is not None:
            with suppress(OSError):
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.close()
        # The callbacks point back here; without them the client is freed at once.
        for event in ("connect", "subscribe", "unsubscribe", "publish", "message"):
            setattr(self.client, f"on_{event}", None)

    def _await_welcome(self) -> None:
        if (connection := self._socket()) is not None:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_MS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.pump_until(lambda: self._welcome is not None, ANSWER_S)
        if self._welcome is None:
            raise self._broker.hang_up()
        if (reason := self._welcome[0]).is_failure:
            raise self._broker.refusal(str(reason))

    def _limit(self, name: str, default: int) -> int:
        return int(getattr(self._welcome and self._welcome[1], name, default))

    def _qos_and_retain(self, message: Message) -> tuple[int, bool]:
        settings = self._broker.settings
        return min(message.qos, settings.qos), message.retain and settings.retain

    def _socket(self) -> socket.socket | None:
        connection = self.client.socket()
        return connection if isinstance(connection, socket.socket) else None

    def _on_connect(self, _: Client, __: Any, ___: Any, reason: Any, limits: Any) -> None:
        self._welcome = reason, limits
        self._on_answer()

    def _on_answer(self, *_: Any) -> None:
        self._asking, self._answered_at = False, time.monotonic()

    def _on_subscribe(self, _: Client, __: Any, mid: int, reasons: Any, ___: Any) -> None:
        for topic, reason in zip(self._subscribing.pop(mid, ()), reasons, strict=False):
            if reason.is_failure:
                self.denied[topic] = "read"
            elif self.denied.get(topic) == "read":
                del self.denied[topic]

    def _on_publish(self, _: Client, __: Any, mid: int, reason: Any, ___: Any) -> None:
        if message := self.unacknowledged.pop(mid, None):
            if reason.is_failure:
                self.denied[message.topic] = "write"
            else:
                self.denied.pop(message.topic, None)
                self.on_delivered(message)
