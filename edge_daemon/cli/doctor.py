"""hushcount doctor"""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from edge_daemon.cli.terminal import print_finding
from edge_daemon.config.room import load_config
from edge_daemon.rollout.doctor import Doctor
from edge_daemon.rollout.findings import FAIL, OK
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
    print_finding(OK, "config", f"site {config.site!r}, room {config.room!r}")
    if arguments.syntax_only:
        return 0
    doctor = Doctor(config, fork_server, partial(print, file=sys.stderr))
    passed = True
    for finding in doctor.examine(arguments.config_only):
        print_finding(finding.verdict, finding.part, finding.text)
        passed &= finding.verdict != FAIL
    return 0 if passed else 1
