"""The site's list of rooms, as a spreadsheet saves it. The hub and `provision` both read it."""

import csv
import logging
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edge_daemon.config.headings import Table, find_table
from edge_daemon.config.names import check_topic_level
from edge_daemon.config.sheets import Row, read_sheets
from edge_daemon.errors import UsageError
from edge_daemon.limits import MAX_CAPACITY

log = logging.getLogger(__name__)

MAX_ROOMS = 20_000
# Ten instances a room, and BACnet's highest is 4,194,302.
MAX_BACNET_NUMBER = 419_429
_MAX_TEXT = 200
_MAX_URL = 2000
_EMPTY_MARKS = ("", "-", "–", "—", "n/a", "#n/a")
# Programs write these for an empty cell, but a room may be called so.
_EMPTY_WORDS = ("na", "null", "nan", "none")
_NAMING_COLUMNS = ("room", "name", "formerly")
_WITH_THOUSANDS_SEPARATOR = re.compile(r"\d{1,2}([ ']\d{3}|[.,](?!000)\d{3})")
_NUMBER_OR_DATE_BY_MISTAKE = re.compile(r"\d([.,]\d+)?[Ee]\+\d+|\d{4}-\d\d-\d\d 00:00:00")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum", re.IGNORECASE)
# Unless they close the list, these are rooms.
_TOTAL_OR_ROOM = ("total", "totals", "sum")
# What is left of a letter that an export's encoding lacked.
_LOST_LETTER = re.compile("[?\ufffd]")
_EXPORT_AGAIN = "export the list as UTF-8 (in PowerShell, with -Encoding UTF8)"
_MAX_NAMED = 10


@dataclass(frozen=True)
class ListedRoom:
    room: str
    name: str | None = None
    floor: str | None = None
    capacity: int | None = None
    host: str | None = None
    # The filled cells of every other column, by heading in lower case.
    others: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    line: int = field(default=0, compare=False)
    # A file, an address or a URL. A URL is a secret, so nothing may quote this.
    calendar: str | None = field(default=None, repr=False)
    formerly: str | None = None
    bacnet_number: int | None = None
    # The calendar is only an export's address, which counts once its service is set up.
    calendar_is_implied: bool = field(default=False, compare=False)


def read_rooms(
    path: Path,
    warn: Callable[[str], None] = log.warning,
    is_used: Callable[[str], object] = lambda heading: False,
) -> list[ListedRoom]:
    """In the file's order. `is_used` says which of the other columns the caller won't ignore."""
    table = find_table(path, read_sheets(path))
    rows = list(_filled_rows(path, table))
    totals = set(_total_lines(rows, table))
    rooms: list[ListedRoom] = []
    claimed: dict[str, int] = {}
    for line, cells in rows:
        if line in totals:
            continue
        try:
            rooms.append(_room(cells, table, line))
            _claim(rooms[-1], claimed)
        except ValueError as error:
            raise UsageError(f"{path}, line {line}: {error}.") from None
    if not rooms:
        raise UsageError(f"{path} lists no rooms below its header.")
    if len(rooms) > MAX_ROOMS:
        raise _too_many(path)

    headings = {heading for room in rooms for heading in room.others}
    if ignored := sorted(heading for heading in headings if not is_used(heading)):
        warn(f"{path}: these columns were ignored: {', '.join(map(_escaped, ignored))}.")
    for line in sorted(totals)[:_MAX_NAMED]:
        warn(f"{path}, line {line}: skipped as a total.")
    texts = dict.fromkeys(text for room in rooms for text in (room.name, room.floor) if text)
    if garbled := [repr(text) for text in texts if _LOST_LETTER.search(text)]:
        some = ", ".join(garbled[:_MAX_NAMED])
        warn(f"{path}: an accent may have been lost from {some}. If so, {_EXPORT_AGAIN}.")
    return rooms


def _filled_rows(path: Path, table: Table) -> Iterator[Row]:
    """Those below the header, without repeated headers, comments and rules."""
    line, count, after_gap = table.header_line, 0, False
    try:
        for line, cells in table.rows:
            if line <= table.header_line or not any(cells) or _is_decoration(cells, table):
                after_gap = line > table.header_line and not any(cells)
                continue
            after_gap = after_gap and not any(cells[1:])
            if after_gap and len(table.columns) > 1 and _is_prose(cells[0]):
                raise UsageError(
                    f"{path}, line {line}: this looks like a note, not a room; "
                    "delete it or fill its row in."
                )
            # Some of them may be totals, so the exact limit is checked later.
            if (count := count + 1) > 2 * MAX_ROOMS:
                raise _too_many(path)
            yield line, cells
    except csv.Error:
        raise UsageError(
            f"{path}, after line {line}: a quote is left open, or a cell is far too long."
        ) from None


def _too_many(path: Path) -> UsageError:
    return UsageError(f"{path} lists over {MAX_ROOMS} rooms; split the site.")


def _is_decoration(cells: list[str], table: Table) -> bool:
    # A room's row may start with a name such as "# 1".
    has_id = len(cells) == len(table.header) and _id_cell(cells, table) not in ("", cells[0])
    is_comment = cells[0].startswith(("# ", "```")) and not has_id
    return cells == table.header or is_comment or not "".join(cells).strip("-=: ")


