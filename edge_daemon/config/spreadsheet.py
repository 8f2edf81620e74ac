"""The site's list of rooms, as a spreadsheet saves it. The hub and `provision` both read it."""

import csv
import difflib
import io
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from edge_daemon.config.names import check_topic_level
from edge_daemon.errors import UsageError

MAX_FILE_BYTES = 10_000_000
MAX_ROOMS = 20_000
MAX_CAPACITY = 100_000
# Ten instances a room, and BACnet's highest is 4,194,302.
MAX_BACNET_NUMBER = 419_429
_MAX_TEXT = 200
_MAX_URL = 2000
_ROWS_ABOVE_HEADER = 30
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
# How like a known heading another must be, by difflib's ratio, to be refused as a misspelling.
_MISSPELT = 0.85
_NOTHING = ("", "-", "–", "—", "n/a", "#n/a", "na", "null", "nan", "none")
_WITH_THOUSANDS_SEPARATOR = re.compile(r"\d{1,2}([ ']\d{3}|[.,](?!000)\d{3})")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum", re.IGNORECASE)


@dataclass(frozen=True)
class ListedRoom:
    room: str
    name: str | None = None
    floor: str | None = None
    capacity: int | None = None
    host: str | None = None
    # The filled cells of every other column, by heading in lower case.
    others: Mapping[str, str] = field(default_factory=dict, hash=False)
    line: int = field(default=0, compare=False)
    # A file, an address or a URL. A URL is a secret, so nothing may quote this.
    calendar: str | None = field(default=None, repr=False)
    formerly: str | None = None
    bacnet_number: int | None = None


def read_rooms(path: Path) -> list[ListedRoom]:
    """In the file's order."""
    text = _text(path)
    delimiter, header_line, header = _find_header(path, text)
    rooms: dict[str, ListedRoom] = {}
    claimed: dict[str, int] = {}
    line, after_gap = header_line, False
    try:
        columns = _columns(header)
        for line, cells in _rows(text, delimiter):
            if line <= header_line or not any(cells) or _is_not_a_room(cells, header, columns):
                after_gap = line > header_line and not any(cells)
                continue
            if after_gap and len(columns) > 1 and not any(cells[1:]) and " " in cells[0]:
                raise ValueError("this looks like a note, not a room; delete it or fill its row in")
            room = _room(cells, header, columns, line)
            _claim(room, claimed)
            if len(rooms) == MAX_ROOMS:
                raise ValueError(f"there are over {MAX_ROOMS} rooms; split the site")
            rooms[room.room], after_gap = room, after_gap and not any(cells[1:])
    except csv.Error:
        raise UsageError(
            f"{path}, after line {line}: a quote is left open, or a cell is far too long."
        ) from None
    except ValueError as error:
        raise UsageError(f"{path}, line {line}: {error}.") from None
    if not rooms:
        raise UsageError(f"{path} lists no rooms below its header.")
    return list(rooms.values())


def _claim(room: ListedRoom, claimed: dict[str, int]) -> None:
    """An id, present or former, and a BACnet number belong to one room."""
    claims = [f"the room {name!r}" for name in (room.room, room.formerly) if name]
    if room.bacnet_number:
        claims.append(f"the BACnet number {room.bacnet_number}")
    for claim in claims:
        if claim in claimed:
            raise ValueError(f"{claim} is already on line {claimed[claim]}")
        claimed[claim] = room.line


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Can't read the list of rooms {path}: {error.strerror}.") from None
    if len(content) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is over 10 MB, so it is not a list of rooms. Check the path.")
    try:
        return content.decode(json.detect_encoding(content)).rstrip("\x1a\0")
    except UnicodeError:
        # A guess at the code page could misspell a room, and so its topic.
        raise UsageError(
            f"{path} is a workbook, or text in an old encoding. Save it as 'CSV UTF-8'."
        ) from None


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells."""
    rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    line, odd_quotes = 1, text.count('"') % 2
    for row in rows:
        if odd_quotes and any("\n" in cell for cell in row):
            raise csv.Error
        yield line, [_tidy(cell) for cell in row]
        line = rows.line_num + 1


def _find_header(path: Path, text: str) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the early row that names the most columns."""

    def candidates() -> Iterator[tuple[str, int, list[str]]]:
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                for line, cells in islice(_rows(text, delimiter), _ROWS_ABOVE_HEADER):
                    if "room" in (_COLUMNS.get(_heading(cell)) for cell in cells):
                        yield delimiter, line, cells

    if not (found := list(candidates())):
        raise UsageError(
            f"{path} has no column headed 'room'. Its header should be like: "
            "room,name,floor,capacity"
        )
    return max(found, key=lambda header: sum(_heading(cell) in _COLUMNS for cell in header[2]))


