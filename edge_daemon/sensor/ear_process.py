"""One ear process, from the sensor's side: started, asked for windows, and ended."""

import io
import json
import os
import select
import socket
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from math import inf

from edge_daemon.host.clock import Clock
from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.host.pidfd import kill_by_pidfd, open_pidfd
from edge_daemon.protocol.failures import NoMicrophone
from edge_daemon.protocol.pipe import (
    LISTEN,
    MAX_GREETING_BYTES,
    PAUSE_S,
    RECORD_BYTES,
    STOP,
    Assignment,
    Greeting,
    Record,
)
from edge_daemon.sensor import diversion
from edge_daemon.sensor.fork_server import ForkServer

_LOOK_EVERY_S = 0.5
# How long one ear's scan for devices may keep the others waiting.
_LONGEST_SCAN_S = 1.0
_TO_WIPE_S = 0.2
_HUNG = "The sound system has stopped answering."
_DIED = "The process that listens has died."


@dataclass(frozen=True)
class Deadlines:
    """In seconds. An ear that misses one is replaced."""

    greeting_s: float
    due_s: float  # until a window's record should have come; the ear is watched only from then
    still_s: float  # without waking, during a window
    window_s: float
    sensor_still_s: float = PAUSE_S


class SensorStoodStill(Exception):
    """This process was suspended, so the ear's window is no longer current."""


class EarProcess:
    """Raises NoMicrophone once the ear is of no more use. The caller then calls `end`."""

    def __init__(
        self, fork_server: ForkServer, assignment: Assignment, deadlines: Deadlines
    ) -> None:
        self._fork_server, self._assignment, self._deadlines = fork_server, assignment, deadlines
        self._clock = Clock()
        self._held = ExitStack()
        self._requests: io.FileIO | None = None
        self._pidfd: int | None = None
        self._notices: int | None = None
        self.usage: ProcessUsage | None = None
        self.greeting = Greeting()

    def start(self) -> Greeting:
        handshake, far_handshake = socket.socketpair(type=socket.SOCK_SEQPACKET)
        far_requests, requests = os.pipe()
        records, far_records = os.pipe()
        os.set_blocking(requests, False)
        self._requests, self._records = io.FileIO(requests, "w"), self._hold(records)
        with handshake:
            with self._fork_server.scanning:
                try:
                    theirs = [far_requests, far_records, far_handshake.detach()]
                    pid = self._fork_server.fork_ear(self._assignment, theirs)
                    self._pidfd = self._hold(open_pidfd(pid))
                except OSError as error:
                    raise NoMicrophone(f"No process to listen in: {error.strerror}.") from None
                finally:
                    for descriptor in theirs:
                        os.close(descriptor)
                _readable([handshake.fileno()], _LONGEST_SCAN_S)
            if not _readable([handshake.fileno()], self._deadlines.greeting_s):
                raise NoMicrophone(_HUNG)
            text, descriptors, *_ = socket.recv_fds(handshake, MAX_GREETING_BYTES, 3)
        if not text:
            raise NoMicrophone(_DIED)
        status, rollup, *notices = descriptors
        self.usage = ProcessUsage(pid, status, rollup)
        self._notices = self._hold(notices[0]) if notices else None
        self.greeting = Greeting(**json.loads(text))
        return self.greeting

    def hear(self, source_name: str) -> Record:
        assert self.usage is not None
        if not _readable([self._records], 0):
            self._tell(LISTEN)
        asked_at = looked_at = woke_at = self._clock.monotonic()
        deadlines, wake_ups = self._deadlines, -1
        watched = [self._records] if self._notices is None else [self._records, self._notices]
        while True:
            wait_s = max(asked_at + deadlines.due_s - looked_at, _LOOK_EVERY_S)
            ready = _readable(watched, wait_s)
            before, looked_at = looked_at, self._clock.monotonic()
            if looked_at - before > wait_s + deadlines.sensor_still_s:
                raise SensorStoodStill
            if self._records in ready:
                return self._read_record(source_name)
            if ready:
                diversion.answer(ready[0], self.greeting)
                woke_at = looked_at
            elif (latest := self.usage.voluntary_switches()) != wake_ups:
                wake_ups, woke_at = latest, looked_at
            if looked_at - woke_at > deadlines.still_s or looked_at - asked_at > deadlines.window_s:
                raise NoMicrophone(_HUNG)

    def interrupt(self) -> None:
        """From any thread: have it close the microphone, wipe what it holds, and end."""
        self._tell(STOP)

    def end(self) -> None:
        if self._requests:
            self._requests.close()
        if self._pidfd is not None and not _readable([self._pidfd], _TO_WIPE_S):
            with suppress(ProcessLookupError):
                kill_by_pidfd(self._pidfd)
            # Until it is gone, its card is busy.
            _readable([self._pidfd], _TO_WIPE_S)
        self._held.close()

    def _read_record(self, source_name: str) -> Record:
        if not (packed := os.read(self._records, RECORD_BYTES + 1)):
            raise NoMicrophone(_DIED)
        try:
            return Record.unpack(packed, source_name)
        except ValueError:
            raise NoMicrophone("The process that listens sent more than a count.") from None

    def _tell(self, request: bytes) -> None:
        with suppress(OSError, ValueError):  # it has ended
            if self._requests:
                self._requests.write(request)

    def _hold(self, descriptor: int) -> int:
        self._held.callback(os.close, descriptor)
        return descriptor


def _readable(descriptors: list[int], timeout_s: float) -> list[int]:
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return [ready for ready, _ in poll.poll(None if timeout_s == inf else 1000 * timeout_s)]
