"""Let other commands see that a daemon on this machine holds a room or a microphone.

A claim is an abstract socket: it needs no file, and ends with its process.
"""

import hashlib
import socket
from contextlib import suppress

_held: dict[tuple[str, str], socket.socket] = {}


def claim(kind: str, name: str, holder: str = "") -> None:
    """Replaces this holder's earlier claim of the same kind."""
    release(kind, holder)
    held = _held[kind, holder] = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    # A claim only informs, so a second holder carries on without one.
    with suppress(OSError):
        held.bind(_address(kind, name))


def release(kind: str, holder: str) -> None:
    if held := _held.pop((kind, holder), None):
        held.close()


def is_claimed(kind: str, name: str) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(_address(kind, name)) == 0


def _address(kind: str, name: str) -> str:
    return f"\0hushcount-{kind}-{hashlib.sha256(name.encode()).hexdigest()[:32]}"
