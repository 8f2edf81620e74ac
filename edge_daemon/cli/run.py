"""hushcount run"""

import os
import signal
import sys
import traceback
from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge_daemon.cli.main import complain
from edge_daemon.cli.terminal import silence_c_libraries
from edge_daemon.errors import HushcountError

STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--input",
        type=Path,
        metavar="AUDIO",
        help="play this file in real time in place of the microphone, and exit at its end",
    )


def main(arguments: Namespace) -> int:
    # Blocked before any library starts a thread, so that only the supervisor receives them.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    from edge_daemon.config.room import load_config

    config = load_config(arguments.config)
    from edge_daemon.sensor.service import run_sensor
    from edge_daemon.sensor.supervisor import Ending

    silence_c_libraries()
    status = 0
    try:
        if run_sensor(config, arguments.input, STOP_SIGNALS) is Ending.STUCK:
            complain("Starting afresh, to free the sound system.")
            os.dup2(sys.stderr.fileno(), 2)
            os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    except HushcountError as error:
        complain(error)
        status = error.exit_status
    except Exception as error:
        # Where it happened and its type only: the message of a numeric error can quote samples.
        traceback.print_tb(error.__traceback__)
        complain(f"Stopped by an unexpected {type(error).__name__}. Please report this.")
        status = 1
    # Skip PortAudio's exit handler, which may never return.
    sys.stderr.flush()
    os._exit(status)
