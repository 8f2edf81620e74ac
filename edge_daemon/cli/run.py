"""hushcount run"""

import logging
import os
import signal
import traceback
from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge_daemon.cli.terminal import printable
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.host.lazy_import import import_when_used

log = logging.getLogger(__name__)

# These serve only a misspelt setting, a library that is hard to find, or a SOCKS proxy.
_SELDOM_USED = ("difflib", "tempfile", "urllib.request", "uuid")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        action="append",
        required=True,
        metavar="FILE",
        help="one room; repeat it for more, or give a folder for each .yaml in it",
    )
    parser.add_argument(
        "--input",
        type=Path,
        metavar="AUDIO",
        help="play this file in real time in place of the microphone, and exit at its end",
    )


def main(arguments: Namespace) -> int:
    stops = {signal.SIGTERM, signal.SIGINT}
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        stops.add(signal.SIGHUP)
    # Blocked before any library starts a thread, so that only the main one receives them.
    signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    for module in _SELDOM_USED:
        import_when_used(module)
    # What is imported before the fork is in memory once, not twice.
    from edge_daemon.config.gateway import load_rooms
    from edge_daemon.sensor.fork_server import ForkServer

    # Before any password is read or any network code is loaded.
    fork_server = ForkServer()
    from edge_daemon.sensor.service import serve
    from edge_daemon.sensor.standard_error import StandardError

    logging.basicConfig(format="%(message)s", handlers=[handler := StandardError()], force=True)
    try:
        configs = load_rooms(arguments.config)
        if arguments.input and len(configs) > 1:
            raise UsageError("--input plays as one room. Give one --config.")
        status = serve(configs, arguments.input, fork_server, stops)
    except HushcountError as error:
        log.error("hushcount: %s", printable(error))
        status = error.exit_status
    except Exception as error:
        # Where it happened and its type only: the message could quote counts or a password.
        where = "".join(traceback.format_tb(error.__traceback__))
        log.error(
            "%shushcount: Stopped by an unexpected %s. Please report this.",
            where,
            type(error).__name__,
        )
        status = 1
    handler.close()
    os._exit(status)
