"""One life of one MQTT client, from CONNECT to its end, driven without paho's own loop.

That loop wakes every second and opens a loopback TCP connection to wake itself.
"""

import select
import socket
import ssl
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client

from edge_daemon.errors import HushcountError
from edge_daemon.mqtt.broker import CONNECT_TIMEOUT_S, KEEPALIVE_S, Broker
from edge_daemon.outputs.output import Message

# Data that the network has not delivered by then is thrown away, not delivered late.
_UNACKNOWLEDGED_MS = 10_000


class LinkFailed(HushcountError):
    """The message names the cause."""


class Link:
    def __init__(
        self,
        broker: Broker,
        on_message: Callable[[str, bytes], None],
        client_id: str | None = None,
        will: Message | None = None,
    ) -> None:
        """Returns once the broker has accepted the login."""
        self.client: Client = broker.client(client_id)
        self._broker = broker
        self._answer: Any = None
        self.client.on_connect = self._on_connect
        self.client.on_message = lambda _, __, new: on_message(new.topic, bytes(new.payload))
        if will:
            self.client.will_set(will.topic, will.payload, will.qos, will.retain)
        try:
            self.client.connect(broker.host, broker.port, KEEPALIVE_S)
            self._await_answer()
        except OSError as error:
            self.abandon()
            raise LinkFailed(broker.explain(error)) from None
        except LinkFailed:
            self.abandon()
            raise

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
        self.client.on_connect = self.client.on_message = self.client.on_publish = None

    def _await_answer(self) -> None:
        if (connection := self._socket()) is not None:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_MS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not self.pump_until(lambda: self._answer is not None, CONNECT_TIMEOUT_S):
            raise LinkFailed(self._broker.explain_hang_up())
        if self._answer.is_failure:
            raise LinkFailed(self._broker.explain_refusal(self._answer))

    def _socket(self) -> socket.socket | None:
        connection = self.client.socket()
        return connection if isinstance(connection, socket.socket) else None

    def _on_connect(self, _: Client, __: Any, ___: Any, answer: Any, ____: Any) -> None:
        self._answer = answer
