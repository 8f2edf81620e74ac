"""The process that holds the loaded models, and forks each ear.

It is made before any config is read, and has no thread, so an ear inherits no secret, no
connection and no held lock. It never hears anything.
"""

import ctypes
import gc
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from edge_daemon.ear.hardening import forbid_dumps
from edge_daemon.errors import HushcountError
from edge_daemon.host.footprint import (
    ProcessUsage,
    fill_heap_gaps,
    open_usage_files,
    shed_start_up_pages,
)
from edge_daemon.host.libc import libc
from edge_daemon.limits import MAX_WINDOW_S
from edge_daemon.protocol.count import ConfusionTables
from edge_daemon.protocol.pipe import Assignment

if TYPE_CHECKING:
    from edge_daemon.ear.counter import Counter

_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15
_MAX_MESSAGE_BYTES = 200_000
_PATIENCE_S = 30


@dataclass(frozen=True)
class Model:
    name: str
    size_kb: int
    confusion: ConfusionTables

    @classmethod
    def of(cls, counter: "Counter") -> "Model":
        return cls(counter.name, counter.size_kb, counter.confusion)


class ForkServer:
    """The sensor's side. Make it first, on the main thread."""

    def __init__(self) -> None:
        forbid_dumps()
        self._lock = threading.Lock()
        # PortAudio's scan opens every card for a moment, so two at once find them busy.
        self.scanning = threading.Semaphore()
        self._socket, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with far_end:
            self._pid = _fork(b"hushcount-model", lambda: serve(far_end.detach()))
        self._take_usage_files()

    def model(self, path: Path | None) -> Model:
        """Has the fork server load a model. Raises UsageError if the model can't be used."""
        model: Model = self._ask(path, [])
        return model

    def fork_ear(self, assignment: Assignment, descriptors: list[int]) -> int:
        """Returns the new ear's process id."""
        return int(self._ask(assignment, descriptors))

    def _ask(self, request: object, descriptors: list[int]) -> Any:
        with self._lock:
            try:
                answer = self._exchange(request, descriptors)
            except (OSError, EOFError):
                answer = self._ask_a_replacement(request, descriptors)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _ask_a_replacement(self, request: object, descriptors: list[int]) -> Any:
        try:
            self._replace()
            return self._exchange(request, descriptors)
        except (OSError, EOFError):
            raise HushcountError(
                "The process that holds the model keeps dying. Check this machine's free memory, "
                "and that `python -c 'import onnxruntime'` works."
            ) from None

    def _exchange(self, request: object, descriptors: list[int]) -> Any:
        socket.send_fds(self._socket, [pickle.dumps(request)], descriptors)
        return pickle.loads(self._socket.recv(_MAX_MESSAGE_BYTES))

    def _take_usage_files(self) -> None:
        self._socket.settimeout(_PATIENCE_S)
        self.usage = ProcessUsage(self._pid, *socket.recv_fds(self._socket, 1, 2)[1])

    def _replace(self) -> None:
        """Starts a new program. A fork of this process would inherit the passwords it now holds."""
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        self._socket.close()
        self._socket, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with far_end:
            command = [sys.executable, "-BPm", __name__, str(far_end.fileno())]
            self._replacement = subprocess.Popen(command, pass_fds=[far_end.fileno()])
        self._pid = self._replacement.pid
        self._take_usage_files()


def serve(descriptor: int) -> None:
    """The fork server's side. Returns when the sensor is gone."""
    for stop in (signal.SIGINT, signal.SIGHUP):  # a terminal sends these to the whole family
        signal.signal(stop, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    sensor = socket.socket(fileno=descriptor)
    socket.send_fds(sensor, [b"\0"], open_usage_files())
    _close_all_but([descriptor], standard_input=True)
    from edge_daemon.ear import portaudio
    from edge_daemon.ear.counter import Counter
    from edge_daemon.ear.listener import Listener
    from edge_daemon.ear.process import live

    load = cache(Counter)

    @cache
    def prepare(model: Path | None, for_a_microphone: bool) -> Counter:
        """What is set up here is in memory once, and not once for each ear."""
        if for_a_microphone:
            portaudio.load()
        counter = load(model)
        Listener(counter).rehearse(MAX_WINDOW_S)
        fill_heap_gaps()
        shed_start_up_pages()
        return counter

    def fork_ear(assignment: Assignment, descriptors: list[int]) -> int:
        counter = prepare(assignment.model, not assignment.recording)

        def become_an_ear() -> None:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            _close_all_but(descriptors, standard_input=bool(assignment.recording))
            live(assignment, counter, *descriptors)

        return _fork(b"hushcount-ear", become_an_ear)

    while (message := socket.recv_fds(sensor, _MAX_MESSAGE_BYTES, 3))[0]:
        request, descriptors = pickle.loads(message[0]), message[1]
        answer: object
        try:
            if isinstance(request, Assignment):
                answer = fork_ear(request, descriptors)
            else:
                answer = Model.of(load(request))
        except (HushcountError, OSError) as error:
            answer = error
        for passed in descriptors:
            os.close(passed)
        sensor.send(pickle.dumps(answer))


def _fork(name: bytes, work: Callable[[], None]) -> int:
    """A child that the kernel kills when this thread ends."""
    # The collector writes to every object it visits, which would unshare their pages.
    gc.freeze()
    parent = os.getpid()
    if pid := os.fork():
        return pid
    _as_child_of(parent, name, work)


def _as_child_of(parent: int, name: bytes, work: Callable[[], None]) -> NoReturn:
    with suppress(BaseException):
        libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        libc.prctl(_PR_SET_NAME, name)
        if os.getppid() == parent:
            work()
    # Without exit handlers: PortAudio's may never return.
    os._exit(0)


def _close_all_but(descriptors: list[int], standard_input: bool) -> None:
    """The standard streams go to /dev/null, except a standard input that may be a recording."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard in range(standard_input, 3):
        os.dup2(nowhere, standard)
    start = 3
    for kept in [*sorted(descriptors), os.sysconf("SC_OPEN_MAX")]:
        os.closerange(start, kept)
        start = kept + 1


if __name__ == "__main__":
    # Classes defined in `__main__` would be pickled under a name that the sensor can't import.
    from edge_daemon.sensor import fork_server

    forbid_dumps()
    _as_child_of(os.getppid(), b"hushcount-model", lambda: fork_server.serve(int(sys.argv[1])))
