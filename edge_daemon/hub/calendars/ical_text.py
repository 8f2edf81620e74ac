"""Cuts an iCalendar file down to the lines that say when the room is booked.

The rest is most of the parser's work, and holds most of the mistakes that exporters make.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from edge_daemon.hub.calendars.booking import CalendarError

_NEEDED = (
    "UID|SEQUENCE|DTSTART|DTEND|DURATION|RRULE|RDATE|EXDATE|RECURRENCE-ID|STATUS|TRANSP|"
    "ATTENDEE|FREEBUSY|TZID|TZOFFSETFROM|TZOFFSETTO|X-WR-CALNAME|X-WR-TIMEZONE|"
    "X-MICROSOFT-CDO-BUSYSTATUS|X-MICROSOFT-CDO-ALLDAYEVENT"
)
_BOUNDARY = r"(?:BEGIN|END)(?=: ?[\w-]+[ \t]*$)"
_NEEDED_LINE = re.compile(rf"^\ufeff?(({_BOUNDARY}|{_NEEDED})[:;].*)", re.I | re.MULTILINE)
_UNBALANCED = "The calendar is cut short, or its BEGIN and END lines don't match. Export it again."
_KINDS = "VEVENT", "VFREEBUSY", "VTIMEZONE"
_PARTS_OF_A_ZONE = "STANDARD", "DAYLIGHT"
_DAY = re.compile(r"^(?:DTSTART|DTEND|RECURRENCE-ID).*:(\d{8})(?:T\d{6}Z?)?$", re.MULTILINE)
_REACHES_FURTHER = re.compile(r"^(RRULE|RDATE|DURATION|RECURRENCE-ID.*RANGE)", re.I | re.MULTILINE)


@dataclass(frozen=True)
class IcalBlock:
    # A component's name, or VCALENDAR for one line of the calendar's own.
    kind: str
    text: str

    def is_over_before(self, day: str) -> bool:
        """`day` is as 20261231. If in doubt, it says no."""
        days = _DAY.findall(self.text)
        return len(days) > 1 and max(days) < day and not _REACHES_FURTHER.search(self.text)


def blocks_in(content: bytes) -> Iterator[IcalBlock]:
    """Of every calendar in the file, since people join them."""
    text = content.decode(json.detect_encoding(content), errors="replace")
    text = re.sub(r"[\r\n]+", "\n", text).strip().replace("\n ", "").replace("\n\t", "")
    if not re.match(r"BEGIN:VCALENDAR", text, re.IGNORECASE):
        raise CalendarError(
            "The calendar is empty, or is not iCalendar. "
            "Use the link or the export that ends in .ics, and not a web page."
        )
    inside: list[str] = []
    lines: list[str] = []
    for match in _NEEDED_LINE.finditer(text):
        line, name = match[1].rstrip(), match[2].upper()
        component = line[len(name) + 1 :].strip().upper()
        if name == "BEGIN":
            inside.append(component)
        if not inside or (name == "END" and inside[-1] != component):
            raise CalendarError(_UNBALANCED)
        if inside[-1] in (*_KINDS, *_PARTS_OF_A_ZONE):
            lines.append(f"{name}:{component}" if name in ("BEGIN", "END") else line)
        elif name.startswith("X-WR-") and component:
            yield IcalBlock("VCALENDAR", line)
        if name == "END" and inside.pop() in _KINDS:
            yield IcalBlock(component, "\n".join(lines))
            lines = []
    if inside:
        raise CalendarError(_UNBALANCED)
