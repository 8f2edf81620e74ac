"""What earlier runs of `provision` left in its folder, and what the site added by hand.

The files themselves say which is which, so a lost record or a run that was cut short hides no room.
"""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from edge_daemon.config import layout
from edge_daemon.config.layout import SECRETS
from edge_daemon.config.room import load_config
from edge_daemon.errors import UsageError
from edge_daemon.mqtt.credentials import read_password
from edge_daemon.rollout.mosquitto import AclFile, PasswordFile

# No host's name starts with an underscore, and no room's login holds a dot.
BROKER, HUB, RETIRED = "_broker", "_hub", "_retired"
HUB_LOGIN = "hushcount.hub"
RECORD = ".provisioned.json"
HEADING = "# From `hushcount provision`, which keeps edits made in its own folder.\n"
_OWN_TOPICS = re.compile(r"topic readwrite .*/([^/]+)/#")


class SiteFolder:
    def __init__(self, out: Path, listed: Collection[str]) -> None:
        """`listed` holds the logins of the rooms that are now on the list."""
        self.passwords = PasswordFile(out / BROKER / "passwords")
        self.acl = AclFile(out / BROKER / "acl", HUB_LOGIN)
        # The settings that each login's config was last given.
        self.record = _read_record(out / RECORD)
        in_acl = self._logins_between_the_marks()
        self._known = {*self.record, *in_acl}
        self._listed = listed

        self.hosts = sorted(path for path in out.glob("[!._]*") if path.is_dir())
        folders = [*self.hosts, out / RETIRED]
        configs = (path for folder in folders for path in folder.glob("[!.]*.yaml"))
        self.configs = _by_login(path for path in configs if self._is_provisioned(path))
        rooms = {*self._known, *self.configs, *listed}
        secrets = (path for folder in folders for path in folder.glob(f"{SECRETS}/*/"))
        self.secrets = _by_login(path for path in secrets if path.name in rooms)
        # The logins that `provision` made, and that the broker still knows.
        self.logins = {HUB_LOGIN, *in_acl, *filter(self._has_our_password, self.secrets)}

    def is_hand_made(self, login: str) -> bool:
        exists = login in self.passwords or login in self.acl.hand_made
        return exists and login not in self.logins

    def _logins_between_the_marks(self) -> set[str]:
        for login, rules in self.acl.provisioned.items():
            rooms = (own[1] for rule in rules if (own := _OWN_TOPICS.fullmatch(rule)))
            if login not in (HUB_LOGIN, *self.record, *map(layout.instance_name, rooms)):
                raise UsageError(
                    f"{self.acl.path}: the rules of {login!r} lie between the marks, "
                    "where they would be lost. Move them below the end mark."
                )
        return set(self.acl.provisioned)

    def _is_provisioned(self, config: Path) -> bool:
        login = config.stem
        if login in self.acl.hand_made and login not in self._known:
            return False  # it may have begun as a copy of another room's
        if HEADING.strip().encode() in config.read_bytes():
            return True
        if login in self._known or login in self._listed:
            with suppress(UsageError):
                return bool(load_config(config))
        return False

    def _has_our_password(self, login: str) -> bool:
        with suppress(UsageError):
            password = read_password(self.secrets[login] / layout.PASSWORD)
            return self.passwords.accepts(login, password)
        return False


def _by_login(paths: Iterable[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if (other := found.setdefault(path.stem, path)) != path:
            raise UsageError(f"{other} and {path} are of one room. Delete the one that is stale.")
    return found


def _read_record(path: Path) -> dict[str, dict[str, Any]]:
    if not path.exists():
        return {}
    try:
        return {login: dict(given) for login, given in json.loads(path.read_bytes()).items()}
    except (ValueError, TypeError, AttributeError):
        raise UsageError(f"{path} is damaged. Delete it: the passwords are not in it.") from None
