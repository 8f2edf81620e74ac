"""A connection that keeps itself up, on its own thread, for the outputs it carries.

It speaks MQTT 3.1.1, which every broker knows but which explains nothing. When something goes
wrong without a reason, it asks again in MQTT 5.
"""

import os
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf

from edge_daemon.mqtt.broker import Broker, BrokerState, LinkFailed, Unanswered
from edge_daemon.mqtt.evictions import STEADY_S, Evictions
from edge_daemon.mqtt.health import Health
from edge_daemon.mqtt.link import ANSWER_S, Link
from edge_daemon.outputs.output import Message, Output

# A day of 15-minute summaries, and the part-period that a stop adds.
MAX_QUEUED = 97
MIN_BACKOFF_S = 1.0
MAX_BACKOFF_S = 30.0
ECHO_S = 2.0
_MAX_UNSENT = 256


@dataclass(frozen=True)
class Route:
    """What one connection carries."""

    client_id: str
    outputs: list[Output]
    tick_s: float = inf
    # A topic that it writes and reads back, since an ACL drops messages without a word.
    witness: str | None = None
    mqtt5: bool = False


class Connection:
    def __init__(self, broker: Broker, route: Route, health: Health) -> None:
        self.connected = False
        self.logins = 0
        self._broker = broker
        self._route = route
        self._health = health
        self._evictions = Evictions(broker, route.client_id)
        self._lock = threading.RLock()
        self._wake_fd = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="mqtt", daemon=True)
        self._unsent: deque[Message] = deque(maxlen=_MAX_UNSENT)
        self._unsent_since = inf
        self._queue: deque[Message] = deque(maxlen=MAX_QUEUED)
        self._logins_sent = 0
        self._unanswered = 0
        self._retry_at_once = False
        self._mqtt5 = route.mqtt5
        self._may_speak_5 = True
        self._echoed: bool | None = None
        self._echo_due = inf

    def start(self) -> None:
        self._thread.start()

    def send(self, compose: Callable[[Output], list[Message]]) -> None:
        """Ask each output for messages. Never waits for the network, and never raises."""
        with self._lock:
            for output in self._route.outputs:
                try:
                    messages = compose(output)
                except Exception as error:
                    name = type(output).__name__
                    self._health.complain(f"{name} failed: {error!r}. Please report this.")
                    continue
                self._queue.extend(message for message in messages if message.queued)
                self._post(messages)

    def close(self) -> None:
        """Start flushing and disconnecting; `wait_closed` waits for it."""
        self._closing.set()
        os.eventfd_write(self._wake_fd, 1)

    def wait_closed(self, deadline: float) -> None:
        if self._thread.is_alive():
            self._thread.join(max(deadline - time.monotonic(), 0))
        if self._queue:
            self._health.complain(f"{len(self._queue)} summaries were not delivered to the broker.")

    def __del__(self) -> None:
        os.close(self._wake_fd)

    def _keep_up(self) -> None:
        backoff_s = MIN_BACKOFF_S
        while True:
            last_chance, self._retry_at_once = self._closing.is_set(), False
            if (link := self._log_in()) and self._live(link) > STEADY_S:
                backoff_s = MIN_BACKOFF_S
            if not self._retry_at_once:
                self._closing.wait(backoff_s * random.uniform(0.5, 1))
                backoff_s = min(2 * backoff_s, MAX_BACKOFF_S)
            if last_chance or (self._closing.is_set() and not self._queue):
                return

    def _log_in(self) -> Link | None:
        with self._lock:
            wills = [output.will(self._logins_sent) for output in self._route.outputs]
        will, client_id = next(filter(None, wills), None), self._route.client_id
        try:
            link = Link(self._broker, self._receive, client_id, will, self._mqtt5, self._login_sent)
        except LinkFailed as failure:
            self._evictions.forget()
            if isinstance(failure, Unanswered):
                self._mqtt5 = not self._mqtt5
                self._unanswered += 1
                self._retry_at_once = self._unanswered == 1
            if not self._retry_at_once:
                self._fail(failure)
            return None
        if self._unanswered == 1:
            self._may_speak_5 = self._mqtt5
        self._unanswered = 0
        return link

    def _login_sent(self) -> None:
        self._logins_sent += 1
        self._evictions.logging_in()

    def _live(self, link: Link) -> float:
        """Serve until the link ends. Returns how long it lasted."""
        began = time.monotonic()
        link.on_delivered = lambda message: self._delivered(message, link.reports_denials)
        self._echoed, self._echo_due = None if self._route.witness else True, inf
        self.logins += 1
        try:
            link.check_limits()
            self._serve(link, began)
        except LinkFailed as failure:
            self._fail(failure)
        except Exception as error:  # whatever the broker sends, publishing must go on
            self._fail(self._broker.unreachable(error))
        finally:
            link.abandon()
            with self._lock:
                self.connected = False
                self._take_unsent()
        return time.monotonic() - began

    def _serve(self, link: Link, began: float) -> None:
        self._greet(link)
        next_tick = began + self._route.tick_s
        while True:
            with suppress(BlockingIOError):
                os.eventfd_read(self._wake_fd)
            if self._closing.is_set():
                return self._flush(link)
            self._write(link)
            due = min(next_tick, self._unsent_since + ANSWER_S, self._echo_due)
            if not link.pump(due - time.monotonic(), self._wake_fd):
                return self._dropped()
            if time.monotonic() > self._echo_due and self._echo_is_lost(link) and self._ask_in_5():
                return link.disconnect()
            if time.monotonic() > began + STEADY_S:
                self._evictions.forget()
            if denial := self._denial(link):
                self._fail(denial)
            elif self._echoed and not self._evictions.cause():
                self._health.update(self._route.client_id, BrokerState.CONNECTED)
            if time.monotonic() >= next_tick:
                next_tick = time.monotonic() + self._route.tick_s
                if denial:
                    self._greet(link)
                self.send(lambda output: output.on_tick())

    def _greet(self, link: Link) -> None:
        outputs, witness = self._route.outputs, self._route.witness
        link.subscribe((topic for output in outputs for topic in output.subscriptions), qos=1)
        if witness and not link.reports_denials:
            link.subscribe([witness])
        with self._lock:
            self.connected = True
            self.send(lambda output: output.on_connect())
            self._post(list(self._queue))

    def _post(self, messages: list[Message]) -> None:
        if self.connected and messages:
            self._unsent.extend(messages)
            self._unsent_since = min(self._unsent_since, time.monotonic())
            os.eventfd_write(self._wake_fd, 1)

    def _take_unsent(self) -> list[Message]:
        with self._lock:
            messages, self._unsent_since = list(self._unsent), inf
            self._unsent.clear()
        return messages

    def _write(self, link: Link) -> None:
        """A stalled link delivers what it was given whenever it recovers, so it is tried first."""
        if time.monotonic() > self._unsent_since + ANSWER_S:
            raise self._broker.stall()
        if self._unsent and link.is_answering():
            messages = self._take_unsent()
            link.publish(messages)
            if not link.reports_denials and self._route.witness in [m.topic for m in messages]:
                self._echo_due = min(self._echo_due, time.monotonic() + ECHO_S)

    def _flush(self, link: Link) -> None:
        """Unless the goodbye is known to have arrived, leave it to the will."""
        while self._unsent and link.round_trip():
            self._write(link)
        if self._broker.settings.qos:
            arrived = link.pump_until(lambda: not link.unacknowledged, ANSWER_S)
        else:
            arrived = link.round_trip()
        if arrived and not self._unsent:
            link.disconnect()

    def _dropped(self) -> None:
        if self._evictions.dropped() > 1:
            # Some brokers drop a client that reads or writes what it may not.
            self._ask_in_5()
        if cause := self._evictions.cause():
            self._fail(cause)
        else:
            self._health.update(self._route.client_id, BrokerState.CONNECTING)

    def _ask_in_5(self) -> bool:
        self._retry_at_once = self._may_speak_5 and not self._mqtt5
        self._mqtt5 |= self._retry_at_once
        return self._retry_at_once

    def _echo_is_lost(self, link: Link) -> bool:
        if not link.round_trip():
            raise self._broker.stall()
        self._echoed, self._echo_due = self._echo_due == inf, inf
        return not self._echoed

    def _denial(self, link: Link) -> LinkFailed | None:
        for topic, access in link.denied.items():
            if (topic, access) != (self._route.witness, "read"):
                return self._broker.denial(access, topic)
        if self._echoed is False:
            return self._broker.denial("write, or else read,", str(self._route.witness))
        return None

    def _delivered(self, message: Message, accepted: bool) -> None:
        if accepted and message.topic == self._route.witness:
            self._echoed = True
        with self._lock, suppress(ValueError):
            self._queue.remove(message)

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic == self._route.witness and not retained:
            self._echoed, self._echo_due = True, inf
        self.send(
            lambda output: (
                output.on_message(topic, payload, retained) if topic in output.subscriptions else []
            )
        )

    def _fail(self, failure: LinkFailed) -> None:
        self._health.fail(self._route.client_id, failure)
