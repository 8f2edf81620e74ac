"""Quarters that were filed by the hub's clock while every sensor's said otherwise.

They go into the history at once, since the hub's clock is usually the right one. What went into
each row is noted beside it, so that the row can be put together again if the sensors were right.
"""

import json
from collections.abc import Iterator
from functools import reduce

from sqlalchemy import Connection, select

from edge_daemon.hub.history import rows
from edge_daemon.hub.history.filing import explains
from edge_daemon.hub.history.quarters import Account, merged, moved
from edge_daemon.hub.history.schema import disputed_quarters, rooms_of
from edge_daemon.messages.freshness import AGREEING_S
from edge_daemon.messages.summary import PERIOD_S

# One row's accounts, by how far ahead the sensor's clock was. None is what nobody disputed.
Sources = dict[int | None, Account]
# An account, with its room's id and its `disputed_s`.
Entry = tuple[int, Account, int | None]


class Disputes:
    def __init__(self, connection: Connection, site: str) -> None:
        self._connection = connection
        self._site = site
        self._own = disputed_quarters.c.room_id.in_(rooms_of(site))

    def starts(self) -> list[int]:
        query = select(disputed_quarters.c.start).where(self._own).distinct()
        return list(self._connection.scalars(query))

    def note(self, start: int, entries: list[Entry]) -> None:
        """Before these entries are added to their rows."""
        noted, changed = self._read(start), {}
        disputed = {room_id for room_id, _, disputed_s in entries if disputed_s is not None}
        if newly := disputed - noted.keys():
            stored = rows.read_accounts(self._connection, start, newly)
            noted |= {i: {None: stored[i]} if i in stored else {} for i in newly}
        for room_id, account, disputed_s in entries:
            if (sources := noted.get(room_id)) is not None:
                sources[disputed_s] = merged(sources.get(disputed_s), account)
                changed[room_id] = sources
        new = [(start, room_id, _encode(sources)) for room_id, sources in changed.items()]
        rows.upsert(self._connection, disputed_quarters, ("start", "room_id", "accounts"), new)

    def settle(self, corrections_s: list[int], now: float) -> None:
        """Move what the hub's corrections explain. The rest was the sensors' fault, and stays."""
        starts = self.starts()
        # What lies in the future shows that the clock was wrong in an earlier run of the hub.
        wrong_s = list({*corrections_s, *self._errors_after(now + AGREEING_S, starts)})
        for start in starts if wrong_s else ():
            rest = {
                room_id: _merge_all([a for e, a in sources.items() if not _is_wrong(e, wrong_s)])
                for room_id, sources in self._read(start).items()
            }
            rows.write_accounts(self._connection, self._site, start, rest)
        for start in starts if wrong_s else ():
            self._move(start, wrong_s)
        self._connection.execute(disputed_quarters.delete().where(self._own))

    def _errors_after(self, time: float, starts: list[int]) -> Iterator[int]:
        for start in (start for start in starts if start + PERIOD_S > time):
            for sources in self._read(start).values():
                for error_s, account in sources.items():
                    if error_s and start + account.covered.bit_length() > time:
                        yield error_s

    def _move(self, start: int, wrong_s: list[int]) -> None:
        by_quarter: dict[int, list[tuple[int, Account]]] = {}
        for room_id, sources in self._read(start).items():
            for error_s, account in sources.items():
                if error_s and _is_wrong(error_s, wrong_s):
                    for quarter, piece in moved(start, account, error_s):
                        by_quarter.setdefault(quarter, []).append((room_id, piece))
        for quarter, pieces in by_quarter.items():
            rows.add_accounts(self._connection, self._site, quarter, pieces)

    def _read(self, start: int) -> dict[int, Sources]:
        table = disputed_quarters.c
        query = select(table.room_id, table.accounts).where(table.start == start, self._own)
        return {room_id: _decode(text) for room_id, text in self._connection.execute(query)}


def _is_wrong(error_s: int | None, wrong_s: list[int]) -> bool:
    return error_s is not None and explains(wrong_s, error_s)


def _merge_all(accounts: list[Account]) -> Account | None:
    return reduce(merged, accounts) if accounts else None


def _encode(sources: Sources) -> str:
    return json.dumps([[error_s, *account.to_list()] for error_s, account in sources.items()])


def _decode(text: str) -> Sources:
    return {error_s: Account.from_stored(*account) for error_s, *account in json.loads(text)}
