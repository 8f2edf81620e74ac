"""An ear's life: find the microphone, greet the sensor, be sealed, then count when asked."""

import json
import os
import select
import socket
import traceback
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from random import Random, SystemRandom

from edge_daemon.ear.counter import Counter
from edge_daemon.ear.devices import choose
from edge_daemon.ear.hardening import lock_all_memory, overwrite_freed_memory
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.microphone import Microphone
from edge_daemon.ear.portaudio import input_devices
from edge_daemon.ear.seal import Needs, Seal
from edge_daemon.ear.source import AudioSource
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import Clock, Stopped
from edge_daemon.host.footprint import mapping_page_by_page, open_usage_files, shed_start_up_pages
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import (
    EAR_FILES,
    LINES_PER_FILE,
    EarBug,
    HearingFailure,
    NoMicrophone,
    NoSignal,
    Unsealed,
)
from edge_daemon.protocol.pipe import LISTEN, Assignment, Greeting, Record


def live(
    assignment: Assignment, counter: Counter, requests: int, records: int, handshake_socket: int
) -> None:
    """The process holds these three descriptors alone. Returns when the sensor lets it go."""
    overwrite_freed_memory()
    source: AudioSource
    greeting, for_the_sensor = Greeting(), open_usage_files()
    try:
        if assignment.recording:
            source = assignment.recording(assignment.first_window)
            assignment.microphone.candidates(source.format.channels)
            seal = Seal(Needs())
        else:
            device = choose(input_devices(), assignment.microphone)
            greeting = Greeting(device.name)
            source = microphone = Microphone(device, assignment, _PipeClock(requests))
            needs = microphone.examine(handshake_socket)
            rate, channels = microphone.format.rate, microphone.format.channels
            greeting = Greeting(device.name, rate, channels, needs.server, needs.card)
            seal = Seal(needs)
            for_the_sensor += seal.diversion
    except NoMicrophone as error:
        greeting = replace(greeting, problem=str(error))
    except HushcountError as error:
        greeting = replace(greeting, problem=str(error), exit_status=error.exit_status)
    except Exception as error:  # nothing has been heard yet, so its message is safe to send
        problem = f"Can't start to listen: {error!r}. Please report this."
        greeting = replace(greeting, problem=problem)
    with socket.socket(fileno=handshake_socket) as handshake:
        socket.send_fds(handshake, [json.dumps(vars(greeting)).encode()], for_the_sensor)
    for descriptor in for_the_sensor:
        os.close(descriptor)
    if greeting.problem:
        os.read(requests, 1)
        return

    try:
        shed_start_up_pages()
        lock_all_memory()
        listener = Listener(counter, assignment.microphone, in_daemon=True)
        with mapping_page_by_page("onnxruntime"):
            listener.rehearse(assignment.sampling.window_s)
        with suppress(Unsealed) if assignment.recording else nullcontext():
            seal.close()
        # Seeded, so that a file always gives the same counts. The microphone never is.
        random = Random(0) if assignment.recording else SystemRandom()
        while os.read(requests, 1) == LISTEN:
            os.write(records, _hear(listener, source, assignment.sampling.window_s, random).pack())
    except Stopped:
        pass
    except HearingFailure as failure:
        os.write(records, Record(failure).pack())
    except Exception as error:
        os.write(records, Record(_located(error)).pack())


def _hear(listener: Listener, source: AudioSource, window_s: float, random: Random) -> Record:
    result: Count | HearingFailure
    try:
        result = listener.count(source, window_s, random)
    except HearingFailure as failure:
        # Its traceback would keep this window's local variables alive.
        result = type(failure)(detail=failure.detail)
    if isinstance(result, NoSignal):
        source.release()
    listener.rest()
    return Record(result, getattr(source, "played_s", 0), listener.stopwatch.lap())


def _located(error: Exception) -> EarBug:
    """The innermost line of the ear's own code that the error passed through."""
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    places = ((Path(frame.f_code.co_filename), line) for frame, line in frames)
    file, line = next(place for place in places if place[0] in EAR_FILES)
    return EarBug(detail=LINES_PER_FILE * EAR_FILES.index(file) + line)


class _PipeClock(Clock):
    """Sleeps, but raises Stopped if the sensor writes to the pipe or closes it."""

    def __init__(self, requests: int) -> None:
        super().__init__()
        self._requests = select.poll()
        self._requests.register(requests, select.POLLIN)

    def sleep(self, seconds: float) -> None:
        if self._requests.poll(1000 * seconds):
            raise Stopped
