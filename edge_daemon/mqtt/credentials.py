"""The password and the certificates that the config names."""

import os
import ssl
from functools import cache
from pathlib import Path
from typing import Any

from edge_daemon.errors import UsageError

_MAX_PASSWORD_BYTES = 65_535


class GatheringSocket(ssl.SSLSocket):
    """TLS shows each write's length. This can make several MQTT packets into one write."""

    gathered: bytearray | None = None

    def send(self, data: Any, flags: int = 0) -> int:
        if self.gathered is None:
            return super().send(data, flags)
        self.gathered += data
        return len(data)

    def send_gathered(self, timeout_s: float) -> None:
        gathered, self.gathered = self.gathered, None
        self.settimeout(timeout_s)
        self.sendall(gathered or b"")
        self.setblocking(False)


def read_password(path: Path, setting: str = "mqtt.password_file") -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MAX_PASSWORD_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Can't read {setting} {path}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"{setting} {path} is not UTF-8. Save it as UTF-8.") from None
    password = text.strip("\n")
    if not password or {"\n", "\0"} & set(password) or len(text.encode()) > _MAX_PASSWORD_BYTES:
        raise UsageError(f"{setting} {path} must hold the password alone, on one line.")
    return password


def credential(path: Path) -> Path:
    """The file itself, or systemd's copy of it if it is root's alone: see LoadCredential."""
    copies = os.environ.get("CREDENTIALS_DIRECTORY")
    if copies and not os.access(path, os.R_OK):
        path = Path(os.path.normpath(path.absolute()))
        for folder in _copied_folders(path):
            # systemd names a copy by its path below the folder.
            copy = Path(copies, "_".join(("secret", *path.relative_to(folder).parts)))
            if copy.exists():
                return copy
    return path


def _copied_folders(path: Path) -> list[Path]:
    """Those above this file that the unit may have had copied."""
    if named := os.environ.get("HUSHCOUNT_SECRETS"):
        return [folder for folder in path.parents if folder == Path(named)]
    # A unit that doesn't say copies `secrets`, or one room's folder in it.
    return [each for each in reversed(path.parents) if "secrets" in (each.name, each.parent.name)]


@cache  # a gateway's rooms share one store of CAs
def tls_context(ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    ca, cert, key = _pem("ca_file", ca), _pem("cert_file", cert), _pem("key_file", key)
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise UsageError(
            f"Can't use mqtt.ca_file {ca}: {error.strerror}. It must be a PEM file."
        ) from None
    # Python 3.13 refuses a CA without keyUsage. The chain and the name are still verified.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.sslsocket_class = GatheringSocket
    if cert:
        try:
            context.load_cert_chain(cert, key, password="")
        except OSError as error:
            raise UsageError(
                f"Can't use mqtt.cert_file and mqtt.key_file: {error.strerror}. "
                "They must be a PEM certificate and its key, with no passphrase."
            ) from None
    return context


def _pem(setting: str, path: Path | None) -> Path | None:
    if path is None:
        return None
    path = credential(path)
    # OpenSSL would read a device or a pipe for ever.
    if not os.path.isfile(path):  # noqa: PTH113, as Path.is_file raises for a closed folder
        raise UsageError(f"Can't read mqtt.{setting} {path}: no such file, or no permission.")
    return path
