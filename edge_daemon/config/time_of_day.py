"""Times on a wall clock, as configs and the hub's queries give them."""

import re
from datetime import time


def parse_time_of_day(text: str) -> time:
    """Midnight may also be written 24:00. The ValueError says what was expected."""
    if text in ("24:00", "24:00:00"):
        return time(0)
    if not (match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", text)):
        raise ValueError("a 24-hour time such as 19:30")
    return time(int(match[1]), int(match[2]))


def is_between(moment: time, start: time, end: time) -> bool:
    """If `end` is not after `start`, the span runs through midnight."""
    if start < end:
        return start <= moment < end
    return moment >= start or moment < end
