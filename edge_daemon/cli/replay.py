"""hushcount replay"""

import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge_daemon.config.room import load_config
from edge_daemon.sensor.fork_server import ForkServer
from edge_daemon.sensor.playback import replay


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE")
    parser.add_argument("audio", type=Path, metavar="AUDIO", help="a recording, or - for stdin")


def main(arguments: Namespace) -> int:
    logging.getLogger("edge_daemon").setLevel(logging.ERROR)
    fork_server = ForkServer()
    config = load_config(arguments.config)
    replay(config, arguments.audio, fork_server, lambda row: print(json.dumps(row), flush=True))
    return 0
