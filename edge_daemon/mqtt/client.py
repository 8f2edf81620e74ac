"""A client that keeps a session up, on its own thread, for the handlers that it carries."""

import logging
import os
import random
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Generic, TypeVar

from edge_daemon.mqtt.broker import Broker, BrokerFailure, BrokerState, ConnectionLost
from edge_daemon.mqtt.evictions import STEADY_S, Evictions
from edge_daemon.mqtt.floods import MAX_MESSAGES_A_SECOND, Floods
from edge_daemon.mqtt.handler import Handler, Message
from edge_daemon.mqtt.session import ANSWER_S, Session

log = logging.getLogger(__name__)

# A day of 15-minute summaries, and the part-period that a stop adds.
MAX_QUEUED = 97
MIN_BACKOFF_S = 1.0
MAX_BACKOFF_S = 30.0
_EAGER_RETRY_S = 0.5
_MAX_UNSENT = 256

AnyHandler = TypeVar("AnyHandler", bound=Handler)


@dataclass(frozen=True)
class Route(Generic[AnyHandler]):
    """What one client carries."""

    client_id: str
    handlers: list[AnyHandler]
    tick_s: float = inf
    # The client counts as connected only once a message on this topic has passed the ACL.
    verified_topic: str | None = None
    # The broker keeps this client's QoS 1 messages while it is away.
    lasting: bool = False
    # Don't back off while the broker is away, only while it refuses.
    eager: bool = False
    # When no message has come for this long, the broker must show that it still answers.
    idle_s: float = inf
    # Messages may wait this long, to be handled together.
    gather_s: float = 0
    # Topics at QoS 0 that are dropped for a moment whenever they flood the connection.
    may_flood: tuple[str, ...] = ()