def _is_prose(text: str) -> bool:
    return " " in text and not _TOTAL.fullmatch(text)


def _id_cell(cells: list[str], table: Table) -> str:
    position = table.columns["room" if "room" in table.columns else "address"]
    return cells[position] if position < len(cells) else ""


def _total_lines(rows: list[Row], table: Table) -> list[int]:
    """A row is judged by its id. One that has no id is no room, so any cell may say "Total"."""
    lines = []
    for line, cells in rows:
        room, is_last = _id_cell(cells, table), line == rows[-1][0]
        if room.lower() in _TOTAL_OR_ROOM and not is_last:
            continue
        if any(map(_TOTAL.fullmatch, [room] if room else cells)):
            lines.append(line)
    return lines


def _claim(room: ListedRoom, claimed: dict[str, int]) -> None:
    """An id, present or former, and a BACnet number belong to one room."""
    claims = [f"the room {name!r}" for name in (room.room, room.formerly) if name]
    if room.bacnet_number:
        claims.append(f"the BACnet number {room.bacnet_number}")
    for claim in claims:
        if claim in claimed:
            raise ValueError(f"{claim} is already on line {claimed[claim]}")
        claimed[claim] = room.line


def _room(cells: list[str], table: Table, line: int) -> ListedRoom:
    header, columns = table.header, table.columns
    if any(cells[len(header) :]):
        raise ValueError("there are more cells than headings; put quotes round text with a comma")
    if len(header) > 1 and len(cells) == 1 and re.search("[,;]", cells[0]):
        raise ValueError("this row's cells are not separated as the header's are")
    given = {name: cells[at] for name, at in columns.items() if at < len(cells)}
    known = {name: text for name, text in given.items() if not _is_empty(text, name)}
    for name, text in given.items():
        _check_cell(name, text)
    if formerly := known.get("formerly"):
        check_topic_level("formerly", formerly)
    others = {
        heading.lower(): cell
        for at, (heading, cell) in enumerate(zip(header, cells, strict=False))
        if heading and not _is_empty(cell) and at not in columns.values()
    }
    return ListedRoom(
        room=_room_id(given.get("room"), known.get("address")),
        name=known.get("name"),
        floor=_without_decimals(known.get("floor")),
        capacity=_capacity(known.get("capacity")),
        host=known.get("host"),
        others=others,
        line=line,
        calendar=known.get("calendar") or known.get("address"),
        calendar_is_implied="calendar" not in known,
        formerly=formerly,
        bacnet_number=_bacnet_number(known.get("bacnet number")),
    )


def _is_empty(text: str, column: str = "") -> bool:
    word = text.lower()
    return word in _EMPTY_MARKS or (word in _EMPTY_WORDS and column not in _NAMING_COLUMNS)


def _check_cell(column: str, text: str) -> None:
    # Later messages quote their cell, and this could be a calendar's URL in the wrong one.
    if column not in ("calendar", "name") and "://" in text:
        raise ValueError(f"the {column} holds a URL; are this row's cells in the right columns?")
    if len(text) > (longest := _MAX_URL if column == "calendar" else _MAX_TEXT):
        raise ValueError(f"the {column} is over {longest} characters; is a quote left open?")
    if column == "room" and _NUMBER_OR_DATE_BY_MISTAKE.fullmatch(text):
        raise ValueError(f"the spreadsheet turned a room into {text}; format the column as text")


def _room_id(cell: str | None, address: str | None) -> str:
    if not cell and address and "@" not in address:
        raise ValueError(f"{address!r} is not an address; give its id in a column headed 'room'")
    room = cell or (address or "").partition("@")[0]
    check_topic_level("room", room)
    if _LOST_LETTER.search(room):
        raise ValueError(f"the room {room!r} seems to have lost an accent; {_EXPORT_AGAIN}")
    return room


def _capacity(cell: str | None) -> int | None:
    if not (text := _without_decimals(cell)):
        return None
    if _WITH_THOUSANDS_SEPARATOR.fullmatch(text):
        text = re.sub(r"\D", "", text)
    if not (text.isdecimal() and int(text) <= MAX_CAPACITY):
        raise ValueError(f"the capacity {text!r} must be a whole number of people, or empty")
    return int(text) or None


def _bacnet_number(cell: str | None) -> int | None:
    if not (text := _without_decimals(cell)):
        return None
    if not (text.isdecimal() and 1 <= int(text) <= MAX_BACNET_NUMBER):
        raise ValueError(f"the BACnet number {text!r} must be from 1 to {MAX_BACNET_NUMBER}")
    return int(text)


def _without_decimals(text: str | None) -> str | None:
    """A column formatted as numbers holds 8.00, or 8,0. With three zeros it could be 8,000."""
    return text and re.sub(r"^(-?\d+)[.,]00?$", r"\1", text)


def _escaped(text: str) -> str:
    """With no control character that a terminal would obey."""
    return repr(text)[1:-1]
