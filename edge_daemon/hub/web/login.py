"""Who may see the page: a file of Argon2 hashes, limited attempts, and signed cookies."""

import asyncio
import hmac
import re
import secrets
from collections import deque
from pathlib import Path

from argon2 import PasswordHasher, extract_parameters
from argon2.exceptions import InvalidHashError, VerificationError

from edge_daemon.errors import UsageError
from edge_daemon.host.atomic_write import write_atomically
from edge_daemon.host.clock import Clock

MIN_PASSWORD = 10
SESSION_S = 30 * 86_400
LOCKOUT_S = 300
FAILURES_FROM_ONE_ADDRESS = 5
FAILURES_FROM_ALL = 100
_MAX_FILE_CHARACTERS = 1_000_000
_NAME = re.compile(r"[A-Za-z0-9._@-]{1,64}")
# OWASP's figures for Argon2id. The library's 64 MiB would double the hub's memory.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19_456, parallelism=1)


class TooManyAttempts(Exception):
    pass


def read_users(path: Path) -> dict[str, str]:
    """Each user's hash."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = file.read(_MAX_FILE_CHARACTERS).splitlines()
    except OSError as error:
        raise UsageError(
            f"Can't read web.users_file {path}: {error.strerror}. "
            "`hushcount hub --config FILE --set-password NAME` makes it."
        ) from None
    users = {}
    for number, line in enumerate(map(str.strip, lines), 1):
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
        self._users = read_users(path)
        if not self._users:
            raise UsageError(f"web.users_file {path} is empty. Add a user with --set-password.")
        self._clock = clock
        # So that an unknown name takes as long to refuse as a wrong password.
        self._decoy = _HASHER.hash(secrets.token_bytes())
        self._failures: deque[tuple[float, str]] = deque()
        self._one_at_a_time = asyncio.Lock()
        # A script sends its password with every request, and must not cost a hash each time.
        self._known_good: dict[str, str] = {}

    async def check(self, name: str, password: str, address: str) -> bool:
        async with self._one_at_a_time:
            now = self._clock.monotonic()
            while self._failures and now - self._failures[0][0] > LOCKOUT_S:
                self._failures.popleft()
            from_here = sum(origin == address for _, origin in self._failures)
            if from_here >= FAILURES_FROM_ONE_ADDRESS or len(self._failures) >= FAILURES_FROM_ALL:
                raise TooManyAttempts
            digest = _sign(self._decoy, password)
            if not hmac.compare_digest(digest, self._known_good.get(name, "")):
                hashed = self._users.get(name, self._decoy)
                try:
                    await asyncio.to_thread(_HASHER.verify, hashed, _bytes(password))
                except VerificationError:
                    self._failures.append((now, address))
                    return False
            self._known_good[name] = digest
            return True

    def session(self, name: str) -> str:
        """Signed with the user's salted hash: it outlives a restart, but not the password."""
        claim = f"{name}:{int(self._clock.wall()) + SESSION_S}"
        return f"{claim}:{_sign(self._users[name], claim)}"

    def user_of(self, session: str) -> str | None:
        claim, _, signature = session.rpartition(":")
        name, _, expiry = claim.partition(":")
        if name in self._users:
            genuine = hmac.compare_digest(
                _bytes(signature), _bytes(_sign(self._users[name], claim))
            )
            if genuine and self._clock.wall() < int(expiry):
                return name
        return None


def _is_hash(text: str) -> bool:
    try:
        return text.isascii() and bool(extract_parameters(text))
    except InvalidHashError:
        return False


def _sign(key: str, text: str) -> str:
    return hmac.new(key.encode(), _bytes(text), "sha256").hexdigest()


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
