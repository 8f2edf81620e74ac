"""Delete what is older than `keep_days`, by no single clock, and make the daily backups."""

import logging
from datetime import UTC, datetime
from itertools import pairwise
from math import inf
from pathlib import Path

from edge_daemon.config.hub import HistorySettings
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import Clock
from edge_daemon.hub.history.backups import DailyBackups
from edge_daemon.hub.history.database import HistoryFailed
from edge_daemon.hub.history.recorder import HistoryRecorder
from edge_daemon.hub.history.store import History
from edge_daemon.messages.summary import PERIOD_S

log = logging.getLogger(__name__)

_DAY_S = 86_400
_EVERY_S = 3600
# A longer stretch with no figures may be a leap of a clock that the hub shares with its sensors.
_LONG_GAP_S = 7 * _DAY_S
# It counts towards the age of older figures once the history has gone on for this long after it.
_PROBATION_S = 30 * _DAY_S


class Upkeep:
    """It has a thread of its own, since a large backup takes longer than a write may wait."""

    def __init__(
        self, history: History, recorder: HistoryRecorder, settings: HistorySettings, clock: Clock
    ) -> None:
        self._history = history
        self._recorder = recorder
        self._keep_s = _DAY_S * settings.keep_days
        self._clock = clock
        self._backups = None
        if history.database.path and settings.backup_folder:
            folder = Path(settings.backup_folder)
            self._backups = DailyBackups(history.database.path, folder, history.site)
        self._done_at = -inf
        self._doubted = False

    def run_if_due(self) -> None:
        if self._clock.monotonic() - self._done_at >= _EVERY_S and not self._recorder.problem:
            self.run()

    def run(self) -> None:
        self._done_at = self._clock.monotonic()
        try:
            starts, disputed = self._history.starts()
            before = self._expiry(sorted({*starts} - {*disputed}))
            self._history.forget_before(before)
            kept = [start for start in starts if start >= before]
            self._recorder.warn("backups", self._back_up(before, kept))
        except HistoryFailed as error:
            self._recorder.warn("backups", f"Old figures are not being deleted. {error}")
        except HushcountError as error:
            self._recorder.warn("backups", str(error))

    def _expiry(self, starts: list[int]) -> int:
        """The time before which figures are too old, by the clock and by the history itself."""
        wall = self._clock.wall()
        if not (starts := [start for start in starts if start <= wall]):
            return 0
        now = min(wall, starts[-1] + self._recorder.idle_s)
        skipped_s = 0
        for earlier, later in reversed(list(pairwise(starts))):
            if now - skipped_s - later >= min(_PROBATION_S, self._keep_s):
                break
            if later - earlier > _LONG_GAP_S:
                skipped_s += later - earlier - PERIOD_S
        doubted_s = wall - (now - skipped_s)
        if doubted_s > _LONG_GAP_S and not self._doubted:
            log.warning(
                "The history has no figures for %d days that this machine's clock says have "
                "passed. In case the clock is wrong, they don't yet count towards keep_days.",
                doubted_s // _DAY_S,
            )
        self._doubted = doubted_s > _LONG_GAP_S
        return int(now - skipped_s - self._keep_s)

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
