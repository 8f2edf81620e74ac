"""Take a headcount from the form or from a script. Nothing here learns who sent it."""

import re
import secrets
from typing import Any

from edge_daemon.hub.history import headcounts
from edge_daemon.hub.history.headcounts import Check, Headcount
from edge_daemon.hub.history.store import History
from edge_daemon.hub.reports.periods import BadQuery
from edge_daemon.hub.site import Site

MAX_PEOPLE = 9999
_ID_DIGITS = 32


class NoSuchRoom(LookupError):
    pass


def enter(site: Site, history: History, body: dict[str, Any]) -> dict[str, Any]:
    """A sender that chooses the `id` can safely try again when an answer is lost."""
    room, people = body.get("room"), body.get("people", -1)
    if not isinstance(room, str):
        raise BadQuery('Send JSON such as {"room": "oak", "people": 5}.')
    # A script may write 5 as 5.0. To Python, true is a number too.
    if type(people) not in (int, float) or people not in range(MAX_PEOPLE + 1):
        raise BadQuery(f"people must be a whole number from 0 to {MAX_PEOPLE}.")
    entry_id = _id_in(body) if "id" in body else secrets.token_hex(_ID_DIGITS // 2)
    room = site.new_names.get(room, room)
    if not (check := site.room(room, lambda found: Check.of(int(people), found.state))):
        raise NoSuchRoom
    now, _ = site.filing_time()
    headcounts.add(history, [Headcount(entry_id, room, now, check)])
    return {"id": entry_id, "room": room, **check._asdict()}


def undo(history: History, body: dict[str, Any]) -> dict[str, Any]:
    return {"undone": headcounts.remove(history, _id_in(body))}


def _id_in(body: dict[str, Any]) -> str:
    """Only digits, so that it can't carry a name into the history."""
    found = body.get("id")
    if not (isinstance(found, str) and re.fullmatch(f"[0-9a-f]{{{_ID_DIGITS}}}", found)):
        raise BadQuery(f"id must be {_ID_DIGITS} hexadecimal digits, in lower case.")
    return found
