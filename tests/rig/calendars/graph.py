"""A stand-in for Microsoft's sign-in, and for Graph's calendarView and decline."""

from datetime import UTC, datetime
from urllib.parse import urlencode

from tests.rig.calendars.service import ORGANISER, TITLE, Meeting, Refusal, StandInService

TENANT, CLIENT_ID, SECRET = "example.org", "11111111-2222-3333-4444-555555555555", "s3cr~t.value"
_LOGIN = f"https://login.microsoftonline.com/{TENANT}"
_READERS = {"Calendars.ReadBasic.All", "Calendars.Read", "Calendars.ReadWrite"}
_PER_MAILBOX_IN_10_MINUTES = 10_000


class GraphStandIn(StandInService):
    HOSTS = "login.microsoftonline.com", "graph.microsoft.com"
    API_HOST, BAD_TOKEN = HOSTS[1], "InvalidAuthenticationToken"
    permission = "Calendars.ReadWrite"

    def refusal(self, status, code, headers=None):
        # Real messages quote addresses too.
        return Refusal(status, {"error": {"code": code, "message": ORGANISER}}, headers)

    def sign_in(self, request):
        if request.path[0] != TENANT:
            raise Refusal(400, {"error": "invalid_tenant", "error_codes": [90002]})
        if request.path[1:] == ["v2.0", ".well-known", "openid-configuration"]:
            return {
                "issuer": f"{_LOGIN}/v2.0",
                "authorization_endpoint": f"{_LOGIN}/oauth2/v2.0/authorize",
                "token_endpoint": f"{_LOGIN}/oauth2/v2.0/token",
            }
        if (request.method, request.path[1:]) != ("POST", ["oauth2", "v2.0", "token"]):
            raise Refusal(404, {})
        form = request.form()
        for name, value, status, error, code in (
            ("grant_type", "client_credentials", 400, "unsupported_grant_type", 70003),
            ("client_id", CLIENT_ID, 400, "unauthorized_client", 700016),
            ("client_secret", SECRET, 401, "invalid_client", 7000215),
            ("scope", "https://graph.microsoft.com/.default", 400, "invalid_scope", 1002012),
        ):
            if form.get(name) != value:
                raise Refusal(status, {"error": error, "error_codes": [code]})
        return self.new_token(self.permission)

    def call(self, request, permission):
        match request.method, request.path:
            case "GET", ["v1.0", "users", address, "calendarView"]:
                return self._view(request, self._mailbox(address, permission in _READERS))
            case "POST", ["v1.0", "users", address, "events", event_id, "decline"]:
                mailbox = self._mailbox(address, permission == "Calendars.ReadWrite")
                return self._decline(request, mailbox, event_id)
        raise self.refusal(400, "BadRequest")

    def _mailbox(self, address, is_allowed):
        if not is_allowed:
            raise self.refusal(403, "ErrorAccessDenied")
        if address not in self.rooms:
            raise self.refusal(404, "ErrorInvalidUser")
        if sum(address in each.path for each in self.recent(600)) > _PER_MAILBOX_IN_10_MINUTES:
            self.throttled += 1
            raise self.refusal(429, "ApplicationThrottled", {"Retry-After": "60"})
        return self.rooms[address]

    def _view(self, request, meetings):
        query = request.query
        try:
            start, end = (_seconds(query[name]) for name in ("startDateTime", "endDateTime"))
        except (KeyError, ValueError):
            raise self.refusal(400, "ErrorInvalidParameter") from None
        known = _event(Meeting(0, 0)).keys()
        wanted = {"id", *query["$select"].split(",")} if "$select" in query else known
        size = int(query.get("$top", 10))
        if wanted - known or not 1 <= size <= 1000 or start > end:
            raise self.refusal(400, "BadRequest")
        # A declined event leaves the calendar, unless the mailbox is set to show such events.
        shown = [meeting for meeting in meetings if meeting.note is None]
        found, skip = self.page(shown, start, end, int(query.get("$skip", 0)), size)
        body = {"value": [{name: _event(each)[name] for name in wanted} for each in found]}
        if skip:
            link = f"{request.url.partition('?')[0]}?{urlencode(query | {'$skip': skip})}"
            body["@odata.nextLink"] = link
        return 200, {}, body

    def _decline(self, request, meetings, event_id):
        body, event_id = request.json(), event_id.removeprefix("AAMk/").removesuffix("=")
        meeting = next((each for each in meetings if event_id in (each.id, each.series)), None)
        if not meeting or meeting.note is not None:
            raise self.refusal(404, "ErrorItemNotFound")
        responds = body.get("sendResponse", True)
        if (
            body.keys() - {"comment", "sendResponse", "proposedNewTime"}
            or meeting.rooms_own
            or meeting.cancelled
            or (responds and not meeting.wants_responses)
            or (not responds and body.get("comment"))
        ):
            raise self.refusal(400, "ErrorInvalidRequest")
        self.decline(meetings, event_id, body.get("comment", ""))
        return 202, {}, b""


def _seconds(text):
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _when(seconds):
    text = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.0000000"
    return {"dateTime": text, "timeZone": "UTC"}


def _event(meeting):
    response = "organizer" if meeting.rooms_own else "declined" if meeting.declined else "accepted"
    return {
        "id": f"AAMk/{meeting.id}=",  # ids may hold characters that a path must escape
        "subject": TITLE,
        "organizer": {"emailAddress": {"address": ORGANISER}},
        "start": _when(meeting.start),
        "end": _when(meeting.end),
        "isAllDay": meeting.all_day,
        "isCancelled": meeting.cancelled,
        "isOrganizer": meeting.rooms_own,
        "responseRequested": meeting.wants_responses,
        "responseStatus": {"response": response, "time": "0001-01-01T00:00:00Z"},
        "seriesMasterId": meeting.series and f"AAMk/{meeting.series}=",
        "showAs": "free" if meeting.free else "busy",
        "type": "occurrence" if meeting.series else "singleInstance",
    }
