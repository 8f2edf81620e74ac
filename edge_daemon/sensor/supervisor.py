"""The main thread: answers signals at once, even while a PortAudio call never returns."""

import os
import signal
import threading
from enum import Enum, auto

from edge_daemon.ear.source import NoMicrophone
from edge_daemon.sensor.loop import Daemon

# A stuck call may still return. After this long, only a new process frees PortAudio.
STUCK_S = 15.0


class Ending(Enum):
    STOPPED = auto()
    STUCK = auto()


def supervise(daemon: Daemon, stop_signals: set[signal.Signals]) -> Ending:
    """Run the loop on a second thread. The signals must already be blocked in every thread."""
    failures: list[BaseException] = []

    def loop() -> None:
        try:
            daemon.run()
        except BaseException as failure:
            failures.append(failure)
        os.kill(os.getpid(), signal.SIGTERM)

    thread = threading.Thread(target=loop, name="listen", daemon=True)
    thread.start()
    ending = _watch(daemon, stop_signals)
    daemon.clock.stop()
    thread.join(0.3)
    daemon.listener.wipe()
    if failures:
        raise failures[0]
    return ending


def _watch(daemon: Daemon, stop_signals: set[signal.Signals]) -> Ending:
    clock, reported = daemon.clock, None
    while True:
        due = daemon.window_due
        if (left_s := due - clock.monotonic()) > 0:
            wait_s = left_s
        elif due != reported:
            reported, wait_s = due, STUCK_S
            daemon.cannot_hear(NoMicrophone("The sound system has stopped answering."))
        else:
            return Ending.STUCK
        if signal.sigtimedwait(stop_signals, wait_s) is not None:
            return Ending.STOPPED
