"""Read resource records back from a log."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path

from edge_daemon.errors import HushcountError
from edge_daemon.monitor.recorder import RECORD_VERSION, Record

MAX_LINE_BYTES = 65_536
_DECODER = json.JSONDecoder()
_MARK = '{"record"'


class LogReader:
    """Finds records in a log file, or in any of journalctl's one-line formats."""

    def __init__(self) -> None:
        self.damaged = 0

    def records(self, path: Path) -> Iterator[Record]:
        opener = gzip.open if path.suffix == ".gz" else open
        try:
            with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
                while line := file.readline(MAX_LINE_BYTES):
                    if len(line) == MAX_LINE_BYTES and _MARK in line:
                        raise HushcountError(
                            f"{path} has a line over 64 kB. Give one record a line."
                        )
                    yield from self._in_line(path, _journal_message(line))
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise HushcountError(f"{path} is not a whole gzip file. Copy it again.") from None
        except OSError as error:
            raise HushcountError(f"Can't read {path}: {error.strerror}. Check the path.") from None

    def _in_line(self, path: Path, line: str) -> Iterator[Record]:
        # After a power cut, a whole record follows a cut one on the same line.
        for piece in line.split(_MARK)[1:]:
            try:
                record, _ = _DECODER.raw_decode(_MARK + piece)
            except (ValueError, RecursionError):
                self.damaged += 1
                continue
            if record.get("version") != RECORD_VERSION:
                raise HushcountError(
                    f"{path} holds records of version {record.get('version')!r}, and this release "
                    f"reads version {RECORD_VERSION}. Upgrade hushcount."
                )
            yield record


def _journal_message(line: str) -> str:
    """`journalctl -o json` holds the line as a string."""
    try:
        return str(json.loads(line)["MESSAGE"]) if '"MESSAGE"' in line else line
    except (ValueError, LookupError, TypeError, RecursionError):
        return line
