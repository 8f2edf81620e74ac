"""What Microsoft 365 and Google Workspace share: tokens, throttling and paging."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Any

from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import Clock, iso_time
from edge_daemon.hub.calendars.booking import (
    DAY_S,
    MAX_BOOKINGS,
    Calendar,
    CalendarError,
    Throttled,
    TooManyBookings,
)
from edge_daemon.hub.calendars.budget import RequestBudget
from edge_daemon.hub.calendars.download import BUSY, HttpReply, download

PAGE_SIZE = 1000
_MAX_PAGES = 100
# A read sits out short waits, and so keeps the pages that it has. The reader sees to long ones.
_BACKOFF_S = (1, 2, 4)
_LONGEST_WAIT_S = 10
_SIGN_IN_AGAIN_S = 10

Json = dict[str, Any]


def span_to_ask_for(start: int, end: int) -> tuple[str, str]:
    """An all-day event has no zone, so a service may place it up to a day from where we do."""
    return iso_time(start - DAY_S), iso_time(end + DAY_S)


class CloudService(ABC):
    """All of a site's rooms in one service share it."""

    name: str
    # What to do about a refusal to read, and about a refusal to release.
    to_read: str
    to_release: str

    def __init__(self, clock: Clock) -> None:
        self.budget = RequestBudget(clock)
        self._clock = clock
        self._lock = threading.Lock()
        self._refusal, self._refused_until = "", 0.0

    @abstractmethod
    def calendar(self, address: str) -> Calendar: ...

    @abstractmethod
    def _token(self, to_write: bool, rejected: str | None) -> str:
        """A cached token, unless it is near its end or is the `rejected` one."""

    def _is_busy(self, reply: HttpReply) -> bool:
        return reply.status in BUSY

    def items(self, url: str, key: str, next_url: Callable[[Json], str | None]) -> Iterator[Json]:
        """Those under `key`, from every page."""
        asked, count = {url}, 0
        while True:
            page = self._get(url).json()
            if (count := count + len(page[key])) > MAX_BOOKINGS:
                raise TooManyBookings
            yield from page[key]
            if not (following := next_url(page)):
                return
            if following in asked or len(asked) == _MAX_PAGES:
                raise CalendarError(f"{self.name} sends pages without end. The hub will try again.")
            asked.add(url := following)
            self.budget.spend_one_more()

    def _get(self, url: str) -> HttpReply:
        for backoff_s in _BACKOFF_S:
            try:
                return self.request("GET", url)
            except Throttled as error:
                if error.retry_after_s > _LONGEST_WAIT_S:
                    raise
                time.sleep(error.retry_after_s or backoff_s)
                self.budget.spend_one_more()
        return self.request("GET", url)

    def request(self, method: str, url: str, body: Json | None = None) -> HttpReply:
        to_write = method != "GET"
        token = self._sign_in(to_write)
        reply = self._send(method, url, body, token)
        if reply.status == HTTPStatus.UNAUTHORIZED:
            self.budget.spend_one_more()
            reply = self._send(method, url, body, self._sign_in(to_write, rejected=token))
        if reply.status < HTTPStatus.MULTIPLE_CHOICES:
            return reply
        if self._is_busy(reply):
            raise Throttled(self.name, reply.retry_after_s)
        fix = self.to_release if to_write else self.to_read
        if reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            fix = "The fault is at its end."
        what = "release the booking" if to_write else "give the room's calendar"
        raise CalendarError(f"{self.name} would not {what} (HTTP {reply.status}). {fix}")

    def _send(self, method: str, url: str, body: Json | None, token: str) -> HttpReply:
        headers = {"Authorization": f"Bearer {token}"}
        return download(self.name, method, url, headers=headers, json=body, allow_redirects=False)

    def _sign_in(self, to_write: bool, rejected: str | None = None) -> str:
        """One room signs in for all. If that fails, the others don't try straight after it."""
        with self._lock:
            if self._clock.monotonic() >= self._refused_until:
                try:
                    return self._token(to_write, rejected)
                except HushcountError as error:
                    if to_write:  # reading may still be allowed
                        raise CalendarError(str(error)) from None
                    self._refusal = str(error)
                    self._refused_until = self._clock.monotonic() + _SIGN_IN_AGAIN_S
            raise CalendarError(self._refusal)