class ReconnectingClient(Generic[AnyHandler]):
    def __init__(
        self,
        broker: Broker,
        route: Route[AnyHandler],
        on_state: Callable[[BrokerState, str | None], None],
        complain: Callable[[str], None] = log.warning,
        session_type: type[Session] = Session,
    ) -> None:
        """`on_state` runs on the client's thread, with the cause and the fix of any failure."""
        self.connected = False
        self.logins = 0
        self.sending_cpu_s = 0.0
        self._broker = broker
        self._route = route
        self._on_state = on_state
        self._complain = complain
        self._session_type = session_type
        self._state = BrokerState.CONNECTING
        self._problem: str | None = None
        self._evictions = Evictions(broker, route.client_id)
        self._lock = threading.RLock()
        self._wake_fd = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_up, name="mqtt", daemon=True)
        self._unsent: deque[Message] = deque(maxlen=_MAX_UNSENT)
        self._unsent_since = inf
        self._idle_at = inf
        self._queue: deque[Message] = deque(maxlen=MAX_QUEUED)
        self._logins_sent = 0
        self._verified = False

    def start(self) -> None:
        self._thread.start()

    def send(self, compose: Callable[[AnyHandler], list[Message]]) -> None:
        """Ask each handler for messages. Never waits for the network, and never raises."""
        with self._lock:
            for handler in self._route.handlers:
                try:
                    messages = compose(handler)
                except Exception as error:
                    name = type(handler).__name__
                    self._complain(f"{name} failed: {error!r}. Please report this.")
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
            self._complain(f"{len(self._queue)} summaries were not delivered to the broker.")

    def __del__(self) -> None:
        os.close(self._wake_fd)

    def _keep_up(self) -> None:
        backoff_s = MIN_BACKOFF_S
        while True:
            last_chance, began = self._closing.is_set(), time.monotonic()
            try:
                self._run_session()
            except ConnectionLost:
                self._evictions.dropped()
                self._report(self._evictions.cause() or BrokerState.CONNECTING)
            except BrokerFailure as failure:
                self._evictions.forget()
                self._report(failure)
            except Exception as error:  # whatever the broker sends, the client must go on
                self._report(self._broker.unreachable(error))
            if time.monotonic() - began > STEADY_S:
                backoff_s = MIN_BACKOFF_S
            away = self._state in (BrokerState.CONNECTING, BrokerState.UNREACHABLE)
            if self._route.eager and away:
                wait_s, backoff_s = _EAGER_RETRY_S, MIN_BACKOFF_S
            else:
                wait_s, backoff_s = backoff_s, min(2 * backoff_s, MAX_BACKOFF_S)
            self._closing.wait(wait_s * random.uniform(0.5, 1))
            if last_chance or (self._closing.is_set() and not self._queue):
                return

    def _run_session(self) -> None:
        client_id = self._route.client_id
        session = self._session_type(
            self._broker,
            self._receive,
            client_id,
            self._will,
            self._login_sent,
            self._route.lasting,
        )
        session.on_delivered = self._delivered
        session.floods = Floods(self._route.may_flood, self._flooded)
        self.logins += 1
        self._verified = self._route.verified_topic is None
        try:
            if self._route.verified_topic:  # a client that only reads needs nothing more
                session.check_limits()
            self._greet(session)
            self._serve(session)
            self._flush(session)
        finally:
            session.abandon()
            with self._lock:
                self.connected = False
                self._take_unsent()
                for handler in self._route.handlers:
                    handler.on_disconnect()

    def _serve(self, session: Session) -> None:
        began = time.monotonic()
        next_tick, self._idle_at = began + self._route.tick_s, began + self._route.idle_s
        while not self._closing.is_set():
            self._write(session)
            if time.monotonic() > began + STEADY_S:
                self._evictions.forget()
            if session.denied:
                topic, access = next(iter(session.denied.items()))
                self._report(self._broker.denial(access, topic))
            elif self._verified and not self._evictions.cause():
                self._report(BrokerState.CONNECTED)
            due = min(next_tick, self._idle_at, self._unsent_since + ANSWER_S)
            session.pump(due - time.monotonic(), self._wake_fd, self._route.gather_s)
            with suppress(BlockingIOError):
                os.eventfd_read(self._wake_fd)
            if time.monotonic() >= self._idle_at:
                session.round_trip()
                self._idle_at = time.monotonic() + self._route.idle_s
            if time.monotonic() >= next_tick:
                next_tick = time.monotonic() + self._route.tick_s
                self._tick(session)

    def _tick(self, session: Session) -> None:
        # The ACL may have been mended.
        if session.denied or any(handler.awaits_retained for handler in self._route.handlers):
            self._greet(session)
        self.send(lambda handler: handler.on_tick())

    def _greet(self, session: Session) -> None:
        with self._lock:
            for handler in self._route.handlers:
                handler.mqtt5 = session.mqtt5
                session.subscribe(handler.subscriptions)
            self.connected = True
            self.send(lambda handler: handler.on_connect())
            self._post(list(self._queue))

    def _write(self, session: Session) -> None:
        """A stalled connection would deliver its data late, so the broker must answer first."""
        if time.monotonic() > self._unsent_since + ANSWER_S:
            raise self._broker.stall()
        if not (self._unsent and session.is_answering()):
            return
        messages, topic = self._take_unsent(), self._route.verified_topic
        began_s = time.thread_time()
        if topic and any(message.topic == topic for message in messages):
            self._verified = session.publish_and_verify(messages, topic)
        else:
            session.publish(messages)
        self.sending_cpu_s += time.thread_time() - began_s

    def _flush(self, session: Session) -> None:
        """If this fails, the goodbye is left to the will."""
        session.round_trip()
        while self._unsent:
            session.publish(self._take_unsent())
            session.round_trip()
        session.disconnect()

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

    def _will(self) -> Message | None:
        with self._lock:
            wills = [handler.will(self._logins_sent) for handler in self._route.handlers]
        return next(filter(None, wills), None)

    def _login_sent(self) -> None:
        self._logins_sent += 1
        self._evictions.logging_in()

    def _delivered(self, message: Message) -> None:
        with self._lock, suppress(ValueError):
            self._queue.remove(message)

    def _flooded(self, topic: str) -> None:
        self._complain(
            f"{topic} brings over {MAX_MESSAGES_A_SECOND} messages a second, so some go unread. "
            "Make that device report less often."
        )

    def _receive(self, topic: str, payload: bytes, retained: bool) -> None:
        self._idle_at = time.monotonic() + self._route.idle_s
        self.send(
            lambda handler: (
                handler.on_message(topic, payload, retained) if handler.wants(topic) else []
            )
        )

    def _report(self, news: BrokerState | BrokerFailure) -> None:
        state, problem = (news, None) if isinstance(news, BrokerState) else (news.state, str(news))
        # A live session repeats its state at every turn, but each end of a session is news.
        if not self.connected or (state, problem) != (self._state, self._problem):
            self._state, self._problem = state, problem
            self._on_state(state, problem)
