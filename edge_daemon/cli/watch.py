"""hushcount watch"""

import shutil
import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue

from edge_daemon.cli.terminal import columns, printable
from edge_daemon.config.reader import read_settings
from edge_daemon.config.spreadsheet import read_rooms
from edge_daemon.config.watch import WatchConfig
from edge_daemon.host.clock import Clock, iso_time
from edge_daemon.hub.feed import subscribed
from edge_daemon.hub.site import News, Site
from edge_daemon.hub.site_view import SiteLines, SiteTable
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.broker import Broker

_REDRAW_S = 1.0
# When this many wait for a slow pipe, the broker holds the rest.
_MAX_UNPRINTED = 256
# The title, a gap, the header, "and N more" and the cursor.
_OTHER_LINES = 5
_HOME, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, required=True, metavar="FILE", help="any room's, or the hub's"
    )


def main(arguments: Namespace) -> int:
    config = read_settings(arguments.config, WatchConfig)
    listed = read_rooms(config.rooms) if config.rooms else ()
    site = Site(Clock(), listed)
    topics = Topics(config.mqtt.topic_prefix, config.site, "+")
    screen = _Table(str(topics).removesuffix("/+"), site) if sys.stdout.isatty() else _Lines(site)
    shown = None
    unprinted: Queue[News] = Queue(_MAX_UNPRINTED)
    with suppress(KeyboardInterrupt), subscribed(Broker(config.mqtt), topics, site, unprinted.put):
        while True:
            if (moment := (time.monotonic() // _REDRAW_S, site.connection)) != shown:
                shown = moment
                screen.draw()
            with suppress(Empty):
                screen.news(unprinted.get(timeout=_REDRAW_S / 2))
    return 0


class _Lines:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._lines = SiteLines(site)
        self._connection = ""

    def news(self, news: News) -> None:
        self._print(self._lines.take(news))

    def draw(self) -> None:
        if self._site.connection != self._connection:
            self._connection = self._site.connection
            print(printable(self._connection), file=sys.stderr)
        self._print(self._lines.fallen_silent())

    def _print(self, lines: list[str]) -> None:
        for line in lines:
            print(iso_time(time.time()), printable(line), flush=True)


class _Table:
    def __init__(self, title: str, site: Site) -> None:
        self._title = title
        self._site = site
        self._table = SiteTable(site)
        self.news = self._table.take

    def draw(self) -> None:
        width, height = shutil.get_terminal_size()
        header, *rows = self._table.rows(time.time())
        shown = rows[: max(height - _OTHER_LINES, 1)]
        lines = [printable(f"{self._title}: {len(rows)} rooms. {self._site.connection}"), ""]
        lines += columns([header, *shown])
        if len(rows) > len(shown):
            lines.append(f"and {len(rows) - len(shown)} more; pipe the output to see all")
        page = "".join(f"{line[:width]}{_CLEAR_LINE}\n" for line in lines)
        print(f"{_HOME}{page}{_CLEAR_BELOW}", end="", flush=True)
