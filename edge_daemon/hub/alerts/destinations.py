"""Where alerts go: a file of Apprise URLs. Each is a secret, so messages name only its line."""

import hashlib
import json
import logging
import re
from pathlib import Path

from apprise import Apprise, AppriseAsset, NotifyFormat, OverflowMode

from edge_daemon.errors import UsageError
from edge_daemon.hub.alerts.wording import Alert
from edge_daemon.mqtt.credentials import credential

_MAX_FILE_BYTES = 65_536
_MAX_URLS = 32
# A Slack channel's name also begins with #, but follows no space.
_COMMENT = re.compile(r"(^|\s)#.*")
_QUOTES = "\"'“”‘’"
_HTTP_STATUS = re.compile(r"\berror=(\d{3})\b")
# Apprise waits 4 s. A slower webhook would get each alert, and then get it again at every retry.
_ANSWER_S = 30

# Both quote URLs, or parts of them.
for _library in ("apprise", "urllib3"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
    logging.getLogger(_library).propagate = False


class Destination:
    def __init__(self, url: str, line: int) -> None:
        """Raises ValueError unless it is one URL that Apprise can use."""
        # With no time limit of its own, Apprise starts no thread that would hold up a stop.
        asset = AppriseAsset(
            app_id="hushcount", image_url_mask="", async_mode=False, service_timeout=0
        )
        self._apprise = Apprise(asset=asset)
        if " " in url or not url.isprintable() or not self._apprise.add(url):
            raise ValueError
        (service,) = self._apprise
        service.socket_read_timeout = max(service.socket_read_timeout, _ANSWER_S)
        if service.overflow_mode == OverflowMode.UPSTREAM:
            service.overflow_mode = OverflowMode.SPLIT  # or a long one would be refused for ever
        self.label = f"line {line} of alerts.urls_file ({service.service_name})"
        self.digest = hashlib.sha256(url.encode()).hexdigest()

    def send(self, alert: Alert) -> str | None:
        """Why it failed, or None. Given as text, a name can't become markup or a mention."""
        result = self._apprise.notify(alert.body, alert.title, alert.kind, NotifyFormat.TEXT)
        if result:
            return None
        cause = "The service can't be reached, or it refused the login or the recipient"
        if status := _HTTP_STATUS.search(" ".join(entry.message for entry in result.logs())):
            cause = f"The service answered with HTTP status {status[1]}"
        return f"Can't send alerts to {self.label}. {cause}."


def read_destinations(path: Path) -> list[Destination]:
    found: dict[str, Destination] = {}
    for number, line in enumerate(_read_text(path).splitlines(), 1):
        url = _COMMENT.sub("", line).strip().strip(_QUOTES)
        if not url or url in found:
            continue
        if len(found) == _MAX_URLS:
            raise UsageError(f"alerts.urls_file {path} has over {_MAX_URLS} URLs.")
        try:
            found[url] = Destination(url, number)
        except ValueError:
            raise UsageError(
                f"{path}, line {number}: this is not one Apprise URL, such as mailtos://... for "
                "email or jsons://... for a webhook. Give each URL a line, and write a space in "
                "it as %20. docs/alerts.md has examples."
            ) from None
    if not found:
        raise UsageError(f"alerts.urls_file {path} has no URL. Write one on each line.")
    return list(found.values())


def _read_text(path: Path) -> str:
    try:
        with credential(path).open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Can't read alerts.urls_file {path}: {error.strerror}.") from None
    if len(content) > _MAX_FILE_BYTES:
        raise UsageError(f"alerts.urls_file {path} is over 64 kB. Check the path.")
    try:
        return content.decode(json.detect_encoding(content)).rstrip("\x1a\0")
    except UnicodeError:
        raise UsageError(f"alerts.urls_file {path} is not UTF-8. Save it as UTF-8.") from None
