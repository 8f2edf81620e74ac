"""Keep a site subscribed to its rooms' topics, through any outage of the broker."""

from collections.abc import Callable, Generator
from contextlib import suppress
from functools import partial
from queue import Empty, Queue

from edge_daemon.hub.site import News, Site
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import PAYLOADS, Topics
from edge_daemon.mqtt.broker import Broker, BrokerState
from edge_daemon.mqtt.client import ReconnectingClient, Route
from edge_daemon.mqtt.handler import Handler, Message

RESUBSCRIBE_S = 10.0
_IDLE_S = 0.5
# When this many wait, the client stops reading and the broker holds the rest.
_MAX_WAITING = 256


def follow(
    broker: Broker, topics: Topics, site: Site, on_news: Callable[[News], None] = lambda _: None
) -> Generator[None, None, None]:
    """Yields after each message, and twice a second without any. `topics` has the room `+`."""
    feed = _Feed(broker, topics, site, on_news)
    # Eager, because sensors send their queued summaries as soon as the broker is back.
    route = Route(broker.spare_client_id(), [feed], tick_s=RESUBSCRIBE_S, eager=True)
    client = ReconnectingClient(broker, route, feed.on_state)
    client.start()
    try:
        while True:
            with suppress(Empty):
                feed.updates.get(timeout=_IDLE_S)()
            yield
    finally:
        client.close()


class _Feed(Handler):
    """The client's thread queues updates to the site, and the thread in `follow` makes them."""

    def __init__(
        self, broker: Broker, topics: Topics, site: Site, on_news: Callable[[News], None]
    ) -> None:
        self.updates: Queue[Callable[[], None]] = Queue(_MAX_WAITING)
        # At QoS 1 a broker would queue a large site's retained messages, and drop most.
        self.subscriptions = {topics.of(kind): 0 for kind in PAYLOADS.values()}
        self.subscriptions[topics.of(Summary)] = 1
        # Mosquitto accepts a subscription that its ACL denies, and then sends nothing. What it
        # retains comes only with a new subscription.
        self.awaits_retained = True
        self._broker = broker
        self._site = site
        self._on_news = on_news

    def wants(self, topic: str) -> bool:
        return True

    def on_connect(self) -> list[Message]:
        self.updates.put(self._note_login)
        return []

    def on_message(self, topic: str, payload: bytes, retained: bool) -> list[Message]:
        if retained:
            self.awaits_retained = False
        self.updates.put(lambda: self._on_news(self._site.take(topic, payload, retained)))
        return []

    def on_state(self, state: BrokerState, problem: str | None) -> None:
        if state not in (BrokerState.CONNECTED, BrokerState.DENIED):
            self.awaits_retained = True
        self.updates.put(partial(self._note_state, state, problem))

    def _note_login(self) -> None:
        if not self._site.connected:
            self._site.set_connection(True, f"Connected to the broker {self._broker}.")

    def _note_state(self, state: BrokerState, problem: str | None) -> None:
        if state in (BrokerState.CONNECTED, BrokerState.DENIED):
            self._site.connection = problem or f"Connected to the broker {self._broker}."
        elif problem:
            self._site.set_connection(False, f"{problem} Still trying.")
        else:
            self._site.set_connection(False, f"Lost the broker {self._broker}.")
