"""A room's mailbox in Microsoft 365, through Microsoft Graph."""

from dataclasses import dataclass, field
from datetime import datetime, time
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode
from zoneinfo import ZoneInfo

import msal
from icalendar.timezone import tzp

from edge_daemon.config.hub import MicrosoftSettings
from edge_daemon.host.clock import Clock
from edge_daemon.hub.calendars.booking import Booking, CalendarError
from edge_daemon.hub.calendars.cloud import PAGE_SIZE, CloudService, Json, span_to_ask_for
from edge_daemon.hub.calendars.download import HttpReply, download
from edge_daemon.mqtt.credentials import credential, read_password

_GRAPH = "https://graph.microsoft.com/"
_FIELDS = (
    "id,start,end,isAllDay,isCancelled,isOrganizer,responseRequested,responseStatus,showAs,type"
)
_ONE_OCCURRENCE = "singleInstance", "occurrence", "exception"


class Microsoft365(CloudService):
    name = "Microsoft 365"
    to_read = "Check the room's address, and that the app has Calendars.ReadBasic.All for it."
    to_release = "Check that the app has Calendars.ReadWrite for the room."

    def __init__(self, settings: MicrosoftSettings, zone: ZoneInfo, clock: Clock) -> None:
        super().__init__(clock)
        self._settings, self._zone = settings, zone
        self._app: Any = None
        self._last_token: str | None = None

    def calendar(self, address: str) -> "GraphCalendar":
        return GraphCalendar(self, f"{_GRAPH}v1.0/users/{quote(address, safe='@')}", self._zone)

    def _token(self, to_write: bool, rejected: str | None) -> str:
        self._app = self._app or self._new_app()
        if rejected and rejected == self._last_token:
            self._app.remove_tokens_for_client()
        answer = self._app.acquire_token_for_client([f"{_GRAPH}.default"])
        if "access_token" not in answer:
            self._app = None  # so that a mended secret is read
            codes = "".join(f" (AADSTS{int(code)})" for code in answer.get("error_codes", ()))
            raise CalendarError(
                f"Microsoft refused the hub's sign-in{codes}. Check calendars.microsoft.client_id, "
                "and that secret_file holds the value of a secret that has not expired."
            )
        self._last_token = str(answer["access_token"])
        return self._last_token

    def _new_app(self) -> Any:
        settings = self._settings
        secret = read_password(credential(settings.secret_file), "calendars.microsoft.secret_file")
        try:
            return msal.ConfidentialClientApplication(
                settings.client_id,
                secret.strip(),
                authority=f"https://login.microsoftonline.com/{settings.tenant}",
                instance_discovery=False,
                http_client=_MsalTransport(),
            )
        except ValueError:
            raise CalendarError(
                "Microsoft knows no such tenant. Check calendars.microsoft.tenant."
            ) from None


class _MsalTransport:
    def get(self, url: str, **options: Any) -> HttpReply:
        return self._send("GET", url, options)

    def post(self, url: str, **options: Any) -> HttpReply:
        return self._send("POST", url, options)

    def _send(self, method: str, url: str, options: dict[str, Any]) -> HttpReply:
        given: Json = {name: options.get(name) for name in ("params", "data", "headers")}
        reply = download("Microsoft's sign-in", method, url, **given)
        if reply.status >= HTTPStatus.TOO_MANY_REQUESTS and method == "GET":
            raise CalendarError("Microsoft's sign-in is not working. The hub will try again.")
        return reply


@dataclass(frozen=True)
class GraphCalendar:
    service: Microsoft365
    url: str = field(repr=False)
    zone: ZoneInfo

    def bookings(self, start: int, end: int) -> list[Booking]:
        since, until = span_to_ask_for(start, end)
        query = {
            "startDateTime": since,
            "endDateTime": until,
            "$select": _FIELDS,
            "$top": PAGE_SIZE,
        }
        url = f"{self.url}/calendarView?{urlencode(query, safe='$,:')}"
        events = self.service.items(url, "value", _next_link)
        return [self._booking(event) for event in events if _blocks_the_room(event)]

    def release(self, booking: Booking, note: str) -> None:
        assert booking.release_id
        url = f"{self.url}/events/{quote(booking.release_id, safe='')}/decline"
        self.service.request("POST", url, {"comment": note, "sendResponse": True})

    def _booking(self, event: Json) -> Booking:
        all_day = bool(event["isAllDay"])
        can_decline = (
            not all_day
            and event.get("type") in _ONE_OCCURRENCE
            and event.get("isOrganizer") is False
            # An organiser who asked for no responses would not get the note.
            and event.get("responseRequested") is not False
        )
        start, end = self._seconds(event["start"], all_day), self._seconds(event["end"], all_day)
        return Booking(start, end, all_day, event["id"] if can_decline else None)

    def _seconds(self, when: Json, all_day: bool) -> int:
        moment = datetime.fromisoformat(when["dateTime"])
        is_date = all_day and moment.time() == time.min
        if not (zone := self.zone if is_date else tzp.timezone(when["timeZone"])):
            raise CalendarError("Microsoft 365 gave a time in a zone that the hub doesn't know.")
        return int(moment.replace(tzinfo=zone).timestamp())


def _blocks_the_room(event: Json) -> bool:
    declined = (event.get("responseStatus") or {}).get("response") == "declined"
    return not (declined or event.get("isCancelled") or event.get("showAs") == "free")


def _next_link(page: Json) -> str | None:
    link: str | None = page.get("@odata.nextLink")
    if link and not link.startswith(_GRAPH):
        raise CalendarError(
            "Microsoft 365 named another server for the next page. Check the proxy."
        )
    return link
