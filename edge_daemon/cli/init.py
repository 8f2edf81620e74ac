"""hushcount init"""

import getpass
import shlex
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from edge_daemon.bundled import EXAMPLE_CONFIG
from edge_daemon.cli.arguments import number_between
from edge_daemon.cli.terminal import printable, silence_c_libraries
from edge_daemon.config.arrays import recognise_array
from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.config.room import Config, load_config
from edge_daemon.ear.devices import Device
from edge_daemon.ear.portaudio import input_devices
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.mqtt.credentials import read_password
from edge_daemon.protocol.failures import NoMicrophone
from edge_daemon.rollout import layout, microphones, units
from edge_daemon.rollout.editing import changed_text
from edge_daemon.rollout.files import PlannedFile
from edge_daemon.rollout.values import typed_value

# The package's copy lies where no change of Python moves it.
_EXAMPLE = (
    "/usr/share/doc/hushcount/config/hushcount.yaml" if units.is_packaged() else EXAMPLE_CONFIG
)
_HEADING = f"# Every setting is described in {_EXAMPLE}\n"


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
    path = folder / layout.config_file(room)
    old = load_config(path) if path.exists() else None

    changes = {"site": site, "room": room} if site else {"room": room}
    changes |= _broker(arguments, old.mqtt if old else None, asking)
    files = []
    if password := _password(arguments.password_file, asking and "mqtt.username" in changes):
        files.append(PlannedFile(folder / layout.password_file(room), password, secret=True))
        changes |= layout.password_settings(layout.password_file(room))
    changes |= _microphone(devices, arguments.microphone or "", asking, is_new=not old)
    config, text = changed_text(path, Config, changes | dict(arguments.set), _HEADING)
    if config.room != room:
        raise UsageError("A room's id also names its files. Run init with the new --room instead.")
    files.append(PlannedFile(path, text.encode()))
    try:
        _write(files, units.unit_files(folder, arguments.unit_dir), arguments)
    except PermissionError as error:
        raise HushcountError(
            f"Can't write in {Path(error.filename).parent}. "
            "Use sudo, or --config-dir and --unit-dir."
        ) from None
    _print_next_steps(path, is_new=not old)
    return 0


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or name.strip() == "mqtt.password":
        raise ArgumentTypeError("must be KEY=VALUE, and not a password: use --password-file")
    return name.strip(), typed_value(value.strip())


def _list_microphones() -> list[Device]:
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
            answer = input(f"{question}{f' [{printable(default)}]' if default else ''}: ").strip()
            if answer or default is not None:
                return answer or default or ""
    except EOFError:
        if default is None:
            raise UsageError(f"No answer came. Pass {flag}.") from None
        return default


def _confirms(question: str) -> bool:
    return _ask(f"{question} y/n", "", "n").lower() in ("y", "yes")


def _broker(arguments: Namespace, old: MqttSettings | None, asking: bool) -> dict[str, Any]:
    now = old or MqttSettings()
    host = arguments.broker or (_ask("MQTT broker", "--broker", now.host) if asking else now.host)
    username = arguments.username or (
        _ask("MQTT username", "--username", now.username or "") if asking else None
    )
    given = {"mqtt.port": arguments.port, "mqtt.username": username}
    changes = {"mqtt.host": host} if not old or host != now.host else {}
    changes |= {name: value for name, value in given.items() if value}
    if arguments.no_tls:
        changes["mqtt.tls"] = False
    elif host != now.host and now.tls is False:
        print("TLS is no longer turned off, since the broker is another. --no-tls turns it off.")
        changes["mqtt.tls"] = None
    return changes


def _password(file: Path | None, ask: bool) -> bytes:
    if file:
        return f"{read_password(file, '--password-file')}\n".encode()
    return getpass.getpass("MQTT password: ").encode() if ask and sys.stdin.isatty() else b""


def _microphone(devices: list[Device], wanted: str, asking: bool, is_new: bool) -> dict[str, Any]:
    if asking and not wanted and len(devices) > 1:
        wanted = _ask("Microphone: its number, or part of its name", "--microphone", "")
    if not wanted and not is_new:
        return {}
    if not (device := microphones.pick(devices, wanted)):
        if wanted:
            print(f"No microphone matches {wanted!r} now; the daemon will wait for it.")
        return {"microphone.device": wanted or None, "microphone.usb_port": None}
    named = microphones.lasting_name(device, devices)
    settings = {"microphone.device": named.device, "microphone.usb_port": named.usb_port}
    if array := recognise_array(device.name, device.channels):
        print(f"This looks like the array {array}, with which seats can be counted.")
        if asking and _confirms("Is it that very model?"):
            return settings | {"microphone.array": array}
        print(f"If it is, turn that on with --set microphone.array={array}")
    return settings


def _write(
    room_files: list[PlannedFile], unit_files: list[PlannedFile], arguments: Namespace
) -> None:
    changed = [file for file in room_files if not file.is_current()]
    for file in changed:
        agreed = arguments.force or arguments.set or not file.path.exists()
        if not (agreed or (sys.stdin.isatty() and _confirms(f"Change {printable(file.path)}?"))):
            raise HushcountError(f"{file.path} exists. Nothing was written; --force changes it.")
    for unit in unit_files:
        if not unit.path.exists() or (arguments.force and not unit.is_current()):
            changed.append(unit)
        elif not unit.is_current():
            print(f"Kept {unit.path}, which differs from this release's; --force refreshes it.")
    for file in changed:
        file.write()
        print(f"Wrote {printable(file.path)}")


def _print_next_steps(config: Path, is_new: bool) -> None:
    service = f"hushcount@{config.stem}"
    steps = [f"hushcount doctor --config {printable(shlex.quote(str(config)))}"]
    if not units.is_packaged():
        steps.append("systemctl daemon-reload")
    if units.GATEWAY_RUNNING.exists():
        steps.append("systemctl restart hushcount")
    else:
        steps.append(f"systemctl {'enable --now' if is_new else 'restart'} {service}")
    print("\nNext:", *steps, sep="\n  sudo ")
    if units.is_hidden_from_units():
        print(f"The service's sandbox hides {sys.executable}. Install hushcount in /opt instead.")
