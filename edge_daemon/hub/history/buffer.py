"""What is not yet in the database. The feed's thread adds, and the recorder's drains."""

import logging
import threading
from collections.abc import Iterable

from edge_daemon.hub.history.quarters import (
    Account,
    Part,
    figures_of_state,
    figures_of_summary,
    merged,
    spread,
    spread_surely,
)
from edge_daemon.messages.state import State
from edge_daemon.messages.summary import Summary

log = logging.getLogger(__name__)

MAX_UNWRITTEN = 200_000

# By room, quarter and `disputed_s`.
_Accounts = dict[tuple[str, int, int | None], Account]


class HistoryBuffer:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._states: _Accounts = {}
        self._summaries: _Accounts = {}
        self._overflowed = False

    @property
    def holds_summaries(self) -> bool:
        return bool(self._summaries)

    def add_state(
        self, room: str, state: State, begin: int, end: int, disputed_s: int | None = None
    ) -> None:
        """The state stands for this span."""
        pieces = spread(figures_of_state(state, end - begin), begin, end)
        self._add(self._states, room, pieces, disputed_s)

    def add_summary(
        self,
        room: str,
        summary: Summary,
        clock_error_s: int = 0,
        disputed_s: int | None = None,
        beside_states: bool = False,
    ) -> None:
        """`beside_states`: they told of part of its time, so a guess could count that use twice."""
        begin, end = int(summary.start) - clock_error_s, int(summary.end) - clock_error_s
        share_out = spread_surely if beside_states else spread
        pieces = share_out(figures_of_summary(summary), begin, end)
        self._add(self._summaries, room, pieces, disputed_s)

    def peek(self) -> list[Part]:
        with self._lock:
            return self._parts()

    def drain(self) -> list[Part]:
        with self._lock:
            parts, self._overflowed = self._parts(), False
            self._states.clear()
            self._summaries.clear()
        return parts

    def _parts(self) -> list[Part]:
        """States come first, since they are exact: a summary then counts only if it is fuller."""
        return [
            Part(room, quarter, account, disputed_s)
            for accounts in (self._states, self._summaries)
            for (room, quarter, disputed_s), account in accounts.items()
        ]

    def _add(
        self,
        accounts: _Accounts,
        room: str,
        pieces: Iterable[tuple[int, Account]],
        disputed_s: int | None,
    ) -> None:
        with self._lock:
            for quarter, account in pieces:
                key = room, quarter, disputed_s
                if key in accounts or len(self._states) + len(self._summaries) < MAX_UNWRITTEN:
                    accounts[key] = merged(accounts.get(key), account)
                elif not self._overflowed:
                    self._overflowed = True
                    log.warning("Too much history is waiting for the database; newer time is lost.")
