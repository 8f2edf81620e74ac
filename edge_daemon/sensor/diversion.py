"""Answer a sealed ear's `connect` or `open` with its own sound device, whatever it asked for.

These are the kernel's seccomp notifications (seccomp_unotify(2)), from Linux 5.9. Nothing is
ever read here from what is opened.
"""

import errno
import fcntl
import os
import re
import socket
import struct
from contextlib import suppress

from edge_daemon.protocol.pipe import Greeting

_RECEIVE, _SEND, _ADD_FD = 0xC0502100, 0xC0182101, 0x40182103
_NOTICE = struct.Struct("=Q24xI12xI28x")  # its id, and the call's first and third arguments
_REPLACE_FD = 1


def answer(notices: int, ear: Greeting) -> None:
    with suppress(FileNotFoundError):  # the ear has died meanwhile
        notice, ears_socket, flags = _NOTICE.unpack(
            bytes(fcntl.ioctl(notices, _RECEIVE, bytes(_NOTICE.size)))
        )
        result = failure = 0
        try:
            if ear.sound_server:
                _hand_over(notices, notice, _connection(ear.sound_server), ears_socket)
            else:
                result = _hand_over(notices, notice, _card(ear.card, flags), None)
        except OSError as error:
            failure = error.errno or errno.EIO
        fcntl.ioctl(notices, _SEND, struct.pack("=QqiI", notice, result, -failure, 0))


def _connection(path: str) -> int:
    # `path` is the server's own name for its socket. In a container, PULSE_SERVER has ours.
    paths = [path, *os.environ.get("PULSE_SERVER", "").removeprefix("unix:").split()[:1]]
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as server:
        if all(map(server.connect_ex, paths)):
            raise OSError(errno.ECONNREFUSED, "no sound server")
        return server.detach()


def _card(stream: str, flags: int) -> int:
    """ALSA opens a card's controls and then its stream, and only the stream without blocking."""
    path = stream if flags & os.O_NONBLOCK else re.sub(r"pcm(C\d+)D\d+c$", r"control\1", stream)
    return os.open(path, os.O_RDWR | flags & (os.O_NONBLOCK | os.O_APPEND))


def _hand_over(notices: int, notice: int, ours: int, in_place_of: int | None) -> int:
    """Gives the ear a copy of the descriptor `ours`, and returns the copy's number."""
    how = 0 if in_place_of is None else _REPLACE_FD
    request = struct.pack("=QIIII", notice, how, ours, in_place_of or 0, os.O_CLOEXEC)
    try:
        number: int = fcntl.ioctl(notices, _ADD_FD, bytearray(request))
        return number
    finally:
        os.close(ours)
