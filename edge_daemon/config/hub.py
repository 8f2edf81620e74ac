"""The hub's config file."""

import ipaddress
import os
import re
from dataclasses import dataclass, field, replace
from datetime import time
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

from edge_daemon.config.mqtt import MqttSettings, is_loopback
from edge_daemon.config.names import check_topic_level
from edge_daemon.config.reader import Between, InvalidSetting, Verbatim, read_settings

BACNET_PORT = 47808
_MAX_DEVICE_ID = 4_194_302  # the next is BACnet's wildcard
# So that the longest notice still fits one page.
MAX_NOTICE_CHARACTERS = 200
_ORIGIN = re.compile(r"https?://(\*\.)?[A-Za-z0-9.-]+(:[0-9]+)?/?")


@dataclass(frozen=True)
class HistorySettings:
    # A PostgreSQL URL, which may hold a password, or the path of an SQLite file.
    database: str = field(default="history.sqlite", repr=False)
    password_file: Path | None = None
    keep_days: Annotated[int, Between(1, 3660)] = 400
    # Like `database`, it is relative to the state folder. `load_hub_config` fills it in.
    backup_folder: str | None = None

    def __post_init__(self) -> None:
        if "://" in self.database and not self.is_postgresql:
            raise InvalidSetting("database", "must be a file's path or a postgresql:// URL")
        if self.backup_folder and self.is_postgresql:
            raise InvalidSetting("backup_folder", "is for SQLite; back up PostgreSQL with pg_dump")

    @property
    def is_postgresql(self) -> bool:
        return self.database.startswith(("postgresql://", "postgres://"))


@dataclass(frozen=True)
class WebSettings:
    host: str = "127.0.0.1"
    port: Annotated[int, Between(1, 65535)] = 8080
    users_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    trusted_proxies: tuple[str, ...] = ()
    frame_origins: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not is_loopback(self.host) and not self.users_file:
            raise InvalidSetting(
                "host",
                "is not loopback, so the page needs a login: set web.users_file, "
                "then run `hushcount hub --config FILE --set-password NAME`",
            )
        if self.key_file and not self.cert_file:
            raise InvalidSetting("key_file", "needs a cert_file")
        for origin in self.frame_origins:
            if not _ORIGIN.fullmatch(origin):
                raise InvalidSetting(
                    "frame_origins",
                    f"holds {origin!r}; give origins with no path, such as https://example.org:8123",
                )
        self.proxy_networks()

    def proxy_networks(self) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
        try:
            return [ipaddress.ip_network(proxy, strict=False) for proxy in self.trusted_proxies]
        except ValueError:
            raise InvalidSetting(
                "trusted_proxies", "takes addresses or networks, such as 127.0.0.1 or 192.0.2.0/24"
            ) from None


@dataclass(frozen=True)
class BacnetSettings:
    address: str
    device_id: Annotated[int, Between(0, _MAX_DEVICE_ID)]
    port: Annotated[int, Between(1, 65535)] = BACNET_PORT

    def __post_init__(self) -> None:
        try:
            usable = not ipaddress.IPv4Interface(self.address).ip.is_unspecified
        except ValueError:
            usable = False
        if not usable or "/" not in self.address:
            raise InvalidSetting(
                "address", "must be this machine's IPv4 address and prefix, such as 192.0.2.10/24"
            )


@dataclass(frozen=True)
class MicrosoftSettings:
    tenant: Annotated[str, Verbatim]
    client_id: Annotated[str, Verbatim]
    secret_file: Path

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9.-]*", self.tenant):
            raise InvalidSetting("tenant", "must be the tenant's id or domain, such as example.org")


@dataclass(frozen=True)
class GoogleSettings:
    key_file: Path
    # The user whom the service account acts as, under domain-wide delegation.
    act_as: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class CalendarSettings:
    microsoft: MicrosoftSettings | None = None
    google: GoogleSettings | None = None


@dataclass(frozen=True)
class AlertSettings:
    urls_file: Path
    after_minutes: Annotated[float, Between(0, 1440)] = 5


@dataclass(frozen=True)
class BookingSettings:
    grace_minutes: Annotated[int, Between(1, 120)] = 15
    release: bool = False


@dataclass(frozen=True)
class WorkingHours:
    start: time = time(8)
    end: time = time(18)

    def __post_init__(self) -> None:
        for key in ("start", "end"):
            if getattr(self, key).minute % 15:
                raise InvalidSetting(key, "must be on a quarter of an hour")


@dataclass(frozen=True)
class NoticeSettings:
    """The site's own words in each room's notice for occupants."""

    purpose: str | None = None
    contact: str | None = None
    access: str | None = None

    def __post_init__(self) -> None:
        for key, text in vars(self).items():
            if text and len(text) > MAX_NOTICE_CHARACTERS:
                raise InvalidSetting(
                    key, f"must be at most {MAX_NOTICE_CHARACTERS} characters, to fit on the page"
                )


@dataclass(frozen=True)
class HubConfig:
    site: Annotated[str, Verbatim]
    mqtt: MqttSettings = MqttSettings()
    rooms: Path | None = None
    state_folder: Path | None = None  # `load_hub_config` fills it in
    time_zone: ZoneInfo | None = None
    working_hours: WorkingHours = WorkingHours()
    bookings: BookingSettings = BookingSettings()
    history: HistorySettings = HistorySettings()
    web: WebSettings = WebSettings()
    notice: NoticeSettings = NoticeSettings()
    alerts: AlertSettings | None = None
    bacnet: BacnetSettings | None = None
    calendars: CalendarSettings = CalendarSettings()

    def __post_init__(self) -> None:
        check_topic_level("site", self.site)


def load_hub_config(path: Path) -> HubConfig:
    config = read_settings(path, HubConfig)
    # Under systemd the config's folder is read-only, and the unit grants a folder for state.
    folder = config.state_folder or Path(os.environ.get("STATE_DIRECTORY") or path.parent)
    config = replace(config, state_folder=folder)
    if config.history.is_postgresql:
        return config
    history = config.history
    database = folder / os.path.expanduser(history.database)  # noqa: PTH111
    backups = database.parent / "backups"
    if history.backup_folder:
        backups = folder / os.path.expanduser(history.backup_folder)  # noqa: PTH111
    history = replace(history, database=str(database), backup_folder=str(backups))
    return replace(config, history=history)
