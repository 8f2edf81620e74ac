"""What can be wrong with a sensor that still counts, and the fix for each."""

from enum import StrEnum, auto


class Fault(StrEnum):
    """The values are the codes in `status` and `/metrics`, so they never change."""

    ARRAY_MISSING = auto()
    ARRAY_COPIES = auto()
    ARRAY_DEAD = auto()
    ARRAY_GEOMETRY = auto()
    MOTION_NEVER_HEARD = auto()
    MOTION_SILENT = auto()
    MOTION_STUCK = auto()
    STATE_NOT_SAVED = auto()


_ADVICE: dict[str, str] = {
    Fault.ARRAY_MISSING: (
        "The input lacks some of the array's channels. Load the firmware that gives the raw "
        "microphones, and name the card itself in microphone.device."
    ),
    Fault.ARRAY_COPIES: (
        "Some of the array's channels are copies of one another. Name the card itself in "
        "microphone.device, and check microphone.channels."
    ),
    Fault.ARRAY_DEAD: (
        "One of the array's channels does not hear what the others do. Check that microphone, "
        "and microphone.channels."
    ),
    Fault.ARRAY_GEOMETRY: (
        "The delays between the channels don't fit the array's geometry. Check "
        "microphone.positions_mm, and the order of microphone.channels."
    ),
    Fault.MOTION_NEVER_HEARD: (
        "A motion sensor has never said on or off. Walk past it, and check its topic, its field "
        "and the broker's ACL."
    ),
    Fault.MOTION_SILENT: (
        "A motion sensor has said nothing for days. Walk past it, and check its battery and its "
        "link."
    ),
    Fault.MOTION_STUCK: (
        "A motion sensor has been on for 12 hours, and is ignored until it says off. Check what "
        "it sees. If it never says off, set its lasts_minutes."
    ),
    Fault.STATE_NOT_SAVED: (
        "The state folder can't be written, so a restart would end a pause. Free some disk space, "
        "or refresh the unit with hushcount init --force."
    ),
}


def advice(code: str) -> str:
    """The cause and the fix. A later release's sensor may send a code that this one lacks."""
    return _ADVICE.get(code, "The sensor's log has the cause and the fix.")
