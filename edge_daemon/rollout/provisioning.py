"""From a list of rooms and a template to a folder for each machine, the broker and the hub.

Everything is planned and checked before anything is written. A record of the settings that each
file was last given lets a later run apply only what differs, so that edits made here survive.
"""

import json
import os
import re
import secrets
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from edge_daemon.config import layout
from edge_daemon.config.gateway import MAX_ROOMS
from edge_daemon.config.hub import HubConfig
from edge_daemon.config.layout import SECRETS
from edge_daemon.config.reader import Settings, read_settings
from edge_daemon.config.room import Config
from edge_daemon.config.sheets import is_workbook
from edge_daemon.config.spreadsheet import ListedRoom, read_rooms
from edge_daemon.errors import UsageError
from edge_daemon.messages.topics import Topics
from edge_daemon.mqtt.acl import acl_lines, opens_every_room
from edge_daemon.mqtt.credentials import read_password
from edge_daemon.rollout.editing import BadChange, changed_text
from edge_daemon.rollout.files import PlannedFile, make_folder
from edge_daemon.rollout.site_folder import HEADING, HUB, HUB_LOGIN, RECORD, RETIRED, SiteFolder
from edge_daemon.rollout.template import Template, setting_named_by
from edge_daemon.rollout.values import read_text, settings_in

_PASSWORD_BYTES = 24
# Unless the template, the list or an edit says otherwise. Summaries fill the hub's gaps.
_ROOM_DEFAULTS = {"outputs.summaries": True}
# In the record, for a setting that is being changed. It equals no setting's value.
_UNSURE = {"unsure": True}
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
    # The settings that each login's config was given: while the files are written, and after.
    record_meanwhile: dict[str, dict[str, Any]] = field(default_factory=dict)
    record: dict[str, dict[str, Any]] = field(default_factory=dict)

    def add(self, file: PlannedFile) -> None:
        if self.files.setdefault(file.path, file) != file:
            raise BadChange(f"two different files would become {file.path}; rename one.")

    def carry_out(self) -> list[str]:
        """Returns the folders that changed. If it is cut short, any later run sets all right."""
        self._write_record(self.record_meanwhile)
        for source, target in self.moves.items():
            make_folder(target.parent)
            source.rename(target)
        stale = [file for file in self.files.values() if not file.is_current()]
        for file in stale:
            file.write()
        self._write_record(self.record)
        changed = [*self.moves, *self.moves.values(), *(file.path for file in stale)]
        return sorted({path.relative_to(self.out).parts[0] for path in changed})

    def _write_record(self, record: dict[str, dict[str, Any]]) -> None:
        file = PlannedFile(self.out / RECORD, json.dumps(record, indent=1).encode(), secret=True)
        if not file.is_current():
            file.write()


def plan_site(rooms: Path, template: Path, out: Path, rotate: Collection[str] | None) -> SitePlan:
    """`rotate` names the rooms that get new passwords. If it is empty, every login does."""
    plan = SitePlan(out)
    rows = read_rooms(rooms, plan.notes.append, is_used=setting_named_by)
    if unknown := sorted(set(rotate or ()) - {row.room for row in rows}):
        raise UsageError(f"{rooms} has no room {unknown[0]!r}, so its password can't be rotated.")
    earlier = SiteFolder(out, {layout.instance_name(row.room) for row in rows})
    planner = _Planner(plan, earlier, Template(template), rotate)
    hub = planner.add_hub(rooms)
    # GW and gw are one machine, where the push of an emptied folder would delete the other's rooms.
    spellings = {folder.name.lower(): folder.name for folder in earlier.hosts}
    for row in rows:
        try:
            planner.add_calendar_secret(row, rooms.parent)
            host = _host(row)
            planner.add_room(row, spellings.setdefault(host.lower(), host), hub)
        except BadChange as error:
            raise UsageError(f"{rooms}, line {row.line} ({row.room}): {error}") from None
    planner.finish(hub)
    plan.notes += _warnings(rows, plan.hosts)
    return plan


