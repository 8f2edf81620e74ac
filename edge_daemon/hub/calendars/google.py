"""A room's resource calendar in Google Workspace."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

from google.auth.exceptions import GoogleAuthError
from google.oauth2 import service_account

from edge_daemon.config.hub import GoogleSettings
from edge_daemon.host.clock import Clock
from edge_daemon.hub.calendars.booking import Booking, CalendarError
from edge_daemon.hub.calendars.cloud import PAGE_SIZE, CloudService, Json, span_to_ask_for
from edge_daemon.hub.calendars.download import HttpReply, download
from edge_daemon.mqtt.credentials import credential

_CALENDARS = "https://www.googleapis.com/calendar/v3/calendars"
_WRITE_SCOPE = "https://www.googleapis.com/auth/calendar.events"
_READ_SCOPE = f"{_WRITE_SCOPE}.readonly"
# `self` marks the room. Nothing here names anybody.
_FIELDS = (
    "nextPageToken,"
    "items(id,status,start,end,transparency,recurrence,"
    "organizer(self),attendees(self,responseStatus))"
)
_RATE_LIMITS = b"rateLimitExceeded", b"userRateLimitExceeded", b"quotaExceeded"


class GoogleWorkspace(CloudService):
    name = "Google Calendar"
    to_read = (
        "Check the room's address, that its calendar is shared with the hub's account, "
        "and that the Calendar API is enabled."
    )
    to_release = "Set calendars.google.act_as to a user who may change the room's events."

    def __init__(self, settings: GoogleSettings, zone: ZoneInfo, clock: Clock) -> None:
        super().__init__(clock)
        self._settings, self._zone = settings, zone
        self._credentials: dict[str, Any] = {}

    def calendar(self, address: str) -> "GoogleCalendar":
        return GoogleCalendar(self, address, self._zone)

    def _is_busy(self, reply: HttpReply) -> bool:
        is_limited = any(reason in reply.data for reason in _RATE_LIMITS)
        return super()._is_busy(reply) or (reply.status == HTTPStatus.FORBIDDEN and is_limited)

    def _token(self, to_write: bool, rejected: str | None) -> str:
        scope = _WRITE_SCOPE if to_write else _READ_SCOPE
        credentials = self._credentials.get(scope)
        if not credentials or not credentials.valid or credentials.token == rejected:
            credentials = self._read_key(scope)
            try:
                credentials.refresh(_transport)
            except GoogleAuthError:
                raise CalendarError(
                    "Google refused the hub's sign-in. Check that the key has not been deleted, "
                    "that this machine's clock is right, and that any delegation grants the scope "
                    f"{scope.rpartition('/')[2]}."
                ) from None
            self._credentials[scope] = credentials
        return str(credentials.token)

    def _read_key(self, scope: str) -> Any:
        path = self._settings.key_file
        try:
            key = json.loads(credential(path).read_bytes())
            return service_account.Credentials.from_service_account_info(
                key, scopes=[scope], subject=self._settings.act_as
            )
        except OSError as error:
            why = f"Can't read calendars.google.key_file {path}: {error.strerror}."
        except (ValueError, AttributeError, GoogleAuthError):
            why = f"calendars.google.key_file {path} must be a service account's JSON key."
        raise CalendarError(why)


def _transport(url: str, method: str, body: bytes, headers: Json, **_: object) -> HttpReply:
    return download("Google's sign-in", method, url, data=body, headers=headers)


@dataclass(frozen=True)
class GoogleCalendar:
    service: GoogleWorkspace
    address: str = field(repr=False)
    zone: ZoneInfo

    def bookings(self, start: int, end: int) -> list[Booking]:
        since, until = span_to_ask_for(start, end)
        query = {
            "timeMin": since,
            "timeMax": until,
            "singleEvents": "true",
            "maxResults": PAGE_SIZE,
            "fields": _FIELDS,
        }
        url = f"{self._events_url()}?{urlencode(query)}"

        def next_url(page: Json) -> str | None:
            token = page.get("nextPageToken")
            return f"{url}&{urlencode({'pageToken': token})}" if token else None

        events = self.service.items(url, "items", next_url)
        return [self._booking(event) for event in events if _blocks_the_room(event)]

    def release(self, booking: Booking, note: str) -> None:
        assert booking.release_id
        url = f"{self._events_url()}/{quote(booking.release_id, safe='')}?sendUpdates=all&fields=id"
        answer = {"email": self.address, "responseStatus": "declined", "comment": note}
        # Without `attendeesOmitted`, this list would replace the guests.
        self.service.request("PATCH", url, {"attendeesOmitted": True, "attendees": [answer]})

    def _events_url(self) -> str:
        return f"{_CALENDARS}/{quote(self.address, safe='')}/events"

    def _booking(self, event: Json) -> Booking:
        all_day = "dateTime" not in event["start"]
        is_guest = _rooms_answer(event) and not event.get("organizer", {}).get("self")
        can_decline = is_guest and not all_day and not event.get("recurrence")
        start, end = self._seconds(event["start"]), self._seconds(event["end"])
        return Booking(start, end, all_day, event["id"] if can_decline else None)

    def _seconds(self, when: Json) -> int:
        moment = datetime.fromisoformat(when.get("dateTime") or when["date"])
        if not moment.tzinfo:
            is_zoned = "dateTime" in when and "timeZone" in when
            moment = moment.replace(tzinfo=ZoneInfo(when["timeZone"]) if is_zoned else self.zone)
        return int(moment.timestamp())


def _rooms_answer(event: Json) -> str | None:
    guests = event.get("attendees", ())
    return next((guest.get("responseStatus") for guest in guests if guest.get("self")), None)


def _blocks_the_room(event: Json) -> bool:
    return not (
        event.get("status") == "cancelled"
        or event.get("transparency") == "transparent"
        or _rooms_answer(event) == "declined"
    )
