"""Mosquitto's password and ACL files. What the site added to either is kept."""

import hashlib
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Collection, Mapping, Sequence

# As mosquitto_passwd does. The passwords are random, so more rounds would add nothing.
_ROUNDS = 101
_SALT_BYTES = 12
_SALT = re.compile(r"\$7\$\d+\$([A-Za-z0-9+/]{16})\$")
_BEGIN = "# hushcount provision rewrites everything from here to its end mark."
_END = "# The end mark. Other logins can go below."


def password_text(before: str, passwords: Mapping[str, str], revoked: Collection[str]) -> str:
    lines = {line.partition(":")[0]: line for line in before.splitlines() if line.strip()}
    for user, password in passwords.items():
        # With its old salt, an unchanged password gives an unchanged line.
        old_salt = _SALT.search(lines.get(user, ""))
        if not old_salt or lines[user] != _password_line(user, password, b64decode(old_salt[1])):
            lines[user] = _password_line(user, password, os.urandom(_SALT_BYTES))
    return "".join(f"{line}\n" for user, line in lines.items() if user not in revoked)


def acl_text(before: str, rules: Mapping[str, Sequence[str]]) -> str:
    above, _, rest = before.partition(_BEGIN)
    below = rest.partition(_END)[2] or "\n"
    ours = "\n\n".join("\n".join([f"user {user}", *lines]) for user, lines in rules.items())
    return f"{above}{_BEGIN}\n\n{ours}\n\n{_END}{below}"


def _password_line(user: str, password: str, salt: bytes) -> str:
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _ROUNDS)
    return f"{user}:$7${_ROUNDS}${b64encode(salt).decode()}${b64encode(digest).decode()}"
