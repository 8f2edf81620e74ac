"""The table of headcounts: how many people somebody saw in a room, beside what its sensor said."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import select

from edge_daemon.hub.history import rows
from edge_daemon.hub.history.schema import headcounts
from edge_daemon.hub.history.store import History
from edge_daemon.messages.state import State
from edge_daemon.messages.summary import PERIOD_S


class Check(NamedTuple):
    """A headcount, then the fields of `state`. Those are None if the room was unknown."""

    people: int
    occupied: bool | None = None
    in_use: bool | None = None
    basis: str | None = None
    participants: int | None = None
    participants_low: int | None = None
    participants_high: int | None = None

    @classmethod
    def of(cls, people: int, state: State | None) -> "Check":
        if state is None or state.occupancy.occupied is None:
            return cls(people)
        said = state.values()
        return cls(people, *(said[name] for name in cls._fields[1:]))


class Headcount(NamedTuple):
    id: str
    room: str
    time: float
    check: Check


def add(history: History, entries: Iterable[Headcount]) -> None:
    """Each replaces any with its id.

    Only the quarter of an hour is kept, as in the rest of the history. The exact time would trace
    somebody's walk through the building.
    """
    columns = "id", "site", "room", "start", *Check._fields
    values = [
        (entry.id, history.site, entry.room, int(entry.time // PERIOD_S) * PERIOD_S, *entry.check)
        for entry in entries
    ]
    with history.database.transaction() as connection:
        rows.upsert(connection, headcounts, columns, values)


def remove(history: History, entry_id: str) -> bool:
    """Whether it was there."""
    found = headcounts.c.site == history.site, headcounts.c.id == entry_id
    with history.database.transaction() as connection:
        return connection.execute(headcounts.delete().where(*found)).rowcount > 0


def by_room(history: History, since: float) -> dict[str, list[Check]]:
    query = select(headcounts.c.room, *(headcounts.c[name] for name in Check._fields))
    query = query.where(headcounts.c.site == history.site, headcounts.c.start >= int(since))
    checks: dict[str, list[Check]] = {}
    with history.database.transaction() as connection:
        for room, *check in connection.execute(query):
            checks.setdefault(room, []).append(Check(*check))
    return checks
