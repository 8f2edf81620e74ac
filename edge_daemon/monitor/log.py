"""The resource log: JSON lines, written to standard error or a bounded file."""

import json
import logging
from contextlib import closing
from logging.handlers import RotatingFileHandler
from pathlib import Path

from edge_daemon.host.footprint import MB
from edge_daemon.monitor.recorder import Record

log = logging.getLogger(__name__)


def to_standard_error(record: Record) -> None:
    log.info("%s", json.dumps(record))


class BoundedFile:
    """The file and its predecessor, `<name>.1`, stay within `max_mb` together."""

    def __init__(self, path: Path, max_mb: float) -> None:
        self._path = path
        self._half = int(max_mb * MB / 2)

    def __call__(self, record: Record) -> None:
        try:
            # Opened for each record, so that the file may be moved or removed in between.
            with closing(_Rotating(self._path, maxBytes=self._half, backupCount=1)) as file:
                file.emit(logging.makeLogRecord({"msg": json.dumps(record)}))
        except OSError:
            to_standard_error(record)
            raise


class _Rotating(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        raise
