"""A stand-in for Google's token endpoint, and for Calendar's events.list and events.patch."""

import re
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.rig.calendars.service import ORGANISER, TITLE, Meeting, Refusal, StandInService

ACCOUNT, DELEGATE = "hub@project.iam.gserviceaccount.com", "rooms@example.org"
_TOKEN_URL = "https://oauth2.googleapis.com/token"
_SCOPE = "https://www.googleapis.com/auth/calendar.events"
_PER_USER_IN_A_MINUTE = 600
_CALENDARS_ZONE = ZoneInfo("America/New_York")


@cache
def _private_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def key_file():
    pem = _private_key().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return {
        "type": "service_account",
        "private_key": pem.decode(),
        "client_email": ACCOUNT,
        "token_uri": _TOKEN_URL,
    }


class GoogleStandIn(StandInService):
    HOSTS = "oauth2.googleapis.com", "www.googleapis.com"
    API_HOST, BAD_TOKEN = HOSTS[1], "authError"
    role = "writer"
    delegated_scopes = f"{_SCOPE}.readonly", _SCOPE

    def refusal(self, status, reason):
        errors = [{"reason": reason, "message": ORGANISER}]
        return Refusal(status, {"error": {"code": status, "errors": errors}})

    def sign_in(self, request):
        form = request.form()
        if request.url != _TOKEN_URL or not form["grant_type"].endswith("grant-type:jwt-bearer"):
            raise Refusal(400, {"error": "unsupported_grant_type"})
        try:
            key = _private_key().public_key()
            claims = jwt.decode(
                form["assertion"], key, ["RS256"], audience=_TOKEN_URL, issuer=ACCOUNT
            )
        except jwt.InvalidTokenError:
            raise Refusal(400, {"error": "invalid_grant"}) from None
        is_delegated = claims.get("sub") == DELEGATE and claims["scope"] in self.delegated_scopes
        if "sub" in claims and not is_delegated:
            raise Refusal(401, {"error": "unauthorized_client", "error_description": claims["sub"]})
        return self.new_token(claims)

    def call(self, request, claims):
        if len(self.recent(60)) > _PER_USER_IN_A_MINUTE:
            self.throttled += 1
            raise self.refusal(403, "rateLimitExceeded")
        match request.method, request.path:
            case "GET", ["calendar", "v3", "calendars", room, "events"] if room in self.rooms:
                if claims["scope"] not in (_SCOPE, f"{_SCOPE}.readonly"):
                    raise self.refusal(403, "insufficientPermissions")
                return 200, {}, self._list(request.query, room)
            case "PATCH", ["calendar", "v3", "calendars", room, "events", id] if room in self.rooms:
                return 200, {}, self._patch(request, claims, room, id)
        raise self.refusal(404, "notFound")

    def _list(self, query, room):
        try:
            start, end = (datetime.fromisoformat(query[name]) for name in ("timeMin", "timeMax"))
        except (KeyError, ValueError):
            raise self.refusal(400, "badRequest") from None
        size = int(query.get("maxResults", 250))
        if not (start.tzinfo and end.tzinfo and start < end and 1 <= size <= 2500):
            raise self.refusal(400, "badRequest")
        if query.get("singleEvents") != "true":
            raise self.refusal(501, "thisStandInHasOnlyOccurrences")
        shown = [meeting for meeting in self.rooms[room] if not meeting.cancelled]
        skip = int(query.get("pageToken", "+0=")[1:-1])
        found, skip = self.page(shown, start.timestamp(), end.timestamp(), skip, size)
        body = {"summary": room, "items": [_event(meeting, room) for meeting in found]}
        return self._select(body | ({"nextPageToken": f"+{skip}="} if skip else {}), query, room)

    def _patch(self, request, claims, room, event_id):
        body = request.json()
        if claims["scope"] != _SCOPE:
            raise self.refusal(403, "insufficientPermissions")
        if self.role != "writer":
            raise self.refusal(403, "requiredAccessLevel")
        if "sub" not in claims:
            raise self.refusal(403, "forbiddenForServiceAccounts")
        meeting = next((each for each in self.rooms[room] if event_id in (each.id, each.series)), 0)
        if not meeting:
            raise self.refusal(404, "notFound")
        match body:
            case {"attendeesOmitted": True, "attendees": [answer], **rest} if not rest:
                if (answer.get("email"), answer.get("responseStatus")) == (room, "declined"):
                    self.decline(self.rooms[room], event_id, answer.get("comment"))
                    return self._select(_event(meeting, room), request.query, room)
        raise self.refusal(403, "forbiddenForNonOrganizer")

    def _select(self, body, query, room):
        """The partial response that `fields` asks for."""
        if "fields" not in query:
            return body
        event = _event(Meeting(0, 0), room) | {"recurrence": []}
        known = {"items", "nextPageToken", *event, *event["attendees"][0], "self"}
        if set(re.findall(r"\w+", query["fields"])) - known:
            raise self.refusal(400, "invalidParameter")
        return _pruned(body, _selection(iter(re.findall(r"\w+|[()]", query["fields"]))))


def _selection(tokens):
    tree, name = {}, None
    for token in tokens:
        if token == ")":
            break
        if token == "(":
            tree[name] = _selection(tokens)
        else:
            tree[name := token] = None
    return tree


def _pruned(value, tree):
    if tree is None:
        return value
    if isinstance(value, list):
        return [_pruned(item, tree) for item in value]
    return {name: _pruned(value[name], tree[name]) for name in tree if name in value}


def _event(meeting, room):
    def when(seconds):
        if meeting.all_day:
            return {"date": datetime.fromtimestamp(seconds, UTC).date().isoformat()}
        return {"dateTime": datetime.fromtimestamp(seconds, _CALENDARS_ZONE).isoformat()}

    answer = "declined" if meeting.declined else "accepted"
    event = {
        "id": meeting.id,
        "status": "confirmed",
        "summary": TITLE,
        "start": when(meeting.start),
        "end": when(meeting.end),
        "transparency": "transparent" if meeting.free else "opaque",
        "organizer": {"email": room, "self": True} if meeting.rooms_own else {"email": ORGANISER},
        "attendees": [
            {"email": "guest@people.example.org", "responseStatus": "declined"},
            {"email": room, "self": True, "resource": True, "responseStatus": answer},
        ],
    }
    return event | ({"recurringEventId": meeting.series} if meeting.series else {})
