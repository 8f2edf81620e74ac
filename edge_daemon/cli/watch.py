"""hushcount watch"""

import random
import shutil
import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from edge_daemon.cli.site_view import SiteView
from edge_daemon.cli.terminal import columns, printable
from edge_daemon.config.room import load_config
from edge_daemon.mqtt.broker import Broker
from edge_daemon.mqtt.link import Link, LinkFailed

_REDRAW_S = 1.0
_HOME, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE")


def main(arguments: Namespace) -> int:
    config = load_config(arguments.config)
    broker, view = Broker(config.mqtt), SiteView()
    site = f"{config.mqtt.topic_prefix}/{config.site}"
    screen = _Table(site, view) if sys.stdout.isatty() else _Lines()

    def on_message(topic: str, payload: bytes) -> None:
        if line := view.take(topic.removeprefix(f"{site}/"), payload, time.monotonic()):
            screen.news(line)

    with suppress(KeyboardInterrupt):
        while True:
            try:
                link = Link(broker, on_message)
            except LinkFailed as error:
                screen.connection(f"{error} Still trying.")
            else:
                screen.connection(f"Connected to {broker}.")
                link.client.subscribe([(f"{site}/+/{leaf}", 0) for leaf in SiteView.LEAVES])
                while link.pump(_REDRAW_S):
                    screen.draw()
                link.abandon()
                view.lose_broker()
                screen.connection(f"Lost the broker {broker}.")
            screen.draw()
            time.sleep(random.uniform(0.5, 1))
    return 0


class _Lines:
    def __init__(self) -> None:
        self._connection = ""

    def news(self, line: str) -> None:
        print(time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), printable(line), flush=True)

    def connection(self, state: str) -> None:
        if state != self._connection:
            print(printable(state), file=sys.stderr)
        self._connection = state

    def draw(self) -> None:
        pass


class _Table:
    def __init__(self, site: str, view: SiteView) -> None:
        self._site = site
        self._view = view
        self._connection = ""
        self._drawn_at = -_REDRAW_S

    def news(self, line: str) -> None:
        pass

    def connection(self, state: str) -> None:
        self._connection = state

    def draw(self) -> None:
        if time.monotonic() - self._drawn_at < 0.9 * _REDRAW_S:
            return
        self._drawn_at = time.monotonic()
        width, height = shutil.get_terminal_size()
        header, *rows = self._view.table(self._drawn_at)
        shown = rows[: max(height - 5, 1)]
        lines = [printable(f"{self._site}: {len(rows)} rooms. {self._connection}"), ""]
        lines += columns([header, *shown])
        if len(rows) > len(shown):
            lines.append(f"and {len(rows) - len(shown)} more; pipe the output to see all")
        page = "".join(f"{line[:width]}{_CLEAR_LINE}\n" for line in lines)
        print(f"{_HOME}{page}{_CLEAR_BELOW}", end="", flush=True)