def _heading(cell: str) -> str:
    """'Room_ID' and 'Capacity (people) *' become 'room id' and 'capacity'."""
    words = re.sub(r"[(\[].*", "", cell[:_MAX_TEXT]).lower()
    return re.sub(r"[\W_]+", " ", words).strip()


def _columns(header: list[str]) -> dict[str, int]:
    headings = [_heading(cell) for cell in header]
    columns: dict[str, int] = {}
    for position, heading in enumerate(headings):
        if (column := _COLUMNS.get(heading)) in columns:
            raise ValueError(f"two columns give the {column}; rename one of them")
        if column:
            columns[column] = position
    missing = [heading for heading, column in _COLUMNS.items() if column not in columns]
    for heading in set(headings) - set(_COLUMNS):
        if close := difflib.get_close_matches(heading, missing, 1, cutoff=_MISSPELT):
            raise ValueError(f"the column {heading!r} is unknown; is it {close[0]!r}?")
    return columns


def _tidy(cell: str) -> str:
    text = " ".join(re.sub("[\u200b\ufeff]", "", unicodedata.normalize("NFC", cell)).split())
    # Two ways to make a spreadsheet keep the zero of 012.
    protected = re.fullmatch(r'="(.*)"|\'([\d.]+)', text)
    return protected[1] or protected[2] or "" if protected else text


def _is_not_a_room(cells: list[str], header: list[str], columns: dict[str, int]) -> bool:
    """A repeated header, a comment, a rule or a sum."""
    texts = [cells[at] for name, at in columns.items() if name != "capacity" and at < len(cells)]
    words = [text for text in texts if text and not text.isdecimal()]
    return (
        cells == header
        or cells[0].startswith(("# ", "```"))
        or not "".join(cells).strip("-=: ")
        or (len(columns) > 1 and len(words) == 1 and bool(_TOTAL.fullmatch(words[0])))
    )


def _room(cells: list[str], header: list[str], columns: dict[str, int], line: int) -> ListedRoom:
    if any(cells[len(header) :]):
        raise ValueError("there are more cells than headings; put quotes round text with a comma")
    given = {name: cells[at] for name, at in columns.items() if at < len(cells)}
    for name, text in given.items():
        if name not in ("calendar", "name") and "://" in text:
            raise ValueError(f"the {name} holds a URL; are this row's cells in the right columns?")
    room = given.pop("room", "")
    if len(header) > 1 and len(cells) == 1 and re.search("[,;]", room):
        raise ValueError("this row's cells are not separated as the header's are")
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", room):
        raise ValueError(f"the spreadsheet turned a room into {room}; format the column as text")
    check_topic_level("room", room)
    known = {name: text for name, text in given.items() if text.lower() not in _NOTHING}
    for name, text in known.items():
        if len(text) > (longest := _MAX_URL if name == "calendar" else _MAX_TEXT):
            raise ValueError(f"the {name} is over {longest} characters; is a quote left open?")
    if formerly := known.get("formerly"):
        check_topic_level("formerly", formerly)
    floor, capacity = (_without_decimals(known.get(name)) for name in ("floor", "capacity"))
    if capacity and _WITH_THOUSANDS_SEPARATOR.fullmatch(capacity):
        capacity = re.sub(r"\D", "", capacity)
    if capacity and not (capacity.isdecimal() and int(capacity) <= MAX_CAPACITY):
        raise ValueError(f"the capacity {capacity!r} must be a whole number of people, or empty")
    seats = int(capacity or 0) or None
    others = {
        heading.lower(): cell
        for at, (heading, cell) in enumerate(zip(header, cells, strict=False))
        if heading and cell.lower() not in _NOTHING and at not in columns.values()
    }
    return ListedRoom(
        room,
        known.get("name"),
        floor,
        seats,
        known.get("host"),
        others,
        line,
        calendar=known.get("calendar"),
        formerly=formerly,
        bacnet_number=_bacnet_number(known.get("bacnet number")),
    )


def _bacnet_number(cell: str | None) -> int | None:
    if not (text := _without_decimals(cell)):
        return None
    if not (text.isdecimal() and 1 <= int(text) <= MAX_BACNET_NUMBER):
        raise ValueError(f"the BACnet number {text!r} must be from 1 to {MAX_BACNET_NUMBER}")
    return int(text)


def _without_decimals(text: str | None) -> str | None:
    """A column formatted as numbers holds 8.00, or 8,0. With three zeros it could be 8,000."""
    return text and re.sub(r"^(-?\d+)[.,]00?$", r"\1", text)
