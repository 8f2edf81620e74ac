"""Mosquitto's password and ACL files. What the site added to either is kept."""

import hashlib
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from edge_daemon.errors import UsageError
from edge_daemon.rollout.files import PlannedFile

# As mosquitto_passwd does. The passwords are random, so more rounds would add nothing.
_ROUNDS = 101
_SALT_BYTES = 12
_SALT = re.compile(r"\$7\$\d+\$([A-Za-z0-9+/]{16})\$")
_BEGIN = "# hushcount provision rewrites everything from here to its end mark."
_END = "# The end mark. Other logins can go below."


class PasswordFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        lines = _text(path).splitlines()
        self._lines = {line.partition(":")[0]: line for line in lines if line.strip()}

    def __contains__(self, user: str) -> bool:
        return user in self._lines

    def accepts(self, user: str, password: str) -> bool:
        salt = _SALT.search(line := self._lines.get(user, ""))
        return salt is not None and line == _password_line(user, password, b64decode(salt[1]))

    def changed(self, passwords: Mapping[str, str], revoked: Collection[str]) -> PlannedFile:
        lines = self._lines | {
            user: _password_line(user, password, os.urandom(_SALT_BYTES))
            for user, password in passwords.items()
            if not self.accepts(user, password)
        }
        kept = (line for user, line in lines.items() if user not in revoked)
        return _planned(self.path, "".join(f"{line}\n" for line in kept))


class AclFile:
    """Two marks divide it. The rules between them are `provision`'s, and the rest the site's."""

    def __init__(self, path: Path, own_login: str) -> None:
        """`own_login` is in every file that `provision` wrote, so such a file needs its marks."""
        self.path = path
        text = _text(path)
        marks = re.findall(f"{re.escape(_BEGIN)}|{re.escape(_END)}", text)
        if (marks or own_login in _rules_by_user(text)) and marks != [_BEGIN, _END]:
            raise UsageError(
                f"{path} has a mark missing, moved or repeated, so your own rules can't be told "
                f"from the rooms'. Put the line '{_BEGIN}' above the rooms' rules, and "
                f"'{_END}' below those of the hub, once each."
            )
        self._above, _, rest = text.partition(_BEGIN)
        between, _, self._below = rest.partition(_END)
        self.provisioned = _rules_by_user(between)
        self.hand_made = _rules_by_user(self._above + self._below)

    def changed(self, rules: Mapping[str, Sequence[str]]) -> PlannedFile:
        ours = "\n\n".join("\n".join([f"user {user}", *lines]) for user, lines in rules.items())
        above = self._above and self._above.removesuffix("\n") + "\n"
        below = self._below or "\n"
        return _planned(self.path, f"{above}{_BEGIN}\n\n{ours}\n\n{_END}{below}")


def _rules_by_user(text: str) -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    current: list[str] = []
    for line in map(str.strip, text.splitlines()):
        if user := re.fullmatch(r"user\s+(.+)", line):
            current = rules.setdefault(user[1], [])
        elif line.startswith("topic"):
            current.append(line)
    return rules


def _password_line(user: str, password: str, salt: bytes) -> str:
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _ROUNDS)
    return f"{user}:$7${_ROUNDS}${b64encode(salt).decode()}${b64encode(digest).decode()}"


def _text(path: Path) -> str:
    return path.read_text("utf-8", "surrogateescape") if path.exists() else ""


def _planned(path: Path, text: str) -> PlannedFile:
    return PlannedFile(path, text.encode(errors="surrogateescape"), secret=True)
