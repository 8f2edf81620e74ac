"""hushcount init"""

import getpass
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from edge_daemon.cli.arguments import number_between
from edge_daemon.cli.terminal import printable, silence_c_libraries
from edge_daemon.config import layout
from edge_daemon.ear.devices import SoundDevice
from edge_daemon.ear.portaudio import input_devices
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.mqtt.credentials import read_password
from edge_daemon.protocol.failures import NoMicrophone
from edge_daemon.rollout import units
from edge_daemon.rollout.room_setup import RoomSetup
from edge_daemon.rollout.values import typed_value


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--site")
    parser.add_argument("--room", help="a permanent id, such as meeting-3")
    parser.add_argument("--broker", metavar="HOST", help="default: localhost")
    parser.add_argument("--port", type=number_between(1, 65535, int))
    parser.add_argument("--no-tls", action="store_true")
    parser.add_argument("--username")
    parser.add_argument("--password-file", type=Path, help="copied to where the service finds it")
    parser.add_argument("--microphone", help="part of its name; default: the only USB one")
    parser.add_argument(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any setting, such as occupancy.hold_minutes=10; with no value, remove it",
    )
    parser.add_argument(
        "--config-dir", type=Path, default=layout.CONFIG_DIR, help="default: %(default)s"
    )
    parser.add_argument("--unit-dir", type=Path, help=f"default: {units.UNIT_DIR}")
    parser.add_argument(
        "--force",
        action="store_true",
        help="change a room that exists, keeping its other settings, and refresh the units",
    )


def main(arguments: Namespace) -> int:
    silence_c_libraries()
    folder = arguments.config_dir.absolute()
    exists = arguments.room and (folder / layout.config_file(arguments.room)).exists()
    asking = not (exists or (arguments.site and arguments.room))
    devices = _list_microphones() if arguments.microphone or not exists else []
    site = arguments.site or (_ask("Site, such as hq", "--site") if asking else None)
    room = arguments.room or _ask("Room id, such as meeting-3", "--room")

    setup = RoomSetup(folder, room, tell=lambda text: print(printable(text)))
    setup.set_names(site)
    _set_broker(setup, arguments, asking)
    _set_microphone(setup, devices, arguments.microphone or "", asking)
    setup.changes |= dict(arguments.set)

    def may_change(path: Path) -> bool:
        if arguments.force or arguments.set:
            return True
        return sys.stdin.isatty() and _confirms(f"Change {printable(path)}?")

    try:
        setup.write(arguments.unit_dir, arguments.force, may_change)
    except PermissionError as error:
        raise HushcountError(
            f"Can't write in {Path(error.filename).parent}. "
            "Use sudo, or --config-dir and --unit-dir."
        ) from None
    print("\nNext:", *map(printable, setup.next_commands()), sep="\n  sudo ")
    if units.is_hidden_from_units():
        print(f"The service's sandbox hides {sys.executable}. Install hushcount in /opt instead.")
    return 0


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or name.strip() == "mqtt.password":
        raise ArgumentTypeError("must be KEY=VALUE, and not a password: use --password-file")
    return name.strip(), typed_value(value.strip())


def _list_microphones() -> list[SoundDevice]:
    try:
        devices = input_devices()
    except (UsageError, NoMicrophone) as error:
        print(error)
        return []
    print("Microphones:" if devices else "There is no microphone; the daemon will wait for one.")
    for number, device in enumerate(devices, 1):
        print(f"  {number}. {printable(device)}")
    return devices


def _ask(question: str, flag: str, default: str | None = None) -> str:
    try:
        while True:
            # On a terminal, `input` would write its prompt to descriptor 2, which is silenced.
            print(f"{question}{f' [{printable(default)}]' if default else ''}: ", end="")
            answer = input().strip()
            if answer or default is not None:
                return answer or default or ""
    except EOFError:
        if default is None:
            raise UsageError(f"No answer came. Pass {flag}.") from None
        return default


def _ask_password() -> str:
    try:
        return getpass.getpass("MQTT password: ")
    except EOFError:
        raise UsageError("No password came. Pass --password-file.") from None


def _confirms(question: str) -> bool:
    return _ask(f"{question} y/n", "", "n").lower() in ("y", "yes")


def _set_broker(setup: RoomSetup, arguments: Namespace, asking: bool) -> None:
    host, username = arguments.broker, arguments.username
    if asking:
        old = setup.old_broker
        host = host or _ask("MQTT broker", "--broker", old.host)
        username = username or _ask("MQTT username, if any", "--username", old.username or "")
    setup.set_broker(host or setup.old_broker.host, arguments.port, username, arguments.no_tls)
    password = None
    if arguments.password_file:
        password = read_password(arguments.password_file, "--password-file")
    elif asking and username and sys.stdin.isatty():
        password = _ask_password()
    if password:
        setup.set_password(password)


def _set_microphone(
    setup: RoomSetup, devices: list[SoundDevice], wanted: str, asking: bool
) -> None:
    if asking and not wanted and len(devices) > 1:
        wanted = _ask("Microphone: its number, or part of its name", "--microphone", "")
    if array := setup.set_microphone(devices, wanted):
        print(f"This looks like the array {array}, with which seats can be counted.")
        if asking and _confirms("Is it that very model?"):
            setup.changes["microphone.array"] = array
        else:
            print(f"If it is, turn that on with --set microphone.array={array}")
