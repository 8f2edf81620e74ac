"""From a list of rooms and a template to a folder for each machine, the broker and the hub.

Everything is planned and checked before anything is written. A record of the settings that each
file was last given lets a later run apply only what differs, so that edits made here survive.
"""

import json
import re
import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edge_daemon.config.hub import HubConfig
from edge_daemon.config.reader import Settings
from edge_daemon.config.room import Config
from edge_daemon.config.spreadsheet import ListedRoom, read_rooms
from edge_daemon.errors import UsageError
from edge_daemon.mqtt.acl import acl_lines
from edge_daemon.mqtt.credentials import read_password
from edge_daemon.rollout import layout, mosquitto
from edge_daemon.rollout.editing import BadChange, changed_text
from edge_daemon.rollout.files import SECRETS, PlannedFile, make_folder
from edge_daemon.rollout.template import Template, setting_named_by

# No host's name starts with an underscore, and no room's login holds a dot.
BROKER, HUB, RETIRED = "_broker", "_hub", "_retired"
HUB_LOGIN = "hushcount.hub"
_PASSWORD_BYTES = 24
_RECORD = ".provisioned.json"
_HEADING = "# From `hushcount provision`, which keeps edits made in its own folder.\n"
# Settings that name a file, and whether that file is secret.
_ATTACHMENTS = {
    "model": False,
    "mqtt.ca_file": False,
    "mqtt.cert_file": True,
    "mqtt.key_file": True,
}


@dataclass
class SitePlan:
    out: Path
    hosts: dict[str, list[Config]] = field(default_factory=dict)
    moves: dict[Path, Path] = field(default_factory=dict)
    files: dict[Path, PlannedFile] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, file: PlannedFile) -> None:
        if self.files.setdefault(file.path, file) != file:
            raise BadChange(f"two different files would become {file.path}; rename one.")

    def carry_out(self) -> list[str]:
        """Returns the folders that changed."""
        for source, target in self.moves.items():
            make_folder(target.parent)
            source.rename(target)
        stale = [file for file in self.files.values() if not file.is_current()]
        for file in stale:
            file.write()
        changed = [*self.moves, *self.moves.values(), *(file.path for file in stale)]
        return sorted({path.relative_to(self.out).parts[0] for path in changed} - {_RECORD})


def plan_site(rooms: Path, template: Path, out: Path, rotate: Collection[str] | None) -> SitePlan:
    """`rotate` names the rooms that get new passwords. If it is empty, every login does."""
    rows = read_rooms(rooms)
    if unknown := sorted(set(rotate or ()) - {row.room for row in rows}):
        raise UsageError(f"{rooms} has no room {unknown[0]!r}, so its password can't be rotated.")
    planner = _Planner(Template(template), out, rotate)
    spellings: dict[str, str] = {}
    for row in rows:
        try:
            host = _host(row)
            planner.add_room(row, spellings.setdefault(host.lower(), host))
        except BadChange as error:
            raise UsageError(f"{rooms}, line {row.line} ({row.room}): {error}") from None
    planner.add_hub(rooms)
    planner.finish()
    planner.plan.notes += _warnings(rows, planner.plan.hosts)
    return planner.plan


