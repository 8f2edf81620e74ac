"""Logging that never waits: a stuck reader of standard error must not hold up a room."""

import logging
import os
import queue
import threading
from contextlib import suppress

_MAX_WAITING_LINES = 256
_TO_FLUSH_S = 0.3


class StandardError(logging.Handler):
    """Lines that find no room are dropped."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[bytes | None] = queue.Queue(_MAX_WAITING_LINES)
        self._writer = threading.Thread(target=self._write, name="log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(f"{self.format(record)}\n".encode(errors="backslashreplace"))

    def close(self) -> None:
        with suppress(queue.Full):
            self._lines.put(None, timeout=_TO_FLUSH_S)
        self._writer.join(_TO_FLUSH_S)

    def _write(self) -> None:
        while line := self._lines.get():
            with suppress(OSError):
                os.write(2, line)
