"""hushcount init"""

import getpass
import hashlib
import os
import re
import shlex
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from edge_daemon.bundled import EXAMPLE_CONFIG, UNIT
from edge_daemon.cli.arguments import number_between
from edge_daemon.cli.terminal import printable, silence_c_libraries
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.config.reader import InvalidSetting
from edge_daemon.config.room import Config
from edge_daemon.ear.devices import Device, choose, input_devices
from edge_daemon.ear.source import NoMicrophone
from edge_daemon.errors import HushcountError, UsageError

_CONFIG_DIR = Path("/etc/hushcount")
_UNIT_PROGRAM = "/opt/hushcount/bin/hushcount"


@dataclass(frozen=True, repr=False)
class _File:
    path: Path
    content: bytes
    mode: int = 0o644


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--site")
    parser.add_argument("--room", help="a permanent id, such as meeting-3")
    parser.add_argument("--broker", metavar="HOST", help="default: localhost")
    parser.add_argument("--port", type=number_between(1, 65535, int))
    parser.add_argument("--no-tls", action="store_true")
    parser.add_argument("--username")
    parser.add_argument("--password-file", type=Path, help="copied to where the service finds it")
    parser.add_argument("--microphone", help="part of its name; default: the only USB one")
    parser.add_argument("--config-dir", type=Path, default=_CONFIG_DIR, help="default: %(default)s")
    parser.add_argument(
        "--unit-dir", type=Path, default=Path("/etc/systemd/system"), help="default: %(default)s"
    )
    parser.add_argument("--force", action="store_true", help="overwrite files that differ")


def main(arguments: Namespace) -> int:
    silence_c_libraries()
    devices = _list_microphones()
    asking = not (arguments.site and arguments.room)
    site = arguments.site or _ask("Site, such as hq", "--site")
    room = arguments.room or _ask("Room id, such as meeting-3", "--room")
    host = arguments.broker or (
        _ask("MQTT broker", "--broker", "localhost") if asking else "localhost"
    )
    username = arguments.username or (_ask("MQTT username", "--username", "") if asking else "")
    wanted = arguments.microphone or ""
    if asking and not wanted and len(devices) > 1:
        wanted = _ask("Microphone: its number, or part of its name", "--microphone", "")

    instance, folder = instance_name(room), arguments.config_dir.absolute()
    files = []
    mqtt = {"host": host, "port": arguments.port, "username": username}
    if arguments.no_tls:
        mqtt["tls"] = False
    if password := _password(arguments.password_file, asking and bool(username)):
        files.append(_File(folder / "secrets" / instance / "password", password, 0o600))
        mqtt["password_file"] = str(files[0].path)
    mqtt = {key: value for key, value in mqtt.items() if value not in (None, "")}
    try:
        Config(site, room, mqtt=MqttSettings(**mqtt))
    except InvalidSetting as error:
        raise UsageError(f"{error}.") from None
    settings = {
        "site": site,
        "room": room,
        "microphone": _microphone(devices, wanted),
        "mqtt": mqtt,
    }
    config_path = folder / f"{instance}.yaml"
    files.append(_File(config_path, _config_text(settings).encode()))
    files.append(_File(arguments.unit_dir / UNIT.name, _unit_text(folder).encode()))
    _write(files, arguments.force)

    print(f"\nNext:\n  sudo hushcount doctor --config {printable(shlex.quote(str(config_path)))}")
    print(f"  sudo systemctl daemon-reload\n  sudo systemctl enable --now hushcount@{instance}")
    if Path(sys.executable).parts[1] in ("home", "root", "tmp"):
        print(f"The service's sandbox hides {sys.executable}. Install hushcount in /opt instead.")
    return 0


def instance_name(room: str) -> str:
    """The room's id if a unit's name can hold it; otherwise a unique stand-in."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", room).lstrip("-")
    return safe if safe == room else f"{safe}{hashlib.sha256(os.fsencode(room)).hexdigest()[:6]}"


def _list_microphones() -> list[Device]:
    try:
        devices = input_devices()
    except (UsageError, NoMicrophone) as error:
        print(error)
        return []
    print("Microphones:" if devices else "No microphone is free now; the daemon will wait for one.")
    for number, device in enumerate(devices, 1):
        print(f"  {number}. {printable(device)}")
    return devices


def _ask(question: str, flag: str, default: str | None = None) -> str:
    try:
        while True:
            answer = input(f"{question}{f' [{default}]' if default else ''}: ").strip()
            if answer or default is not None:
                return answer or default or ""
    except EOFError:
        if default is None:
            raise UsageError(f"No answer came. Pass {flag}.") from None
        return default


def _password(file: Path | None, ask: bool) -> bytes:
    if file:
        return file.read_bytes()
    return getpass.getpass("MQTT password: ").encode() if ask and sys.stdin.isatty() else b""


def _microphone(devices: list[Device], wanted: str) -> dict[str, str]:
    numbered = {str(number): device for number, device in enumerate(devices, 1)}
    usb = [device for device in devices if device.usb_port]
    if wanted in numbered:
        device = numbered[wanted]
    elif any(wanted.casefold() in device.name.casefold() for device in devices if wanted):
        try:
            device = choose(devices, MicrophoneSettings(wanted))
        except NoMicrophone as error:
            raise UsageError(f"{error} Or give its number.") from None
    elif wanted:
        print(f"No microphone matches {wanted!r} now; the daemon will wait for it.")
        return {"device": wanted}
    elif len(usb) > 1:
        raise UsageError("There are several USB microphones. Pass --microphone NUMBER.")
    elif usb:
        device = usb[0]
    else:
        return {}
    # Card numbers change between boots; ports and names don't.
    name = re.sub(r" ?\(hw:\d+,\d+\)$", "", device.name)
    return {"usb_port": device.usb_port} if device.usb_port else {"device": name}


def _config_text(settings: dict[str, Any]) -> str:
    chosen = {key: value for key, value in settings.items() if value}
    text = yaml.safe_dump(chosen, sort_keys=False, allow_unicode=True, width=float("inf"))
    return f"# Every setting is described in {EXAMPLE_CONFIG}\n{text}"


def _unit_text(config_dir: Path) -> str:
    if not re.fullmatch(r"[\w/.+-]+", f"{config_dir}{sys.executable}"):
        raise UsageError(
            f"A unit can't safely name {config_dir} or {sys.executable}. "
            "Use paths of letters, digits and / . _ + - alone."
        )
    unit = UNIT.read_text().replace(str(_CONFIG_DIR), str(config_dir))
    return unit.replace(_UNIT_PROGRAM, f"{sys.executable} -m edge_daemon")


def _write(files: list[_File], force: bool) -> None:
    try:
        changed = [f for f in files if not f.path.exists() or f.path.read_bytes() != f.content]
        for file in changed:
            if file.path.exists() and not force and not _may_overwrite(file.path):
                raise HushcountError(
                    f"{file.path} exists. Nothing was written; --force overwrites it."
                )
        for file in changed:
            file.path.parent.mkdir(parents=True, exist_ok=True)
            file.path.touch(file.mode)
            file.path.chmod(file.mode)
            file.path.write_bytes(file.content)
            print(f"Wrote {printable(file.path)}")
    except PermissionError as error:
        raise HushcountError(
            f"Can't write {error.filename}. Use sudo, or --config-dir and --unit-dir."
        ) from None


def _may_overwrite(path: Path) -> bool:
    return sys.stdin.isatty() and _ask(f"Overwrite {path}? y/n", "--force", "n").lower() in (
        "y",
        "yes",
    )
