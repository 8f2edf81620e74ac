"""The monitor's own thread, so that no sensor and no full disk can hold up counting."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from edge_daemon.monitor.recorder import Record, ResourceRecorder

log = logging.getLogger(__name__)

Exporter = Callable[[Record], None]
_TO_STOP_S = 0.2
# After a longer delay, the schedule starts afresh.
_MAX_CATCH_UP_S = 0.5


class Monitor:
    def __init__(
        self, recorder: ResourceRecorder, exporters: list[list[Exporter]], interval_s: float
    ) -> None:
        """`exporters` has a list for each of the recorder's rooms."""
        self._recorder = recorder
        self._exporters = exporters
        self._interval_s = interval_s
        self._failing: set[object] = set()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="monitor", daemon=True)

    def start(self) -> Self:
        self._thread.start()
        return self

    def stop(self) -> None:
        """Write the unfinished period, if that is quick."""
        self._stopping.set()
        self._thread.join(_TO_STOP_S)

    def _run(self) -> None:
        due = time.monotonic() + self._interval_s
        while not self._stopping.wait(min(due - time.monotonic(), self._recorder.sample_every_s)):
            if time.monotonic() < due:
                self._attempt(self._recorder.sample_energy)
            else:
                due = max(due, time.monotonic() - _MAX_CATCH_UP_S) + self._interval_s
                self._attempt(self._export)
        self._attempt(self._export)

    def _export(self) -> None:
        for record, exporters in zip(self._recorder.records(), self._exporters, strict=True):
            for exporter in exporters:
                self._attempt(exporter, record)

    def _attempt(self, step: Callable[..., None], *arguments: Record) -> None:
        try:
            step(*arguments)
        except Exception as error:
            if step not in self._failing:
                log.warning("The resource monitor is failing (%s). Counting goes on.", error)
            self._failing.add(step)
        else:
            if step in self._failing:
                log.info("The resource monitor works again.")
            self._failing.discard(step)
