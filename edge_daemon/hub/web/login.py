"""Who may see the page: a file of Argon2 hashes, and limited attempts."""

import asyncio
import hmac
import logging
import re
import secrets
from collections import deque
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from argon2 import PasswordHasher, extract_parameters
from argon2.exceptions import InvalidHashError, VerificationError

from edge_daemon.errors import UsageError
from edge_daemon.host.atomic_write import write_atomically
from edge_daemon.host.clock import Clock

log = logging.getLogger(__name__)

MIN_PASSWORD = 10
LOCKOUT_S = 300
FAILURES_OF_ONE_USER = 5  # at one address
# Fewer than from all, so that one machine that tries many names can't shut everybody out.
FAILURES_FROM_ONE_ADDRESS = 50
FAILURES_FROM_ALL = 100
_MAX_FILE_CHARACTERS = 1_000_000
_NAME = re.compile(r"[A-Za-z0-9._@-]{1,64}")
# OWASP's figures for Argon2id. The library's 64 MiB would double the hub's memory.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19_456, parallelism=1)


class TooManyAttempts(Exception):
    pass


class _Failure(NamedTuple):
    time: float
    name: str
    address: str


def read_users(path: Path) -> dict[str, str]:
    """Each user's hash."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MAX_FILE_CHARACTERS)
    except OSError as error:
        raise UsageError(
            f"Can't read web.users_file {path}: {error.strerror}. "
            "`hushcount hub --config FILE --set-password NAME` makes it."
        ) from None
    return _parse_users(path, text)


@lru_cache(maxsize=1)  # the file is read for every request
def _parse_users(path: Path, text: str) -> dict[str, str]:
    users = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            name, _, hashed = line.partition(":")
            if not (_NAME.fullmatch(name) and _is_hash(hashed)):
                raise UsageError(
                    f"{path}, line {number}: this is not a name and an Argon2 hash. "
                    "Delete the line, and use --set-password."
                )
            users[name] = hashed
    return users


def set_password(path: Path, name: str, password: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError("A user's name takes up to 64 of A-Z, a-z, 0-9 and . _ @ -")
    if len(password) < MIN_PASSWORD:
        raise UsageError(f"The password must have at least {MIN_PASSWORD} characters.")
    users = (read_users(path) if path.exists() else {}) | {name: _HASHER.hash(_bytes(password))}
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    text = "".join(f"{user}:{hashed}\n" for user, hashed in users.items())
    write_atomically(path, text.encode(), secret=True)


class Logins:
    def __init__(self, path: Path, clock: Clock) -> None:
        if not read_users(path):
            raise UsageError(f"web.users_file {path} is empty. Add a user with --set-password.")
        self.problem: str | None = None
        self._path = path
        self._clock = clock
        # So that an unknown name takes as long to refuse as a wrong password.
        self._decoy = _HASHER.hash(secrets.token_bytes())
        self._failures: deque[_Failure] = deque()
        self._one_at_a_time = asyncio.Lock()
        # By hash. A script sends its password with every request, and must not cost a hash each.
        self._known_good: dict[str, str] = {}

    def users(self) -> dict[str, str]:
        """As the file is now. A broken one lets nobody in: its edit may have removed a user."""
        try:
            users, self.problem = read_users(self._path), None
        except UsageError as error:
            if str(error) != self.problem:
                log.warning("%s Until then, nobody can use the page.", error)
            users, self.problem = {}, str(error)
        return users

    async def check(self, name: str, password: str, address: str) -> bool:
        hashed = self.users().get(name, self._decoy)
        if self.problem:
            return False
        async with self._one_at_a_time:
            if self._is_locked(name, address):
                raise TooManyAttempts
            digest = hmac.new(self._decoy.encode(), _bytes(password), "sha256").hexdigest()
            if not hmac.compare_digest(digest, self._known_good.get(hashed, "")):
                try:
                    await asyncio.to_thread(_HASHER.verify, hashed, _bytes(password))
                except VerificationError:
                    self._failures.append(_Failure(self._clock.monotonic(), name, address))
                    return False
            self._known_good[hashed] = digest
            return True

    def _is_locked(self, name: str, address: str) -> bool:
        while self._failures and self._clock.monotonic() - self._failures[0].time > LOCKOUT_S:
            self._failures.popleft()
        names = [failure.name for failure in self._failures if failure.address == address]
        return (
            names.count(name) >= FAILURES_OF_ONE_USER
            or len(names) >= FAILURES_FROM_ONE_ADDRESS
            or len(self._failures) >= FAILURES_FROM_ALL
        )


def _is_hash(text: str) -> bool:
    try:
        return text.isascii() and bool(extract_parameters(text))
    except InvalidHashError:
        return False


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
