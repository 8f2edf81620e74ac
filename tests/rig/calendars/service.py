"""What the stand-ins for Microsoft Graph and Google Calendar share."""

import itertools
import json
import secrets
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

# Every meeting has these, so that a test can look for them where they must not be.
TITLE, ORGANISER = "Confidential merger talks", "organiser@people.example.org"
TOKEN_LIFE_S = 3599
_numbers = itertools.count()


@dataclass
class Meeting:
    """One occurrence. An all-day one starts and ends at midnight in UTC."""

    start: float
    end: float
    all_day: bool = False
    series: str | None = None
    cancelled: bool = False
    free: bool = False
    declined: bool = False
    rooms_own: bool = False
    wants_responses: bool = True
    id: str = field(default_factory=lambda: f"event{next(_numbers)}")
    note: str | None = None


@dataclass
class Request:
    method: str
    url: str
    headers: dict  # by lower-case name
    body: bytes
    at: float

    def __post_init__(self):
        parts = urlsplit(self.url)
        self.host, self.query = parts.hostname, dict(parse_qsl(parts.query))
        self.path = [unquote(part) for part in parts.path.split("/")[1:]]

    def form(self):
        assert self.headers["content-type"].startswith("application/x-www-form-urlencoded")
        return dict(parse_qsl(self.body.decode()))

    def json(self):
        assert self.headers["content-type"].startswith("application/json")
        return json.loads(self.body)


class Refusal(Exception):
    def __init__(self, status, body, headers=None):
        self.reply = status, headers or {}, body


class StandInService:
    """`rooms` holds each address's meetings. Replies are (status, headers, JSON or bytes)."""

    def __init__(self, clock):
        self.clock = clock
        self.rooms = {}
        self.page_size = None  # a service may give fewer than were asked for
        self.requests, self.sign_ins, self.throttled = [], 0, 0
        # Replies that take the place of the next ones. None lets a request through.
        self.next_replies = []
        self._tokens = {}

    def book(self, address, start, end, **details):
        self.rooms.setdefault(address, []).append(meeting := Meeting(start, end, **details))
        return meeting

    def revoke_tokens(self):
        self._tokens.clear()

    def answer(self, request):
        try:
            if request.host != self.API_HOST:
                return 200, {}, self.sign_in(request)
            self.requests.append(request)
            if self.next_replies and (reply := self.next_replies.pop(0)):
                return reply
            token = request.headers.get("authorization", "").removeprefix("Bearer ")
            expires, grant = self._tokens.get(token, (0, None))
            if self.clock.wall() >= expires:
                raise self.refusal(401, self.BAD_TOKEN)
            return self.call(request, grant)
        except Refusal as refusal:
            return refusal.reply

    def new_token(self, grant):
        self.sign_ins += 1
        self._tokens[token := secrets.token_hex()] = self.clock.wall() + TOKEN_LIFE_S, grant
        return {"token_type": "Bearer", "expires_in": TOKEN_LIFE_S, "access_token": token}

    def recent(self, seconds):
        since = self.clock.wall() - seconds
        return list(itertools.takewhile(lambda each: each.at > since, reversed(self.requests)))

    def page(self, meetings, start, end, skip, size):
        """Those on the page, and where the next one starts."""
        found = [each for each in meetings if each.start < end and each.end > start]
        stop = skip + min(size, self.page_size or size)
        return found[skip:stop], stop if stop < len(found) else None

    def decline(self, meetings, event_id, note):
        """A series' id declines all of it, as in the real services."""
        for meeting in meetings:
            if event_id in (meeting.id, meeting.series):
                meeting.declined, meeting.note = True, note
