"""The broker, and what is published to it."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from edge_daemon.config.names import check_topic_level
from edge_daemon.config.reader import Between, InvalidSetting, Verbatim

_PLAIN_PORT, _TLS_PORT = 1883, 8883
_MAX_CLIENT_ID = 128
_MAX_DNS_LABEL = 63


@dataclass(frozen=True)
class MqttSettings:
    host: str = "localhost"
    port: Annotated[int | None, Between(1, 65535)] = None
    username: Annotated[str | None, Verbatim] = None
    password: Annotated[str | None, Verbatim] = field(default=None, repr=False)
    password_file: Path | None = None
    tls: bool | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    topic_prefix: str = "hushcount"
    client_id: Annotated[str | None, Verbatim] = None
    retain: bool = True
    qos: Annotated[int, Between(0, 1)] = 1

    def __post_init__(self) -> None:
        if not _is_host(self.host):
            raise InvalidSetting("host", "must be a host name or address alone: no scheme or port")
        if self.password and self.password_file:
            raise InvalidSetting("password", "and password_file are both set; keep one")
        if (self.password or self.password_file) and not self.username:
            raise InvalidSetting("username", "is needed with a password")
        if self.key_file and not self.cert_file:
            raise InvalidSetting("key_file", "needs a cert_file")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise InvalidSetting("tls", "is false, but a certificate is set; remove one of them")
        if self.topic_prefix.startswith("$"):
            raise InvalidSetting("topic_prefix", "can't start with '$', which brokers reserve")
        for level in self.topic_prefix.split("/"):
            check_topic_level("topic_prefix", level)
        if self.client_id and not (
            self.client_id.isprintable() and len(self.client_id) <= _MAX_CLIENT_ID
        ):
            raise InvalidSetting(
                "client_id", f"must be at most {_MAX_CLIENT_ID} printable characters"
            )

    @property
    def uses_tls(self) -> bool:
        if self.tls is not None:
            return self.tls
        return bool(self.ca_file or self.cert_file) or not is_loopback(self.host)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (_TLS_PORT if self.uses_tls else _PLAIN_PORT)


@dataclass(frozen=True)
class OutputSettings:
    plain: bool = False
    home_assistant: bool = False
    sparkplug: bool = False
    summaries: bool = False
    summaries_only: bool = False
    diagnostics: bool = False

    def __post_init__(self) -> None:
        for live in ("plain", "home_assistant", "sparkplug"):
            if self.summaries_only and getattr(self, live):
                raise InvalidSetting(live, "publishes live state, which summaries_only forbids")


def _is_host(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        labels = host.removesuffix(".").replace("-", "a").replace("_", "a").split(".")
        return all(label.isalnum() and len(label) <= _MAX_DNS_LABEL for label in labels)
    return True


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
