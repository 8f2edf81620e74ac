"""iCalendar text."""

from tests.rig.calendars.service import ORGANISER, TITLE


def event(*lines, uid="one"):
    people = f"SUMMARY:{TITLE}", f"ORGANIZER:mailto:{ORGANISER}"
    stamp = "DTSTAMP:20260101T000000Z"
    return "\r\n".join(["BEGIN:VEVENT", f"UID:{uid}", stamp, *people, *lines, "END:VEVENT"])


def calendar(*parts):
    return "\r\n".join(
        ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:test", *parts, "END:VCALENDAR", ""]
    )
