"""Keep a site subscribed to its rooms' topics, through any outage of the broker."""

import random
import time
from collections.abc import Callable, Generator

from edge_daemon.hub.site import News, Site
from edge_daemon.messages.summary import Summary
from edge_daemon.messages.topics import PAYLOADS, Topics
from edge_daemon.mqtt.broker import Broker, LinkFailed
from edge_daemon.mqtt.link import Link

_IDLE_S = 0.5


def follow(
    broker: Broker, topics: Topics, site: Site, on_news: Callable[[News], None] = lambda _: None
) -> Generator[None, None, None]:
    """Yields after each message, and twice a second without any. `topics` has the room `+`."""

    def on_message(topic: str, payload: bytes, retained: bool) -> None:
        on_news(site.take(topic, payload, retained))

    while True:
        try:
            link = Link(broker, on_message)
        except LinkFailed as error:
            site.set_connection(False, f"{error} Still trying.")
        else:
            try:
                site.set_connection(True, f"Connected to the broker {broker}.")
                # At QoS 1 a broker would queue a large site's retained messages, and drop most.
                link.subscribe([topics.of(Summary)], 1)
                link.subscribe([topics.of(k) for k in PAYLOADS.values() if k is not Summary], 0)
                while link.pump(_IDLE_S):
                    if link.denied:
                        site.connection = (
                            f"The broker {broker} denies reading {topics}/#. Check its ACL."
                        )
                    yield
            finally:
                link.abandon()
            site.set_connection(False, f"Lost the broker {broker}.")
        yield
        # No backing off: sensors send their queued summaries as soon as they are back.
        time.sleep(random.uniform(0.2, _IDLE_S))
