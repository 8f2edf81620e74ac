"""The hub, wired together: a thread feeds the site, and the event loop serves it."""

import asyncio
import logging
import signal
import socket
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AsyncExitStack, closing
from urllib.parse import quote
from zoneinfo import ZoneInfo

from tzlocal import get_localzone_name

from edge_daemon.config.hub import HubConfig
from edge_daemon.config.spreadsheet import ListedRoom, read_rooms
from edge_daemon.errors import UsageError
from edge_daemon.host.clock import Clock
from edge_daemon.host.systemd import notify
from edge_daemon.hub.bacnet.numbers import RoomNumbers
from edge_daemon.hub.bookings.service import BookingService
from edge_daemon.hub.calendars.booking import Calendar
from edge_daemon.hub.feed import follow
from edge_daemon.hub.history.buffer import HistoryBuffer
from edge_daemon.hub.history.recorder import HistoryRecorder
from edge_daemon.hub.history.spool import Spool
from edge_daemon.hub.history.store import History
from edge_daemon.hub.history.upkeep import Upkeep
from edge_daemon.hub.problems import Problems
from edge_daemon.hub.site import Site
from edge_daemon.hub.web.api import Api
from edge_daemon.hub.web.server import Web
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.broker import Broker

log = logging.getLogger(__name__)

_TICK_S = 0.25

# It gives the site its messages for as long as it is iterated, and stops when it is closed.
Feed = Generator[None, None, None]


class Hub:
    def __init__(
        self,
        config: HubConfig,
        listed: Sequence[ListedRoom],
        clock: Clock,
        simulated: bool = False,
        calendars: Mapping[str, Calendar] | None = None,
    ) -> None:
        """`calendars` stand in for those on the list, in a simulation."""
        zone = config.time_zone or _machines_zone()
        self._config = config
        self.buffer = HistoryBuffer()
        self.site = Site(clock, listed, self.buffer)
        self.history = History(config.history, config.site)
        folder, site = config.state_folder, quote(config.site, safe="")
        assert folder
        spool = Spool(folder / f"{site}-unwritten.json")
        numbers_file = folder / f"{site}-bacnet-numbers.json" if config.bacnet else None
        numbers = RoomNumbers(listed, numbers_file)
        self.recorder = HistoryRecorder(self.site, self.buffer, self.history, spool, numbers, clock)
        self.upkeep = Upkeep(self.site, self.history, self.recorder, config.history, clock)
        problems = Problems(self.site, self.recorder)
        self.alerter = None
        if config.alerts:
            from edge_daemon.hub.alerts.alerter import Alerter  # loads Apprise

            memory = folder / f"{site}-alerts.json"
            self.alerter = Alerter(config.site, config.alerts, problems, memory, clock)
        self.bookings = BookingService(
            config, zone, listed, self.site, self.history, clock, calendars
        )
        api = Api(
            config,
            zone,
            self.site,
            self.history,
            self.bookings.store,
            self.recorder,
            problems,
            clock,
            simulated,
        )
        self._web = Web(config.web, folder / f"{site}-sessions.json", api, clock)
        self.stopping = threading.Event()

    def run(self, feed: Feed, on_ready: Callable[[str], object]) -> None:
        """Until `stopping` is set. `on_ready` gets the page's address."""
        upkeep = threading.Thread(target=self._repeat, args=[self.upkeep.run_if_due])
        upkeep.start()
        try:
            asyncio.run(self._serve(feed, on_ready))
        finally:
            self.stopping.set()
            try:
                self.recorder.write(last=True)
            finally:
                upkeep.join()  # after the last write, since it may be making a long backup
                self.history.database.close()

    def stop_on_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: self.stopping.set())

    async def _serve(self, feed: Feed, on_ready: Callable[[str], object]) -> None:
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
                asyncio.to_thread(self._drive, feed),
                asyncio.to_thread(self._alert),
                asyncio.to_thread(
                    self._repeat, self.recorder.write_if_due, self.bookings.run_if_due
                ),
            )
            on_ready(address)
            notify("READY=1")
            while not workers.done():
                await asyncio.wait([workers], timeout=_TICK_S)
                notify("WATCHDOG=1")
                if bacnet:
                    bacnet.follow(self.site)
            workers.result()

    def _drive(self, feed: Feed) -> None:
        said: set[str] = set()
        was_connected = False
        # Closed before the last write, so that no message is taken from the broker and then lost.
        with closing(feed):
            for _ in feed:
                if self.site.connected != was_connected:
                    said, was_connected = set(), self.site.connected
                if (connection := self.site.connection) not in said:
                    said.add(connection)
                    log.log(logging.INFO if was_connected else logging.WARNING, connection)
                if self.stopping.is_set():
                    return

    def _alert(self) -> None:
        if self.alerter:
            with closing(self.alerter):
                self._repeat(self.alerter.run_if_due)

    def _repeat(self, *jobs: Callable[[], None]) -> None:
        while not self.stopping.wait(_TICK_S):
            for job in jobs:
                job()


def session_name(config: HubConfig) -> str:
    """The same at each start, and different for another hub that follows the same site."""
    folder = config.state_folder and config.state_folder.resolve()
    return f"{socket.gethostname()} {config.site} {folder} {config.web.port}"


def run_hub(config: HubConfig) -> None:
    broker = Broker(config.mqtt)
    hub = Hub(config, read_rooms(config.rooms) if config.rooms else (), Clock())
    hub.stop_on_signals()
    topics = Topics(config.mqtt.topic_prefix, config.site, "+")
    feed = follow(broker, topics, hub.site, session_name(config))
    hub.run(feed, lambda address: log.info("The page is at %s", address))


def _machines_zone() -> ZoneInfo:
    try:
        return ZoneInfo(get_localzone_name() or "UTC")
    except (KeyError, ValueError):
        raise UsageError(
            "This machine's time zone is unclear. Set time_zone, such as Europe/Berlin."
        ) from None
