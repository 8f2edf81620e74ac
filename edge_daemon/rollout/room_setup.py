"""What `init` does: turn an installer's answers into one room's files."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edge_daemon.bundled import EXAMPLE_CONFIG
from edge_daemon.config import layout
from edge_daemon.config.arrays import recognise_array
from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.config.room import Config, load_config
from edge_daemon.ear.devices import SoundDevice
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.rollout import microphones, units
from edge_daemon.rollout.editing import changed_text
from edge_daemon.rollout.files import PlannedFile

# The Debian package's copy stays in one place when Python is upgraded.
_PACKAGED_EXAMPLE = Path("/usr/share/doc/hushcount/config/hushcount.yaml")


class RoomSetup:
    """Gathers changes to a new or existing room. Nothing is written before `write`."""

    def __init__(self, folder: Path, room: str, tell: Callable[[str], None]) -> None:
        self._folder, self._room, self._tell = folder, room, tell
        self._path = folder / layout.config_file(room)
        self._secrets: list[PlannedFile] = []
        self.is_new = not self._path.exists()
        self.old_broker = MqttSettings() if self.is_new else load_config(self._path).mqtt
        self.changes: dict[str, Any] = {}

    def set_names(self, site: str | None) -> None:
        if site:
            self.changes["site"] = site
        self.changes["room"] = self._room

    def set_broker(self, host: str, port: int | None, username: str | None, no_tls: bool) -> None:
        moved = host != self.old_broker.host
        if self.is_new or moved:
            self.changes["mqtt.host"] = host
        if port:
            self.changes["mqtt.port"] = port
        if username:
            self.changes["mqtt.username"] = username
        if no_tls:
            self.changes["mqtt.tls"] = False
        elif moved and self.old_broker.tls is False:
            self.changes["mqtt.tls"] = None
            self._tell(
                "TLS is no longer turned off, since the broker is another. --no-tls turns it off."
            )

    def set_password(self, password: str) -> None:
        file = layout.password_file(self._room)
        self._secrets = [PlannedFile(self._folder / file, f"{password}\n".encode(), secret=True)]
        self.changes |= layout.password_settings(file)

    def set_microphone(self, devices: list[SoundDevice], wanted: str) -> str | None:
        """Returns the known array that the chosen microphone seems to be, if any."""
        if not wanted and not self.is_new:
            return None
        if not (device := microphones.pick(devices, wanted)):
            if wanted:
                self._tell(f"No microphone matches {wanted!r} now; the daemon will wait for it.")
            self.changes |= {"microphone.device": wanted or None, "microphone.usb_port": None}
            return None
        named = microphones.lasting_name(device, devices)
        self.changes |= {"microphone.device": named.device, "microphone.usb_port": named.usb_port}
        return recognise_array(device.name, device.channels)

    def write(
        self, unit_dir: Path | None, refresh_units: bool, may_change: Callable[[Path], bool]
    ) -> None:
        """Writes nothing unless the config is valid and each existing file may be changed."""
        files = [file for file in (*self._secrets, self._config_file()) if not file.is_current()]
        for file in files:
            if file.path.exists() and not may_change(file.path):
                raise HushcountError(
                    f"{file.path} exists. Nothing was written; --force changes it."
                )
        for unit in units.unit_files(self._folder, unit_dir):
            if unit.is_current():
                continue
            if refresh_units or not unit.path.exists():
                files.append(unit)
            else:
                self._tell(
                    f"Kept {unit.path}, which differs from this release's; --force refreshes it."
                )
        for file in files:
            file.write()
            self._tell(f"Wrote {file.path}")

    def next_commands(self) -> list[str]:
        commands = [f"hushcount doctor --config {shlex.quote(str(self._path))}"]
        if not units.is_packaged():
            commands.append("systemctl daemon-reload")
        if units.GATEWAY_RUNNING.exists():
            return [*commands, "systemctl restart hushcount"]
        verb = "enable --now" if self.is_new else "restart"
        return [*commands, f"systemctl {verb} hushcount@{self._path.stem}"]

    def _config_file(self) -> PlannedFile:
        example = _PACKAGED_EXAMPLE if units.is_packaged() else EXAMPLE_CONFIG
        heading = f"# Every setting is described in {example}\n"
        config, text = changed_text(self._path, Config, self.changes, heading)
        if config.room != self._room:
            raise UsageError(
                "A room's id also names its files. Run init with the new --room instead."
            )
        return PlannedFile(self._path, text.encode())