class _Planner:
    def __init__(
        self,
        plan: SitePlan,
        earlier: SiteFolder,
        template: Template,
        rotate: Collection[str] | None,
    ) -> None:
        self.plan, self._out = plan, plan.out
        self._earlier, self._template, self._rotate = earlier, template, rotate
        self._passwords: dict[str, str] = {}
        self._rules: dict[str, list[str]] = {}
        plan.record_meanwhile |= earlier.record
        plan.record |= earlier.record

    def add_hub(self, rooms: Path) -> HubConfig:
        folder, password = self._out / HUB, Path(SECRETS, layout.PASSWORD)
        self._add_password(HUB_LOGIN, None, folder / password, folder / password)
        content = rooms.read_bytes()
        name = "rooms.xlsx" if is_workbook(content) else "rooms.csv"
        self.plan.add(PlannedFile(folder / name, content))
        settings, path = self._template.for_hub() | {"rooms": name}, folder / "hub.yaml"
        try:
            return self._add_config(HUB_LOGIN, HubConfig, settings, {}, password, path, path)
        except BadChange as error:
            raise UsageError(f"The hub's config, which comes from the template: {error}") from None

    def add_calendar_secret(self, row: ListedRoom, folder: Path) -> None:
        """A file under `secrets/` beside the list goes to the hub, unless it was put there."""
        cell = Path(os.path.normpath((row.calendar or "").replace("\\", "/")))
        if cell.parts[:1] != (SECRETS,):
            return
        source, target = folder / cell, self._out / HUB / cell
        if source.is_file():
            self.plan.add(PlannedFile(target, source.read_bytes(), secret=True))
        elif not target.is_file():
            raise BadChange(f"its calendar is to be copied from {source}, but that is no file.")

    def add_room(self, row: ListedRoom, host: str, hub: HubConfig) -> None:
        login, folder = layout.instance_name(row.room), self._out / host
        topics = Topics(hub.mqtt.topic_prefix, hub.site, row.room)
        self._check_login(login, topics)
        password = layout.password_file(row.room)
        self._move(login, folder)
        kept = self._earlier.secrets.get(login, folder / password.parent) / password.name
        self._add_password(login, row.room, kept, folder / password)
        settings = self._template.for_room(row)
        path = folder / layout.config_file(row.room)
        source = self._earlier.configs.get(login, path)
        config = self._add_config(login, Config, settings, _ROOM_DEFAULTS, password, source, path)
        if config.topics != topics:
            raise BadChange(
                f"it would publish under {config.topics}, but the hub looks under {topics}. "
                "Give every room the hub's mqtt.topic_prefix and site."
            )
        self._rules[login] = acl_lines(config.topics, config.outputs, config.inputs)
        self.plan.hosts.setdefault(host, []).append(config)
        if len(self.plan.hosts[host]) > MAX_ROOMS:
            raise BadChange(f"{host} would have over {MAX_ROOMS} rooms, the most that it can run.")

    def finish(self, hub: HubConfig) -> None:
        earlier = self._earlier
        self._rules[HUB_LOGIN] = [f"topic read {hub.mqtt.topic_prefix}/{hub.site}/#"]
        rooms = {*earlier.logins, *earlier.configs, *earlier.secrets}
        retired = rooms - set(self._passwords)
        for login in sorted(retired):
            if self._move(login, self._out / RETIRED) or login in earlier.logins:
                self.plan.notes.append(
                    f"{login} is no longer listed: its login is revoked, "
                    f"and any files of its own are in {self._out / RETIRED}."
                )
        self.plan.add(earlier.passwords.changed(self._passwords, retired & earlier.logins))
        self.plan.add(earlier.acl.changed(self._rules))

    def _check_login(self, login: str, topics: Topics) -> None:
        acl, passwords = self._earlier.acl, self._earlier.passwords
        rules = acl.hand_made.get(login, [])
        if self._earlier.is_hand_made(login) or any(opens_every_room(r, topics) for r in rules):
            raise BadChange(
                f"it would take over the login {login!r}, which was made by hand. Give the room "
                f"another id, or rename that login in {passwords.path} and {acl.path}."
            )

    def _move(self, login: str, folder: Path) -> bool:
        """Brings a room's config and secrets to this folder, if they lie in another."""
        places = (
            (self._earlier.configs.get(login), folder / f"{login}.yaml"),
            (self._earlier.secrets.get(login), folder / SECRETS / login),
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
        defaults: Mapping[str, Any],
        password: Path,
        source: Path,
        path: Path,
    ) -> Settings:
        settings = settings | self._attach(settings, path.parent, password.parent)
        settings |= {"mqtt.username": login, **layout.password_settings(password)}
        present, before = {}, {}
        if source.exists():
            read_settings(source, schema)
            present, before = settings_in(read_text(source)), self._earlier.record.get(login, {})
        names = settings | before
        changes = {n: settings.get(n) for n in names if settings.get(n) != before.get(n)}
        self.plan.record_meanwhile[login] = before | dict.fromkeys(changes, _UNSURE)
        self.plan.record[login] = settings
        if not before and (unexplained := sorted({*present} - {*settings, *defaults})):
            self.plan.notes.append(
                f"{path} keeps {', '.join(unexplained)}. With no record of earlier runs, "
                "that is taken for your own edit; if it isn't, delete it there."
            )
        after = present | changes
        changes |= {name: value for name, value in defaults.items() if after.get(name) is None}
        config, text = changed_text(source, schema, changes, HEADING)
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
    if exposed := [row.room for row in rows if "://" in (row.calendar or "")]:
        notes.append(
            f"Every user of the hub's machine can read the calendar URL of {', '.join(exposed)}. "
            f"Put each URL in a file under {SECRETS}/, and name that file in the list."
        )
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
