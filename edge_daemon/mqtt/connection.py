"""A connection that keeps itself up, on its own thread, for the outputs it carries."""

import logging
import os
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from edge_daemon.monitor.activity import Activity
from edge_daemon.mqtt.broker import KEEPALIVE_S, Broker
from edge_daemon.mqtt.link import Link, LinkFailed
from edge_daemon.outputs.output import Message, Output

log = logging.getLogger(__name__)

# A day of 15-minute summaries, and the part-period that a stop adds.
MAX_QUEUED = 97
MAX_BACKOFF_S = 30.0
FLUSH_S = 1.0
# Longer than the longest backoff of a rival with the same client id.
_STEADY_S = 2 * MAX_BACKOFF_S
_EVICTIONS_TO_SUSPECT = 3
_MAX_UNSENT = 256


class Connection:
    def __init__(
        self,
        broker: Broker,
        client_id: str,
        outputs: list[Output],
        activity: Activity,
        speaks_for_all: bool = True,
    ) -> None:
        """A sensor's other connections fail with its main one, and leave the logging to it."""
        self._broker = broker
        self._client_id = client_id
        self._outputs = outputs
        self._activity = activity
        self._speaks_for_all = speaks_for_all
        self._lock = threading.RLock()
        self._wake_fd = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="mqtt", daemon=True)
        self._connected = False
        self._ever_connected = False
        self._unsent: deque[Message] = deque(maxlen=_MAX_UNSENT)
        self._queue: deque[Message] = deque(maxlen=MAX_QUEUED)
        self._unacknowledged: dict[int, Message] = {}
        self._problems: set[str] = set()
        self._evictions = 0

    @property
    def connected(self) -> bool:
        return self._connected

    def start(self) -> None:
        self._thread.start()

    def send(self, compose: Callable[[Output], list[Message]]) -> None:
        """Ask each output for messages. Never waits for the network, and never raises."""
        with self._lock:
            for output in self._outputs:
                try:
                    messages = compose(output)
                except Exception as error:
                    self._complain(
                        f"{type(output).__name__} failed: {error!r}. Please report this."
                    )
                    continue
                self._queue.extend(message for message in messages if message.queued)
                if self._connected:
                    self._unsent.extend(messages)
            if self._unsent:
                os.eventfd_write(self._wake_fd, 1)

    def close(self) -> None:
        """Start flushing and disconnecting; `wait_closed` waits for it."""
        with self._lock:
            self._closing.set()
            os.eventfd_write(self._wake_fd, 1)

    def wait_closed(self, deadline: float) -> None:
        if self._thread.is_alive():
            self._thread.join(max(deadline - time.monotonic(), 0))
        if self._queue:
            log.warning("%d summaries were not delivered: the broker is away.", len(self._queue))

    def __del__(self) -> None:
        os.close(self._wake_fd)

    def _keep_up(self) -> None:
        backoff_s = 1.0
        while True:
            last_chance = self._closing.is_set()
            if self._live_once() > _STEADY_S:
                backoff_s = 1.0
            self._closing.wait(backoff_s * random.uniform(0.5, 1))
            backoff_s = min(2 * backoff_s, MAX_BACKOFF_S)
            if last_chance or (self._closing.is_set() and not self._queue):
                return

    def _live_once(self) -> float:
        """Connect and serve until the link ends. Returns how long it lasted."""
        with self._lock:
            will = next(filter(None, (output.will() for output in self._outputs)), None)
        try:
            link = Link(self._broker, self._receive, self._client_id, will)
        except Exception as error:
            self._evictions = 0
            known = isinstance(error, LinkFailed)
            self._complain(f"{error if known else self._broker.explain(error)} Still trying.")
            return 0
        began = time.monotonic()
        try:
            self._serve(link, began)
        except Exception as error:  # whatever the broker sends, publishing must go on
            self._complain(f"Dropped the connection to {self._broker}: {error!r}.")
        finally:
            link.abandon()
            with self._lock:
                self._connected = False
                self._unsent.clear()
                self._unacknowledged.clear()
        self._evictions += 1
        if self._evictions >= _EVICTIONS_TO_SUSPECT and not self._closing.is_set():
            self._complain(
                f"The broker {self._broker} keeps accepting and then dropping this sensor. Another "
                f"probably shares its client id {self._client_id}, as a cloned SD card would. "
                "Give each sensor its own site and room."
            )
        return time.monotonic() - began

    def _serve(self, link: Link, began: float) -> None:
        link.client.on_publish = lambda _, __, mid, *___: self._acknowledged(mid)
        for output in self._outputs:
            for topic in output.subscriptions:
                link.client.subscribe(topic, qos=1)
        with self._lock:
            self._connected = True
            self.send(lambda output: output.on_connect())
            self._unsent.extend(self._queue)
        if self._speaks_for_all:
            self._activity.reconnects += self._ever_connected
        self._ever_connected = True
        if not self._evictions:
            self._recovered()

        while not self._closing.is_set():
            self._write(link)
            if not link.pump(KEEPALIVE_S, self._wake_fd):
                return
            if self._evictions and time.monotonic() - began > _STEADY_S:
                self._evictions = 0
                if self._problems:
                    self._recovered()
        self._write(link)
        # Unless the goodbye is acknowledged, leave it to the will.
        if link.pump_until(lambda: not self._unacknowledged, FLUSH_S):
            link.disconnect()

    def _write(self, link: Link) -> None:
        with self._lock:
            if not self._closing.is_set():
                with suppress(BlockingIOError):
                    os.eventfd_read(self._wake_fd)
            while self._unsent:
                message = self._unsent.popleft()
                sent = link.client.publish(
                    message.topic, message.payload, message.qos, message.retain
                )
                if message.qos:
                    self._unacknowledged[sent.mid] = message

    def _acknowledged(self, mid: int) -> None:
        with self._lock:
            if (message := self._unacknowledged.pop(mid, None)) in self._queue:
                self._queue.remove(message)  # type: ignore[arg-type]

    def _receive(self, topic: str, payload: bytes) -> None:
        self.send(
            lambda output: (
                output.on_message(topic, payload) if topic in output.subscriptions else []
            )
        )

    def _complain(self, problem: str) -> None:
        if problem not in self._problems:
            self._problems.add(problem)
            log.log(logging.WARNING if self._speaks_for_all else logging.DEBUG, problem)

    def _recovered(self) -> None:
        self._problems.clear()
        if self._speaks_for_all:
            log.info("Connected to the broker %s.", self._broker)