class _Planner:
    def __init__(self, template: Template, out: Path, rotate: Collection[str] | None) -> None:
        self.plan = SitePlan(out)
        self._template, self._out, self._rotate = template, out, rotate
        self._record = _read_record(out / _RECORD)
        # Find the files of earlier runs' rooms. Files that provision didn't write are never moved.
        configs = (path for path in out.glob("*/*.yaml") if path.parent.name != HUB)
        folders = (path for path in out.glob(f"*/{SECRETS}/*") if path.is_dir())
        self._configs = {path.stem: path for path in configs if path.stem in self._record}
        self._secrets = {path.name: path for path in folders if path.name in self._record}
        self._passwords: dict[str, str] = {}
        self._rules: dict[str, list[str]] = {}

    def add_room(self, row: ListedRoom, host: str) -> None:
        login, folder = layout.instance_name(row.room), self._out / host
        password = layout.password_file(row.room)
        self._move(login, folder)
        kept = self._secrets.get(login, folder / password.parent) / password.name
        self._add_password(login, row.room, kept, folder / password)
        settings = self._template.for_room(row)
        path = folder / layout.config_file(row.room)
        source = self._configs.get(login, path)
        config = self._add_config(login, Config, settings, password, source, path)
        self._rules[login] = acl_lines(config.topics, config.outputs, config.inputs)
        self.plan.hosts.setdefault(host, []).append(config)

    def add_hub(self, rooms: Path) -> None:
        folder, password = self._out / HUB, Path(SECRETS, "password")
        self._add_password(HUB_LOGIN, None, folder / password, folder / password)
        self.plan.add(PlannedFile(folder / "rooms.csv", rooms.read_bytes()))
        settings, path = self._template.for_hub() | {"rooms": "rooms.csv"}, folder / "hub.yaml"
        hub = self._add_config(HUB_LOGIN, HubConfig, settings, password, path, path)
        self._rules[HUB_LOGIN] = [f"topic read {hub.mqtt.topic_prefix}/{hub.site}/#"]

    def finish(self) -> None:
        retired = sorted(set(self._record) - set(self._passwords))
        for login in retired:
            if self._move(login, self._out / RETIRED):
                self.plan.notes.append(
                    f"{login} is no longer listed: its login is revoked, "
                    f"and its files are in {self._out / RETIRED}."
                )
        passwords, acl = self._out / BROKER / "passwords", self._out / BROKER / "acl"
        for path, text in (
            (passwords, mosquitto.password_text(_text(passwords), self._passwords, retired)),
            (acl, mosquitto.acl_text(_text(acl), self._rules)),
            # Written last, so that the next run finishes an interrupted one.
            (self._out / _RECORD, json.dumps(self._record, indent=1)),
        ):
            self.plan.add(PlannedFile(path, text.encode(errors="surrogateescape"), secret=True))

    def _move(self, login: str, folder: Path) -> bool:
        """Brings a room's config and secrets to this folder, if they lie in another."""
        places = (
            (self._configs.get(login), folder / f"{login}.yaml"),
            (self._secrets.get(login), folder / SECRETS / login),
        )
        moves = {source: target for source, target in places if source and source != target}
        for source, target in moves.items():
            if target.exists():
                raise UsageError(f"{source} and {target} are of one room. Delete one of them.")
        self.plan.moves |= moves
        return bool(moves)

    def _add_password(self, login: str, room: str | None, kept: Path, path: Path) -> None:
        rotating = self._rotate is not None and (not self._rotate or room in self._rotate)
        is_new = rotating or not kept.exists()
        self._passwords[login] = (
            secrets.token_hex(_PASSWORD_BYTES) if is_new else read_password(kept)
        )
        self.plan.add(PlannedFile(path, f"{self._passwords[login]}\n".encode(), secret=True))

    def _add_config(
        self,
        login: str,
        schema: type[Settings],
        settings: dict[str, Any],
        password: Path,
        source: Path,
        path: Path,
    ) -> Settings:
        settings = settings | self._attach(settings, path.parent, password.parent)
        settings |= {"mqtt.username": login, **layout.password_settings(password)}
        before = self._record.get(login, {}) if source.exists() else {}
        names = settings | before
        changes = {n: settings.get(n) for n in names if settings.get(n) != before.get(n)}
        config, text = changed_text(source, schema, changes, _HEADING)
        self._record[login] = settings
        self.plan.add(PlannedFile(path, text.encode()))
        return config

    def _attach(self, settings: dict[str, Any], folder: Path, private: Path) -> dict[str, str]:
        """A file named by a relative path travels with the config. Others are the host's own."""
        renamed = {}
        for name, secret in _ATTACHMENTS.items():
            if not settings.get(name) or str(settings[name]).startswith(("/", "~")):
                continue
            source = self._template.folder / str(settings[name])
            if not source.is_file():
                raise BadChange(f"{name} is to be copied from {source}, but there is no such file.")
            target = (private if secret else Path()) / source.name
            self.plan.add(PlannedFile(folder / target, source.read_bytes(), secret))
            renamed[name] = str(target)
        return renamed


def _host(row: ListedRoom) -> str:
    host = row.host or layout.instance_name(row.room).lstrip("_")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,252}", host, re.ASCII):
        raise BadChange(
            f"the host {host!r} must be one machine's name or IPv4 address, such as pi-3."
        )
    return host


def _warnings(rows: list[ListedRoom], hosts: dict[str, list[Config]]) -> list[str]:
    notes = []
    headings = {heading for row in rows for heading in row.others}
    if ignored := sorted(heading for heading in headings if not setting_named_by(heading)):
        notes.append(f"These columns name no setting, and were ignored: {', '.join(ignored)}.")
    if 0 < len(hostless := [row.room for row in rows if not row.host]) < len(rows):
        notes.append(f"With no host, each of these has its own folder: {', '.join(hostless)}.")
    for host, configs in hosts.items():
        uses = Counter((c.microphone.device, c.microphone.usb_port) for c in configs)
        if max(uses.values()) > 1:
            notes.append(
                f"Rooms on {host} name the same microphone, which `run` will refuse. "
                "Tell them apart in a column headed usb_port."
            )
    return notes


def _read_record(path: Path) -> dict[str, dict[str, Any]]:
    try:
        return {login: dict(given) for login, given in json.loads(_text(path) or "{}").items()}
    except (ValueError, TypeError, AttributeError):
        raise UsageError(f"{path} is damaged. Delete it: the passwords are not in it.") from None


def _text(path: Path) -> str:
    return path.read_text("utf-8", "surrogateescape") if path.exists() else ""
