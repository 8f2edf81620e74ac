"""hushcount hub"""

import getpass
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge_daemon.config.hub import HubConfig, load_hub_config
from edge_daemon.errors import UsageError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--backup",
        type=Path,
        metavar="FILE",
        help="copy the whole SQLite history to this file, even while the hub runs, and exit",
    )
    instead.add_argument(
        "--set-password",
        metavar="USER",
        help="add this user to web.users_file, or change the password, and exit",
    )
    instead.add_argument(
        "--test-alert", action="store_true", help="send a test to each alert URL, and exit"
    )


def main(arguments: Namespace) -> int:
    # Imported here so that --help works without the extra.
    from edge_daemon.hub.history.backups import back_up
    from edge_daemon.hub.service import run_hub
    from edge_daemon.hub.web.login import set_password

    config = load_hub_config(arguments.config)
    if arguments.test_alert:
        return _test_alert(config, arguments.config)
    if arguments.backup:
        back_up(config.history, arguments.backup)
        print(f"Saved the history in {arguments.backup}.")
    elif arguments.set_password is None:
        run_hub(config)
    elif config.web.users_file:
        set_password(config.web.users_file, arguments.set_password, _ask_password())
        print(f"Saved in {config.web.users_file}.")
    else:
        raise UsageError(f"Set web.users_file in {arguments.config} first.")
    return 0


def _test_alert(config: HubConfig, path: Path) -> int:
    from edge_daemon.hub.alerts.destinations import read_destinations
    from edge_daemon.hub.alerts.wording import trial

    if not config.alerts:
        raise UsageError(f"Set alerts.urls_file in {path} first.")
    status = 0
    for destination in read_destinations(config.alerts.urls_file):
        if failure := destination.send(trial(config.site)):
            print(failure, file=sys.stderr)
            status = 1
        else:
            print(f"Sent a test to {destination.label}.", flush=True)
    return status


def _ask_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline(1024).rstrip("\r\n")
    try:
        if (password := getpass.getpass()) == getpass.getpass("Again: "):
            return password
    except EOFError:
        pass
    raise UsageError("The two passwords differ. Nothing was changed.")
