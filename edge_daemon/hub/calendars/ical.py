"""An iCalendar file or URL."""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Collection
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from zoneinfo import ZoneInfo

from edge_daemon.hub.calendars.booking import DAY_S, Booking, CalendarError, Throttled
from edge_daemon.hub.calendars.download import BUSY, MEGABYTE, download
from edge_daemon.mqtt.credentials import credential

MAX_MB = 20
CPU_LIMIT_S = 10
_WALL_LIMIT_S = 120
_MAX_URL_BYTES = 16_000
_URL = re.compile(r"(https?|webcals?)://\S.*", re.IGNORECASE)
# Google and Outlook stamp every event anew at each download.
_STAMP = re.compile(rb"DTSTAMP:\d{8}T\d{6}Z")
_SERVER = "The calendar's server"


@dataclass(frozen=True)
class _Expanded:
    digest: bytes
    start: int
    end: int
    bookings: list[Booking]
    fault: str | None


class ICalendarFeed:
    def __init__(
        self,
        cell: str,
        folder: Path,
        names: Collection[str],
        zone: ZoneInfo,
        parsers: threading.Semaphore,
    ) -> None:
        """`names` are the room's, by which it may appear among an event's attendees."""
        self._cell, self._folder = cell, folder
        self._names, self._zone, self._parsers = list(names), zone, parsers
        self._last: _Expanded | None = None

    def bookings(self, start: int, end: int) -> list[Booking]:
        content = self._content()
        digest = hashlib.sha256(_STAMP.sub(b"", content)).digest()
        last = self._last
        if not last or last.digest != digest or start < last.start or end > last.end:
            # A day more than was asked for, so that an unchanged calendar is parsed once a day.
            last = self._last = self._expand(content, digest, start, end + DAY_S)
        if last.fault:
            raise CalendarError(last.fault)
        return last.bookings

    def release(self, booking: Booking, note: str) -> None:
        raise CalendarError("An iCalendar file or URL can only be read.")

    def _content(self) -> bytes:
        if "://" in self._cell:
            return _fetch(self._cell)
        content = _read_file(self._folder / self._cell.replace("\\", "/"))
        text = content[:_MAX_URL_BYTES].decode(json.detect_encoding(content), "replace").strip()
        return _fetch(text) if _URL.fullmatch(text) else content

    def _expand(self, content: bytes, digest: bytes, start: int, end: int) -> _Expanded:
        """In a process of its own, which holds no lock of the hub's and which can be killed."""
        job = [start, end, self._zone.key, self._names, CPU_LIMIT_S]
        try:
            with self._parsers:
                child = subprocess.run(
                    [sys.executable, "-P", "-m", f"{__package__}.ical_process", json.dumps(job)],
                    input=content,
                    capture_output=True,  # a library's warning may quote the calendar
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    timeout=_WALL_LIMIT_S,
                )
        except (subprocess.TimeoutExpired, OSError):
            raise CalendarError("This machine is too busy to read the calendar.") from None
        if child.returncode > 0:
            raise CalendarError("The calendar's parser won't run. Install hushcount[hub] again.")
        if child.returncode < 0:
            why = (
                f"The calendar takes over {CPU_LIMIT_S} s to work out. "
                "Look for an event that repeats without end, or publish fewer events."
            )
            return _Expanded(digest, start, end, [], why)
        rows, fault = json.loads(child.stdout)
        return _Expanded(digest, start, end, [Booking(*row) for row in rows], fault)


def _fetch(url: str) -> bytes:
    if not _URL.fullmatch(url):
        raise CalendarError("A calendar's URL must start with https, http or webcal.")
    reply = download(_SERVER, "GET", re.sub(r"(?i)^webcals?", "https", url), MAX_MB)
    if reply.status in BUSY:
        raise Throttled(_SERVER, reply.retry_after_s)
    if reply.status != HTTPStatus.OK:
        raise CalendarError(
            f"{_SERVER} answered HTTP {reply.status}. Check that the calendar is still published "
            "at that URL, and any password in it."
        )
    return reply.data


def _read_file(path: Path) -> bytes:
    """No message names the file, since the cell could be a mistyped URL."""
    try:
        path = credential(path)
        # A pipe or a device would be read for ever.
        if not path.is_file():
            raise CalendarError(
                "The room's calendar is no URL, no address, and no file that the hub can find. "
                "A file's path starts from the folder of the list of rooms."
            )
        if path.stat().st_size > MAX_MB * MEGABYTE:
            raise CalendarError(f"The calendar's file is over {MAX_MB} MB. Export fewer events.")
        return path.read_bytes()
    except OSError as error:
        raise CalendarError(f"Can't read the calendar's file: {error.strerror}.") from None
