"""How to reach the broker: address, credentials and TLS, and what each failure means."""

import os
import socket
import ssl
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.errors import UsageError

KEEPALIVE_S = 30
CONNECT_TIMEOUT_S = 5.0
_MAX_PASSWORD_BYTES = 65_535


class Broker:
    def __init__(self, settings: MqttSettings) -> None:
        self.host, self.port = settings.address
        self._username = settings.username
        self._password = _password(settings)
        self._tls = _tls_context(settings) if settings.uses_tls else None

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    def client(self, client_id: str | None = None) -> Client:
        """Not yet connected. Without an id, it gets one that can't evict any sensor."""
        client = Client(
            CallbackAPIVersion.VERSION2,
            client_id or f"hushcount{os.urandom(7).hex()}",
            reconnect_on_failure=False,
        )
        client.connect_timeout = CONNECT_TIMEOUT_S
        if self._username:
            client.username_pw_set(self._username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        return client

    def explain(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return (
                f"The certificate of the broker {self} is not trusted: {error.verify_message}. "
                "Set mqtt.ca_file to your CA, and check mqtt.host and this machine's clock."
            )
        if isinstance(error, ssl.SSLError):
            return (
                f"TLS with the broker {self} failed ({error.reason}). "
                "Check mqtt.port, mqtt.tls and the client certificate."
            )
        if isinstance(error, socket.gaierror):
            return f"The broker's name {self.host} does not resolve. Check mqtt.host and DNS."
        cause = getattr(error, "strerror", None) or error
        return f"Can't reach the broker {self}: {cause}. Check mqtt.host and mqtt.port."

    def explain_refusal(self, reason: object) -> str:
        if str(reason) in ("Not authorized", "Bad user name or password"):
            return (
                f"The broker {self} refused the login: wrong username or password. "
                "Check mqtt.username and mqtt.password_file."
            )
        return f"The broker {self} refused the connection: {reason}. Check its log."

    def explain_hang_up(self) -> str:
        return (
            f"The broker {self} did not answer the login. "
            "Check mqtt.port and mqtt.tls, and whether it wants a client certificate."
        )


def _password(settings: MqttSettings) -> str | None:
    if not settings.password_file:
        return settings.password
    path = _credential(settings.password_file)
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_PASSWORD_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Can't read mqtt.password_file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"mqtt.password_file {path} is not UTF-8. Save it as UTF-8.") from None
    password = text.strip("\n")
    if not password or "\n" in password or len(text.encode()) > _MAX_PASSWORD_BYTES:
        raise UsageError(f"mqtt.password_file {path} must hold the password alone, on one line.")
    return password


def _credential(path: Path) -> Path:
    """systemd hands a root-only file to the service as a copy; see the unit's LoadCredential."""
    if folder := os.environ.get("CREDENTIALS_DIRECTORY"):
        for copy in (Path(folder, f"secret_{path.name}"), Path(folder, path.name)):
            if copy.exists():
                return copy
    return path


def _tls_context(settings: MqttSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise UsageError(
            f"Can't use mqtt.ca_file {settings.ca_file}: {error.strerror}. It must be a PEM file."
        ) from None
    if settings.cert_file:
        try:
            key = _credential(settings.key_file) if settings.key_file else None
            context.load_cert_chain(_credential(settings.cert_file), key, password="")
        except OSError as error:
            raise UsageError(
                f"Can't use mqtt.cert_file and mqtt.key_file: {error.strerror}. "
                "They must be a PEM certificate and its key, with no passphrase."
            ) from None
    return context
