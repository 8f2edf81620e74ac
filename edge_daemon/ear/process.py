"""An ear's life: find the microphone, greet the sensor, be sealed, then count when asked."""

import json
import os
import select
import socket
import traceback
from contextlib import closing, nullcontext, suppress
from dataclasses import asdict, astuple, replace
from pathlib import Path
from random import Random, SystemRandom

from edge_daemon.devices import choose
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.hardening import lock_all_memory, overwrite_freed_memory
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.microphone import Microphone
from edge_daemon.ear.portaudio import input_devices
from edge_daemon.ear.seal import Needs, Seal
from edge_daemon.ear.source import EndOfInput, NoMicrophone, NoSignal, Overflow, Source
from edge_daemon.errors import HushcountError, Swappable, Unsealed
from edge_daemon.host.clock import Clock, Stopped
from edge_daemon.host.footprint import open_usage_files, shed_start_up_pages
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.pipe import (
    LISTEN,
    SOURCE_FILES,
    Assignment,
    Fault,
    Greeting,
    Outcome,
    Record,
)


def live(assignment: Assignment, counter: Counter, requests: int, records: int, door: int) -> None:
    """The process holds these three descriptors alone. Returns when the sensor lets it go."""
    overwrite_freed_memory()
    source: Source
    greeting, lent = Greeting(), open_usage_files()
    try:
        if assignment.recording:
            source = assignment.recording(assignment.first_window)
            assignment.microphone.candidates(source.format.channels)
            seal = Seal(Needs())
        else:
            device = choose(input_devices(), assignment.microphone)
            greeting = Greeting(device.name)
            source = microphone = Microphone(device, assignment, _PipeClock(requests))
            needs = microphone.needs(door)
            rate, channels = astuple(microphone.format)
            greeting = Greeting(device.name, rate, channels, needs.server, needs.card)
            lent += (seal := Seal(needs)).diversion
            if seal.shut_out:
                microphone.open_early()
    except (NoMicrophone, HushcountError) as error:
        greeting = replace(greeting, problem=str(error), status=getattr(error, "exit_status", 0))
    except Exception as error:  # nothing has been heard yet, so its message is safe to send
        greeting = replace(
            greeting, problem=f"Can't start to listen: {error!r}. Please report this."
        )
    with closing(socket.socket(fileno=door)) as greeter:
        socket.send_fds(greeter, [json.dumps(asdict(greeting)).encode()], lent)
    for descriptor in lent:
        os.close(descriptor)

    try:
        if greeting.problem:
            os.read(requests, 1)
            return
        shed_start_up_pages()
        lock_all_memory()
        listener = Listener(counter, assignment.microphone, in_daemon=True)
        with suppress(Unsealed) if assignment.recording else nullcontext():
            seal.close()
        # Seeded, so that a file always gives the same counts. The microphone never is.
        random = Random(0) if assignment.recording else SystemRandom()
        while os.read(requests, 1) == LISTEN:
            os.write(records, _hear(listener, source, assignment.sampling.window_s, random).pack())
            if seal.shut_out and not microphone.is_open:
                return  # the next window takes a new ear
    except Stopped:
        pass
    except Exception as error:
        os.write(records, _last_record(error).pack())


def _hear(listener: Listener, source: Source, window_s: float, random: Random) -> Record:
    count: Count | None = None
    outcome, detail = Outcome.COUNTED, 0
    try:
        count = listener.count(source, window_s, random)
    except NoSignal:
        source.release()
        outcome = Outcome.NO_SIGNAL
    except Overflow:
        outcome = Outcome.OVERFLOW
    except EndOfInput:
        outcome = Outcome.RECORDING_ENDED
    except Swappable:
        raise
    except HushcountError:
        outcome = Outcome.RECORDING_DAMAGED
    except Fault as fault:
        outcome, detail = fault.outcome, fault.detail
    return Record(outcome, detail, getattr(source, "played_s", 0), listener.stopwatch.lap(), count)


def _last_record(error: Exception) -> Record:
    if isinstance(error, Swappable | Unsealed):
        return Record(Outcome.SWAPPABLE if isinstance(error, Swappable) else Outcome.UNSEALED)
    frames = reversed(list(traceback.walk_tb(error.__traceback__)))
    places = ((Path(frame.f_code.co_filename), line) for frame, line in frames)
    file, line = next(place for place in places if place[0] in SOURCE_FILES)
    return Record(Outcome.BUG, 1000 * SOURCE_FILES.index(file) + line)


class _PipeClock(Clock):
    """Any word from the sensor during a window, or its silence for good, stops the ear."""

    def __init__(self, requests: int) -> None:
        super().__init__()
        self._requests = select.poll()
        self._requests.register(requests, select.POLLIN)

    def sleep(self, seconds: float) -> None:
        if self._requests.poll(1000 * seconds):
            raise Stopped
