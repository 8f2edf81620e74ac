"""One ear process, from the sensor's side: started, asked for windows, and ended."""

import io
import json
import os
import select
import signal
import socket
from contextlib import ExitStack, suppress

from edge_daemon.ear.source import NoMicrophone
from edge_daemon.host.clock import Clock
from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.protocol.pipe import (
    LISTEN,
    MAX_GREETING_BYTES,
    PAUSE_S,
    RECORD_BYTES,
    Assignment,
    Greeting,
    Record,
)
from edge_daemon.sensor import diversion
from edge_daemon.sensor.fork_server import ForkServer

# How long past its length a window may take: opening, settling and closing the microphone.
WINDOW_GRACE_S = 6.0
# A listening ear wakes several times a second.
_STILL_S = 1.0
_LOOK_EVERY_S = 0.5
_GREETING_S = 4.0
_LONGEST_TURN_S = 1.0
_TO_WIPE_S = 0.2
_HUNG = "The sound system has stopped answering."
_DIED = "The process that listens has died."


class Paused(Exception):
    """The sensor itself stood still, so the ear's window is no longer current."""


class EarProcess:
    """Raises NoMicrophone once the ear is of no more use. The caller then calls `end`."""

    def __init__(self, fork_server: ForkServer, assignment: Assignment, patience: float) -> None:
        """`patience` multiplies the time that it may stand still."""
        self._fork_server, self._assignment, self._patience = fork_server, assignment, patience
        self._clock = Clock()
        self._held = ExitStack()
        self._requests: io.FileIO | None = None
        self._pidfd: int | None = None
        self._notices: int | None = None
        self.usage: ProcessUsage | None = None
        self.greeting = Greeting()

    def start(self) -> Greeting:
        door, far_door = socket.socketpair(type=socket.SOCK_SEQPACKET)
        far_requests, requests = os.pipe()
        records, far_records = os.pipe()
        os.set_blocking(requests, False)
        self._requests, self._records = io.FileIO(requests, "w"), self._hold(records)
        with door:
            with self._fork_server.scanning:
                try:
                    theirs = [far_requests, far_records, far_door.detach()]
                    pid = self._fork_server.fork_ear(self._assignment, theirs)
                    self._pidfd = self._hold(os.pidfd_open(pid))
                except OSError as error:
                    raise NoMicrophone(f"No process to listen in: {error.strerror}.") from None
                finally:
                    for descriptor in theirs:
                        os.close(descriptor)
                _readable([door.fileno()], _LONGEST_TURN_S)
            # A recording may come down a pipe, at any pace.
            wait_s = None if self._assignment.recording else self._patience * _GREETING_S
            if not _readable([door.fileno()], wait_s):
                raise NoMicrophone(_HUNG)
            text, lent, *_ = socket.recv_fds(door, MAX_GREETING_BYTES, 3)
        if not text:
            raise NoMicrophone(_DIED)
        self.usage = ProcessUsage(pid, *lent[:2])
        self._notices = self._hold(lent[2]) if lent[2:] else None
        self.greeting = Greeting(**json.loads(text))
        return self.greeting

    def hear(self) -> Record:
        assert self.usage is not None
        if not _readable([self._records], 0):
            self._tell(LISTEN)
        asked_at = looked_at = stirred_at = self._clock.monotonic()
        longest_s, naps = self._assignment.sampling.window_s + WINDOW_GRACE_S, -1
        watched = [self._records] if self._notices is None else [self._records, self._notices]
        while True:
            ready = _readable(watched, _LOOK_EVERY_S)
            before, looked_at = looked_at, self._clock.monotonic()
            if looked_at - before > _LOOK_EVERY_S + PAUSE_S and not self._assignment.recording:
                raise Paused
            if self._records in ready:
                return self._read_record()
            if ready:
                diversion.answer(ready[0], self.greeting)
            naps_before, naps = naps, self.usage.voluntary_switches()
            stirred_at = looked_at if naps != naps_before else stirred_at
            still_s, taken_s = looked_at - stirred_at, looked_at - asked_at
            if self._assignment.recording:
                continue
            if still_s > self._patience * _STILL_S or taken_s > longest_s:
                raise NoMicrophone(_HUNG)

    def interrupt(self) -> None:
        """From any thread: have it close the microphone, wipe what it holds, and end."""
        self._tell(b"\1")

    def end(self) -> None:
        if self._requests:
            self._requests.close()
        if self._pidfd is not None and not _readable([self._pidfd], _TO_WIPE_S):
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._pidfd, signal.SIGKILL)
            # Until it is gone, its card is busy.
            _readable([self._pidfd], _TO_WIPE_S)
        self._held.close()

    def _read_record(self) -> Record:
        if not (packed := os.read(self._records, RECORD_BYTES + 1)):
            raise NoMicrophone(_DIED)
        try:
            return Record.unpack(packed)
        except ValueError:
            raise NoMicrophone("The process that listens sent more than a count.") from None

    def _tell(self, word: bytes) -> None:
        with suppress(OSError, ValueError):  # it has ended
            if self._requests:
                self._requests.write(word)

    def _hold(self, descriptor: int) -> int:
        self._held.callback(os.close, descriptor)
        return descriptor


def _readable(descriptors: list[int], timeout_s: float | None) -> list[int]:
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [ready for ready, _ in poll.poll(timeout_s and 1000 * timeout_s)]
