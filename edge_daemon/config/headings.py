"""Find the header of a list of rooms, and say which column gives what."""

import csv
import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from edge_daemon.config.sheets import Row, Sheet
from edge_daemon.errors import UsageError

_ROWS_ABOVE_HEADER = 30
_MAX_HEADING = 200
_COLUMNS = {
    heading: headings[0]
    for headings in (
        ("room", "room id"),
        ("name", "room name"),
        ("floor", "level", "storey"),
        ("capacity", "seats"),
        ("host", "hostname", "host name"),
        ("calendar",),
        ("formerly",),
        ("bacnet number",),
    )
    for heading in headings
}
# Microsoft 365's `Get-Place` and Google Workspace's resources, with no spaces. A header is an
# export's if it has all of these. Our own headings come first where it has them too.
_EXPORTS = (
    {"address": "identity", "name": "displayname"},
    {"address": "resourceemail", "name": "resourcename", "floor": "floorname"},
)
# How like a known heading another must be, by difflib's ratio, to be refused as a misspelling.
_MISSPELT = 0.85


@dataclass(frozen=True)
class Table:
    header: list[str]
    header_line: int
    # Each known column's position.
    columns: dict[str, int]
    # Every row, the header and those above it included.
    rows: Iterable[Row]


def find_table(path: Path, sheets: list[Sheet]) -> Table:
    """The header is the early row that names the most columns."""
    tables = {
        sheet.name: max(candidates, key=lambda table: len(table.columns))
        for sheet in sheets
        if (candidates := [table for rows in sheet.readings for table in _candidates(rows)])
    }
    if not tables:
        raise UsageError(
            f"{path} has no column headed 'room'. Its header should be like: "
            "room,name,floor,capacity"
        )
    if len(tables) > 1:
        first, second, *_ = tables
        raise UsageError(
            f"{path}: the sheets {first!r} and {second!r} both list rooms. "
            "Put every room on one sheet, and hide or delete the others."
        )
    (table,) = tables.values()
    if problem := _problem(table):
        raise UsageError(f"{path}, line {table.header_line}: {problem}.")
    return table


def _candidates(rows: Iterable[Row]) -> Iterator[Table]:
    widest_above = 0
    with suppress(csv.Error):
        for line, cells in islice(rows, _ROWS_ABOVE_HEADER):
            columns, width = _columns(cells), sum(map(bool, cells))
            # Below a header that we don't know, a row's type may be "Room".
            is_data = len(columns) == 1 and 1 < width <= widest_above
            if columns.keys() & {"room", "address"} and not is_data:
                yield Table(cells, line, columns, rows)
            widest_above = max(widest_above, width)


def _columns(header: list[str]) -> dict[str, int]:
    headings = [_heading(cell) for cell in header]
    columns = {_COLUMNS[heading]: at for at, heading in enumerate(headings) if heading in _COLUMNS}
    positions = {heading.replace(" ", ""): at for at, heading in enumerate(headings)}
    for export in _EXPORTS:
        if all(heading in positions for heading in export.values()):
            return {column: positions[heading] for column, heading in export.items()} | columns
    return columns


def _problem(table: Table) -> str | None:
    missing = [heading for heading, column in _COLUMNS.items() if column not in table.columns]
    for position, heading in enumerate(map(_heading, table.header)):
        if column := _COLUMNS.get(heading):
            if table.columns[column] != position:
                return f"two columns give the {column}; rename one of them"
        elif close := difflib.get_close_matches(heading, missing, 1, cutoff=_MISSPELT):
            return f"the column {heading!r} is unknown; is it {close[0]!r}?"
    return None


def _heading(cell: str) -> str:
    """'Room_ID' and 'Capacity (people) *' become 'room id' and 'capacity'."""
    words = re.sub(r"[(\[].*", "", cell[:_MAX_HEADING]).lower()
    return re.sub(r"[\W_]+", " ", words).strip()
