"""Keep a site subscribed to its rooms' topics, through any outage of the broker."""

import logging
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager

from edge_daemon.hub.site import News, Site
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import PAYLOADS, Topics
from edge_daemon.mqtt.broker import Broker, BrokerState
from edge_daemon.mqtt.client import ReconnectingClient, Route
from edge_daemon.mqtt.handler import Handler, Message

log = logging.getLogger(__name__)

RESUBSCRIBE_S = 10.0
# Mosquitto stops sending without a word when its ACL changes. So after this many ticks with no
# message, the hub asks again for what is retained. If that doesn't come, the sensors are not to
# blame. The client subscribes at the next tick, and the broker has until the one after.
_QUIET_TICKS = 2
_UNANSWERED_TICKS = _QUIET_TICKS + 2
# So short that a frozen broker is found out before any room lapses, and is blamed for it.
IDLE_S = 4.0
# On a large site, waking for each message costs more than handling it.
GATHER_S = 0.05
# Shorter than the client's shortest wait, so that the hub sees and logs every outage.
_POLL_S = 0.2
_CLOSING_S = 10

OnNews = Callable[[News], None]


@contextmanager
def subscribed(
    broker: Broker, topics: Topics, site: Site, on_news: OnNews, session_name: str | None = None
) -> Iterator[None]:
    """`topics` has the room `+`. `on_news` runs on the client's thread.

    With a `session_name`, the broker keeps summaries until the next subscriber of that name comes.
    """
    feed = _Feed(broker, topics, site, on_news)
    client_id = broker.spare_client_id(session_name)
    # Eager, because sensors send their queued summaries as soon as the broker is back.
    route = Route(
        client_id,
        [feed],
        tick_s=RESUBSCRIBE_S,
        lasting=bool(session_name),
        eager=True,
        idle_s=IDLE_S,
        gather_s=GATHER_S,
    )
    client = ReconnectingClient(broker, route, feed.on_state)
    client.start()
    try:
        yield
    finally:
        client.close()
        if session_name:
            client.wait_closed(time.monotonic() + _CLOSING_S)


def follow(
    broker: Broker, topics: Topics, site: Site, session_name: str, on_news: OnNews = lambda _: None
) -> Generator[None, None, None]:
    """The same, for as long as the hub iterates over it."""
    with subscribed(broker, topics, site, on_news, session_name):
        while True:
            time.sleep(_POLL_S)
            yield


class _Feed(Handler):
    def __init__(self, broker: Broker, topics: Topics, site: Site, on_news: OnNews) -> None:
        # At QoS 1 a broker would queue a large site's retained messages, and drop most.
        self.subscriptions = {topics.of(kind): 0 for kind in PAYLOADS.values()}
        self.subscriptions[topics.of(Summary)] = 1
        self._broker = broker
        self._site = site
        self._on_news = on_news
        self._quiet_ticks = 0
        self._only_checking = False  # what is retained is known already

    def wants(self, topic: str) -> bool:
        return True

    def on_connect(self) -> list[Message]:
        if not self._site.connected:
            self._site.set_connection(True, f"Connected to the broker {self._broker}.")
            # Mosquitto accepts a subscription that its ACL denies, and then sends nothing. Once
            # the ACL is mended, what it retains comes only with a new subscription.
            self.awaits_retained, self._only_checking = True, False
        return []

    def on_tick(self) -> list[Message]:
        self._quiet_ticks += 1
        if self._quiet_ticks == _QUIET_TICKS and not self.awaits_retained:
            self.awaits_retained = self._only_checking = True
        elif self._quiet_ticks == _UNANSWERED_TICKS and self._only_checking:
            self._only_checking = False
            self._site.set_connection(True, self._site.connection)
            log.warning(
                "The broker %s has stopped passing on the site's messages. Check that its ACL "
                "lets this login read them.",
                self._broker,
            )
        return []

    def on_message(self, topic: str, payload: bytes, retained: bool) -> list[Message]:
        self._quiet_ticks = 0
        if retained or self._only_checking:
            self.awaits_retained = False
        if not (retained and self._only_checking):
            self._on_news(self._site.take(topic, payload, retained))
        return []

    def on_state(self, state: BrokerState, problem: str | None) -> None:
        if state in (BrokerState.CONNECTED, BrokerState.DENIED):
            self._site.connection = problem or f"Connected to the broker {self._broker}."
        elif problem:
            self._site.set_connection(False, f"{problem} Still trying.")
        else:
            self._site.set_connection(False, f"Lost the broker {self._broker}.")
