"""Delete what is older than `keep_days`, by no single clock, and make the daily backups."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime
from math import inf
from pathlib import Path

from edge_daemon.config.hub import HistorySettings
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import Clock
from edge_daemon.hub.history.backups import DailyBackups
from edge_daemon.hub.history.database import HistoryFailed
from edge_daemon.hub.history.recorder import HistoryRecorder
from edge_daemon.hub.history.store import History
from edge_daemon.hub.site import Site
from edge_daemon.messages.summary import PERIOD_S

log = logging.getLogger(__name__)

_DAY_S = 86_400
_EVERY_S = 3600


class Upkeep:
    """It has a thread of its own, since a large backup takes longer than a write may wait."""

    def __init__(
        self,
        site: Site,
        history: History,
        recorder: HistoryRecorder,
        settings: HistorySettings,
        clock: Clock,
    ) -> None:
        self._site = site
        self._history = history
        self._recorder = recorder
        self._keep_s = _DAY_S * settings.keep_days
        self._clock = clock
        self._backups = None
        if history.database.path and settings.backup_folder:
            folder = Path(settings.backup_folder)
            self._backups = DailyBackups(history.database.path, folder, history.site)
        self._done_at = -inf
        self._run_noted_at = clock.monotonic()
        self._doubted = False

    def run_if_due(self) -> None:
        if self._clock.monotonic() - self._done_at >= _EVERY_S and not self._recorder.problem:
            self.run()

    def run(self) -> None:
        self._done_at = self._clock.monotonic()
        try:
            starts, _ = self._history.starts()
            before = self._expiry(starts)
            self._history.forget_before(before)
            kept = [start for start in starts if start >= before]
            self._recorder.warn("backups", self._back_up(before, kept))
        except HistoryFailed as error:
            self._recorder.warn("backups", f"Old figures are not being deleted. {error}")
        except HushcountError as error:
            self._recorder.warn("backups", str(error))

    def _expiry(self, starts: list[int]) -> int:
        """Only time that the hub ran through or has figures for counts, which no leap can add."""
        now = round(self._site.filing_time()[0])
        ran_s = round(self._done_at) - round(self._run_noted_at)
        runs = self._history.add_run(now - ran_s, now)
        self._run_noted_at = self._done_at
        quarters = ((start, start + PERIOD_S) for start in starts)
        expiry = _count_back(now, self._keep_s, [*runs, *quarters])
        expiry -= expiry % PERIOD_S  # a quarter stays until all of it is too old
        overdue = [start for start in starts if expiry <= start < now - self._keep_s - _DAY_S]
        if overdue and not self._doubted:
            log.warning(
                "This machine's clock makes some figures %d days old. They are kept in case it is "
                "wrong, since the hub has not run for keep_days since they were stored.",
                (now - overdue[0]) // _DAY_S,
            )
        self._doubted = bool(overdue)
        return expiry

    def _back_up(self, expiry: int, starts: list[int]) -> str | None:
        """A warning, if the history seems to have lost what a backup holds."""
        if not self._backups:
            return None
        today = datetime.fromtimestamp(self._clock.wall(), UTC).date()
        try:
            if starts:
                self._backups.make(today)
        finally:
            self._backups.forget_before(expiry)
        if fuller := self._backups.thin(today, starts[0] if starts else inf):
            return (
                f"The backup {fuller[0]} goes further back than the history, so it is being kept. "
                "If the history was lost, restore it, as docs/history.md describes. If you meant "
                "to start afresh, delete it."
            )
        return None


def _count_back(time: int, seconds: int, spans: Iterable[tuple[int, int]]) -> int:
    """Go back from `time` by so many seconds that lie in a span. 0 if there are not that many."""
    for begin, end in sorted(spans, key=lambda span: span[1], reverse=True):
        time = min(time, end)
        if time - begin >= seconds:
            return time - seconds
        if begin < time:
            time, seconds = begin, seconds - (time - begin)
    return 0
