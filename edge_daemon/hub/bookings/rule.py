"""What a no-show is. The live view asks of one booking, and the report of whole arrays."""

from typing import Any

import numpy as np

from edge_daemon.messages.payload import END_OF_TIME

# Nobody is expected at the start of a longer booking, such as an all-day one.
LONGEST_JUDGED_S = 12 * 3600
# People come to a booking up to this long before its start.
EARLY_S = 15 * 60

# Unix seconds: one number, or an array with one for each booking.
Times = Any


def grace_begins(start: int, end: int, first_seen: int) -> int:
    """Whoever books a room after the booking's start gets a whole grace period too."""
    return first_seen if start < first_seen < end else start


def grace_ends(start: Times, end: Times, grace_from: Times, grace_s: int) -> Times:
    """With the booking at the latest, and never if that is too long to be judged."""
    is_judged = end - start <= LONGEST_JUDGED_S
    return np.where(is_judged, np.minimum(grace_from + grace_s, end), END_OF_TIME)


def is_no_show(start: Times, grace_end: Times, no_sign_since: Times, no_sign_until: Times) -> Any:
    """The last two bound an unbroken stretch in which the room was heard, with no sign of anybody.

    A hint of somebody ends such a stretch, and so does any unknown time.
    """
    return (no_sign_since <= start) & (grace_end <= no_sign_until)


def nobody_came_early(start: Times, last_presence: Times) -> Any:
    """Releasing needs this too, since whoever came early may have kept still ever since.

    `last_presence` is the last time that the room was unheard, or in use without a meeting's talk.
    """
    return last_presence <= start - EARLY_S
