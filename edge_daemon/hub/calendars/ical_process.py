"""The process that turns iCalendar into bookings. Only times and a fault's message leave it."""

import json
import os
import resource
import sys
from zoneinfo import ZoneInfo

from edge_daemon.hub.calendars.booking import CalendarError
from edge_daemon.hub.calendars.ical_events import bookings_in

_MAX_MEMORY_BYTES = 512 * 2**20
_NICENESS = 10


def main() -> None:
    start, end, zone, names, cpu_limit_s = json.loads(sys.argv[1])
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_limit_s, cpu_limit_s))
    resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    rows, fault = [], None
    try:
        found = bookings_in(sys.stdin.buffer.read(), start, end, ZoneInfo(zone), names)
        rows = [(booking.start, booking.end, booking.all_day) for booking in found]
    except CalendarError as error:
        fault = str(error)
    except MemoryError:
        fault = "The calendar needs too much memory. Look for an event that repeats without end."
    except Exception as error:
        fault = f"The calendar is not valid iCalendar ({type(error).__name__}). Export it again."
    json.dump([rows, fault], sys.stdout)


if __name__ == "__main__":
    main()
