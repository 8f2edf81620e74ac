"""hushcount doctor"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from edge_daemon.cli.terminal import print_finding
from edge_daemon.config.room import load_config
from edge_daemon.errors import HushcountError
from edge_daemon.rollout.doctor import Advice, Doctor
from edge_daemon.sensor.fork_server import ForkServer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE")
    less = parser.add_mutually_exclusive_group()
    less.add_argument(
        "--config-only",
        action="store_true",
        help="check the config and the files that it names: no device, no network",
    )
    less.add_argument(
        "--syntax-only",
        action="store_true",
        help="check the config's text alone, as for a file meant for another machine",
    )


def main(arguments: Namespace) -> int:
    fork_server = ForkServer()
    config = load_config(arguments.config)
    print_finding("ok", "config", f"site {config.site!r}, room {config.room!r}")
    if arguments.syntax_only:
        return 0
    doctor = Doctor(config, fork_server, partial(print, file=sys.stderr))
    checks = [doctor.hardening, doctor.model, doctor.broker, doctor.microphone, doctor.power]
    passed = [
        _run(c) for c in ([doctor.model, doctor.secrets] if arguments.config_only else checks)
    ]
    return 0 if all(passed) else 1


def _run(check: Callable[[], str]) -> bool:
    try:
        print_finding("ok", check.__name__, check())
    except Advice as advice:
        print_finding("note", check.__name__, advice)
    except HushcountError as failure:
        print_finding("FAIL", check.__name__, failure)
        return False
    return True
