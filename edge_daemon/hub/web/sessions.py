"""Which browsers are signed in. A file carries that, and each sign-out, through a restart."""

import hashlib
import json
import logging
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from edge_daemon.host.atomic_write import write_atomically
from edge_daemon.host.clock import Clock

log = logging.getLogger(__name__)

SESSION_S = 30 * 86_400
MAX_SESSIONS_A_USER = 1000
# A page asks every second, which is too often to write down.
_RENEW_AFTER_S = 86_400


class SignedIn(NamedTuple):
    user: str
    password_digest: str  # of the user's hash, so that a new password ends the session
    renewed: float


class Sessions:
    """`users` gives each user's hash. The file holds only digests, so it signs nobody in."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self._path = path
        self._clock = clock
        self._open = _read(path)

    def begin(self, user: str, users: Mapping[str, str]) -> str:
        """Returns the token for the browser's cookie."""
        own = [key for key, session in self._open.items() if session.user == user]
        if len(own) >= MAX_SESSIONS_A_USER:
            del self._open[min(own, key=lambda key: self._open[key].renewed)]
        token = secrets.token_urlsafe()
        self._open[_digest(token)] = SignedIn(user, _digest(users[user]), self._clock.wall())
        self._save()
        return token

    def holds(self, token: str, users: Mapping[str, str]) -> bool:
        session = self._open.get(_digest(token))
        return (
            session is not None
            and session.password_digest == _digest(users.get(session.user, ""))
            and self._clock.wall() - session.renewed < SESSION_S
        )

    def renew_if_due(self, token: str) -> bool:
        session, now = self._open.get(key := _digest(token)), self._clock.wall()
        if session is None or abs(now - session.renewed) < _RENEW_AFTER_S:
            return False
        self._open[key] = session._replace(renewed=now)
        self._save()
        return True

    def end(self, token: str) -> None:
        if self._open.pop(_digest(token), None):
            self._save()

    def _save(self) -> None:
        oldest = self._clock.wall() - SESSION_S
        self._open = {key: kept for key, kept in self._open.items() if kept.renewed > oldest}
        try:
            write_atomically(self._path, json.dumps(self._open).encode(), secret=True)
        except OSError as error:
            log.warning(
                "Can't write %s: %s. A restart will undo this sign-in or sign-out.",
                self._path,
                error.strerror,
            )


def _read(path: Path) -> dict[str, SignedIn]:
    try:
        return {
            key: SignedIn(str(user), str(password_digest), float(renewed))
            for key, (user, password_digest, renewed) in json.loads(path.read_bytes()).items()
        }
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError, AttributeError):
        log.warning("Can't read %s, so everybody must sign in again.", path)
        return {}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
