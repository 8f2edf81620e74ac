"""Tell systemd that the daemon is ready and alive (the sd_notify protocol)."""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

_DEFAULT_TIMEOUT_US = 8_000_000
_FEEDS_PER_TIMEOUT = 4


def notify(state: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.sendto(state.encode(), socket.MSG_DONTWAIT, address)


def feed_watchdog(all_is_well: Callable[[], bool]) -> None:
    timeout_s = int(os.environ.get("WATCHDOG_USEC", _DEFAULT_TIMEOUT_US)) / 1e6

    def feed() -> None:
        while True:
            if all_is_well():
                notify("WATCHDOG=1")
            time.sleep(timeout_s / _FEEDS_PER_TIMEOUT)

    if is_supervised():
        threading.Thread(target=feed, name="watchdog", daemon=True).start()


def is_supervised() -> bool:
    return "NOTIFY_SOCKET" in os.environ
