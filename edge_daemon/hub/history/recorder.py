"""Move what the site has heard into the history, and carry on through a database's outage."""

import logging
from math import inf

from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import Clock
from edge_daemon.hub.bacnet.numbers import RoomNumbers
from edge_daemon.hub.history.buffer import HistoryBuffer
from edge_daemon.hub.history.database import HistoryFailed
from edge_daemon.hub.history.room_table import RoomTable
from edge_daemon.hub.history.spool import Spool
from edge_daemon.hub.history.store import History
from edge_daemon.hub.site import Site
from edge_daemon.messages.freshness import AGREEING_S

log = logging.getLogger(__name__)

# A crash loses at most this, plus one sampling interval.
WRITE_EVERY_S = 20
# While the database is away. The whole spool is written each time, so this spares the disk.
_SPOOL_EVERY_S = 300
# After a week of quarters with no sensor to confirm the hub's clock, it is taken to be right.
_MOST_DISPUTED = 7 * 96
_DISPUTES_EVERY_S = 3600
_CLOCK_JUMPED = (
    "This machine's clock has jumped, and no sensor's agrees with it, so the history keeps to "
    "the time from before. Give the machine and its sensors a time server."
)
_CLOCK_ALONE = (
    "No sensor's clock agrees with this machine's, so the wrong one may be the hub's own. "
    "Check the time here first, with `timedatectl`"
)


class HistoryRecorder:
    """For Health, `problem` says why nothing is being stored, and `warnings` what else is amiss.

    Each is a whole message, with the cause and then the fix.
    """

    def __init__(
        self,
        site: Site,
        buffer: HistoryBuffer,
        history: History,
        spool: Spool,
        numbers: RoomNumbers,
        clock: Clock,
    ) -> None:
        self._site = site
        self._buffer = buffer
        self._history = history
        self._spool = spool
        self._numbers = numbers
        self._clock = clock
        self._rooms = RoomTable(site, history, numbers)
        self._unwritten = spool.read()
        self._is_open = self._settled = False
        self._disputes_at = clock.monotonic()
        self._written_at = self._spooled_at = -inf
        self._retirements = 0
        self._warnings: dict[str, str | None] = {}
        self.problem: str | None = None
        self.write()

    @property
    def warnings(self) -> dict[str, str]:
        """By subject."""
        found = self._warnings | {"bacnet_numbers": self._numbers.problem}
        return {subject: text for subject, text in found.items() if text}

    def warn(self, subject: str, text: str | None) -> None:
        """None withdraws the warning on that subject."""
        if text and text != self._warnings.get(subject):
            log.warning(text)
        self._warnings[subject] = text

    def write_if_due(self) -> None:
        """A summary is due at once: it holds a quarter of an hour, and won't be sent again."""
        urgent = self._buffer.holds_summaries or self._site.retirements != self._retirements
        waited_s = self._clock.monotonic() - self._written_at
        if waited_s >= WRITE_EVERY_S or (urgent and not self.problem):
            self.write()

    def write(self, last: bool = False) -> None:
        """The `last` write raises HushcountError if figures could be saved nowhere."""
        self._written_at, self._retirements = self._clock.monotonic(), self._site.retirements
        if last:
            self._site.finish_filing()
        try:
            self._store(exactly=last)
        except HistoryFailed as error:
            if not self.problem:
                log.warning("%s %s", error, "" if last else "Still trying.")
            self._is_open, self.problem = False, str(error)
            self._rooms.number()
            self._keep_waiting(last)
        else:
            if self.problem:
                log.info("The history is being written again.")
            self.problem, self._spooled_at = None, -inf
            self.warn("spool", None)
            self._spool.clear()
        self._check_clock()

    def _store(self, exactly: bool) -> None:
        database = self._history.database
        if happened := database.recover():
            self._is_open = False
            self.warn("file", happened)
        if not self._is_open:
            database.open()
            self._rooms.read()  # a write that seemed to fail may have gone through
            self._is_open = True
        if self._unwritten:
            self._write_unwritten(exactly)
        # Read before draining, so that no disputed part can come after the settlement.
        now, corrections_s = self._site.filing_time()
        self._unwritten = self._buffer.drain()
        self._write_unwritten(exactly)
        self._settle_disputes(corrections_s, now)
        database.checkpoint()

    def _write_unwritten(self, exactly: bool) -> None:
        ids = self._rooms.save({part.room for part in self._unwritten}, exactly)
        if self._unwritten:
            self._history.write(self._unwritten, ids)
            self._unwritten = []

    def _settle_disputes(self, corrections_s: list[int] | None, now: float) -> None:
        if corrections_s is not None:
            if not self._settled:
                self._history.settle_disputes(corrections_s, now)
                self._settled = True
        elif self._written_at - self._disputes_at >= _DISPUTES_EVERY_S:
            self._disputes_at = self._written_at
            _, disputed = self._history.starts()
            if len(disputed) > _MOST_DISPUTED:
                self._history.settle_disputes([], inf)

    def _keep_waiting(self, last: bool) -> None:
        if not last and self._written_at - self._spooled_at < _SPOOL_EVERY_S:
            return
        waiting = self._unwritten + self._buffer.peek()
        if not waiting:
            return
        self._spooled_at = self._written_at
        try:
            self._spool.write(waiting)
        except HushcountError as error:
            if last:
                raise HushcountError(
                    f"{len(waiting)} room-quarters of history are lost. {self.problem} {error}"
                ) from None
            self.warn("spool", f"{error} Figures wait only in memory, so don't stop the hub yet.")
        else:
            if last:
                log.warning("Figures wait in %s for the hub's next start.", self._spool.path)

    def _check_clock(self) -> None:
        now, corrections_s = self._site.filing_time()
        text = None
        if abs(self._clock.wall() - now) > AGREEING_S:
            text = _CLOCK_JUMPED
        elif corrections_s is None and any(self._site.rooms(lambda room: room.clock_error_s)):
            text = _CLOCK_ALONE
        self.warn("clock", text)
