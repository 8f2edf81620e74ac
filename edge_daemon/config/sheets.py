"""The rows of a CSV file or an .xlsx workbook, as text."""

import csv
import io
import json
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import time
from pathlib import Path
from typing import Any

from edge_daemon.errors import UsageError

MAX_FILE_BYTES = 10_000_000
_MAX_UNPACKED_BYTES = 50_000_000
_MAX_WORKBOOK_CELLS = 2_000_000
_DELIMITERS = ",;\t|"
_ZIP = b"PK\x03\x04"

# The line or row on which it starts, and its cells.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    name: str
    # Text has one reading for each delimiter. Each can be iterated more than once.
    readings: list[Iterable[Row]]


def read_sheets(path: Path) -> list[Sheet]:
    """Going through a CSV file's rows raises csv.Error where a quote is left open."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Can't read the list of rooms {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is over 10 MB, so it is not a list of rooms. Check the path.")
    if is_workbook(content):
        return _workbook_sheets(path, content)
    try:
        text = content.decode(json.detect_encoding(content)).rstrip("\x1a\0")
    except UnicodeError:
        # A guess at the code page could misspell a room, and so its topic.
        raise UsageError(
            f"{path} is text in an old encoding, or an old or encrypted workbook. "
            "Save it as 'CSV UTF-8' or as .xlsx."
        ) from None
    return [Sheet("", [_DelimitedText(text, delimiter) for delimiter in _DELIMITERS])]


def is_workbook(content: bytes) -> bool:
    return content.startswith(_ZIP)


@dataclass(frozen=True)
class _DelimitedText:
    text: str
    delimiter: str

    def __iter__(self) -> Iterator[Row]:
        lines = io.StringIO(self.text, newline=None)
        rows = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        line, odd_quotes = 1, self.text.count('"') % 2
        for row in rows:
            if odd_quotes and any("\n" in cell for cell in row):
                raise csv.Error
            yield line, [_tidy(cell) for cell in row]
            line = rows.line_num + 1


def _workbook_sheets(path: Path, content: bytes) -> list[Sheet]:
    """Hidden sheets are left out. A formula gives the value that was saved with it."""
    import openpyxl  # slow to load, and most lists are CSV

    too_large = UsageError(f"{path} is too large a workbook. Copy its rooms to a new one.")
    sheets, cells_seen = [], 0
    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts) > _MAX_UNPACKED_BYTES:
            raise too_large
        # It warns of styles and extensions that it can't keep.
        with warnings.catch_warnings(action="ignore"):
            book: Any = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
                # Some programs state too small a size, which would hide the rest.
                sheet.reset_dimensions()
                rows = []
                for number, cells in enumerate(sheet.iter_rows(), start=1):
                    if (cells_seen := cells_seen + max(len(cells), 1)) > _MAX_WORKBOOK_CELLS:
                        raise too_large
                    rows.append((number, [_as_shown(cell) for cell in cells]))
                sheets.append(Sheet(sheet.title, [rows]))
    except UsageError:
        raise
    except Exception:  # openpyxl passes on whatever its parsers raise
        raise UsageError(
            f"{path} is a damaged workbook, or not an .xlsx one. Save it again as .xlsx."
        ) from None
    return sheets


def _as_shown(cell: Any) -> str:
    """The rooms 012 and 1.10 may be stored as 12 and 1.1, with a format that adds the zeros."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, time):
        return f"{value:%H:%M}"
    if isinstance(value, int | float) and re.fullmatch(r"0+(\.0+)?", zeros := cell.number_format):
        decimals = len(zeros.partition(".")[2])
        return f"{value:0{len(zeros)}.{decimals}f}"
    return _tidy(str(value))


def _tidy(cell: str) -> str:
    text = " ".join(re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", cell)).split())
    # Two ways to make a spreadsheet keep the zero of 012.
    protected = re.fullmatch(r'="(.*)"|\'([\d.]+)', text)
    return protected[1] or protected[2] or "" if protected else text
