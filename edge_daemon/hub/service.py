"""The hub, wired together: a thread feeds the site, and the event loop serves it."""

import asyncio
import logging
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack
from zoneinfo import ZoneInfo

from tzlocal import get_localzone_name

from edge_daemon.config.hub import HubConfig
from edge_daemon.config.spreadsheet import ListedRoom, read_rooms
from edge_daemon.errors import UsageError
from edge_daemon.host.clock import Clock
from edge_daemon.host.systemd import notify
from edge_daemon.hub.feed import follow
from edge_daemon.hub.history.quarters import HistoryBuffer
from edge_daemon.hub.history.recorder import HistoryRecorder
from edge_daemon.hub.history.store import History
from edge_daemon.hub.site import Site
from edge_daemon.hub.web.api import Api
from edge_daemon.hub.web.server import Web
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.broker import Broker

log = logging.getLogger(__name__)

_TICK_S = 0.25


class Hub:
    def __init__(
        self, config: HubConfig, listed: Iterable[ListedRoom], clock: Clock, simulated: bool = False
    ) -> None:
        zone = config.time_zone or _machines_zone()
        self._config = config
        self.buffer = HistoryBuffer()
        self.site = Site(clock, listed, self.buffer)
        self._history = History(config.history, config.site)
        keep_days = config.history.keep_days
        self.recorder = HistoryRecorder(self.site, self.buffer, self._history, keep_days, clock)
        api = Api(config, zone, self.site, self._history, self.recorder, clock, simulated)
        self._web = Web(config.web, api, clock)
        self.stopping = threading.Event()

    def run(self, feed: Iterator[None], on_ready: Callable[[str], object]) -> None:
        """Until `stopping` is set. `on_ready` gets the page's address."""
        try:
            asyncio.run(self._serve(feed, on_ready))
        finally:
            self.recorder.write(last=True)
            self._history.close()

    def stop_on_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: self.stopping.set())

    async def _serve(self, feed: Iterator[None], on_ready: Callable[[str], object]) -> None:
        async with AsyncExitStack() as stack:
            stack.callback(self.stopping.set)
            stack.push_async_callback(self._web.stop)
            address, bacnet = await self._web.start(), None
            if self._config.bacnet:
                from edge_daemon.hub.bacnet.device import Bacnet  # a second, and 30 MB

                bacnet = Bacnet.open(self._config.bacnet, self._config.site)
                stack.callback(bacnet.close)
                bacnet.follow(self.site)
            workers = asyncio.gather(
                asyncio.to_thread(self._drive, feed), asyncio.to_thread(self._record)
            )
            on_ready(address)
            notify("READY=1")
            while not workers.done():
                await asyncio.wait([workers], timeout=_TICK_S)
                notify("WATCHDOG=1")
                if bacnet:
                    bacnet.follow(self.site)
            workers.result()

    def _drive(self, feed: Iterator[None]) -> None:
        said: set[str] = set()
        was_connected = False
        for _ in feed:
            if self.site.connected != was_connected:
                said, was_connected = set(), self.site.connected
            if (connection := self.site.connection) not in said:
                said.add(connection)
                log.log(logging.INFO if was_connected else logging.WARNING, connection)
            if self.stopping.is_set():
                return

    def _record(self) -> None:
        while not self.stopping.wait(_TICK_S):
            self.recorder.write_if_due()


def run_hub(config: HubConfig) -> None:
    broker = Broker(config.mqtt)
    hub = Hub(config, read_rooms(config.rooms) if config.rooms else (), Clock())
    hub.stop_on_signals()
    feed = follow(broker, Topics(config.mqtt.topic_prefix, config.site, "+"), hub.site)
    hub.run(feed, lambda address: log.info("The page is at %s", address))


def _machines_zone() -> ZoneInfo:
    try:
        return ZoneInfo(get_localzone_name() or "UTC")
    except (KeyError, ValueError):
        raise UsageError(
            "This machine's time zone is unclear. Set time_zone, such as Europe/Berlin."
        ) from None
