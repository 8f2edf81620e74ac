"""A room's ear, replaced whenever it fails."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from edge_daemon.config.room import Config
from edge_daemon.devices import failure_advice
from edge_daemon.ear.source import EndOfInput, NoMicrophone, NoSignal, Overflow, Source
from edge_daemon.errors import HushcountError, Swappable, Unsealed, UsageError
from edge_daemon.host.clock import Clock
from edge_daemon.monitor.activity import Activity
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.pipe import SOURCE_FILES, STALL_S, Assignment, Greeting, Outcome, Record
from edge_daemon.sensor.ear_process import EarProcess, Paused
from edge_daemon.sensor.fork_server import ForkServer

# An ear that follows a failure gets longer, in case its card is slow and not stuck.
_PATIENCE_AFTER_A_FAILURE = 3


def assignment_for(config: Config, recording: Path | None = None) -> Assignment:
    played = _File(recording, config.sampling.interval_s) if recording else None
    return Assignment(config.microphone, config.sampling, config.model, played)


@dataclass(frozen=True)
class _File:
    path: Path
    interval_s: float

    def __call__(self, first_window: int) -> Source:
        """Runs in the ear, so that no other process loads a decoder."""
        from edge_daemon.ear.recording import SampledRecording

        return SampledRecording(self.path, self.interval_s, first_window)

    def __str__(self) -> str:
        return str(self.path)


class Ear:
    def __init__(
        self,
        fork_server: ForkServer,
        assignment: Assignment,
        clock: Clock,
        activity: Activity,
        take_microphone: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`take_microphone` gets a device's name before it is heard, and "" once it is let go."""
        self._fork_server, self._assignment, self._clock = fork_server, assignment, clock
        self._activity, self._take_microphone = activity, take_microphone
        self._process: EarProcess | None = None
        self._failures = self._windows = 0
        self._interrupted = False
        self._began_at: float | None = None
        self.greeting = Greeting()

    def count(self) -> Count:
        """Raises Deaf, Overflow, EndOfInput or Interrupted when there is nothing to count."""
        while True:
            try:
                return self._count_once()
            except NoMicrophone as failure:
                interrupted = self._interrupted
                self.release()
                if interrupted:
                    raise Interrupted from None
                self._failures += 1
                if self._failures > 1 and self._assignment.recording:
                    raise HushcountError(failure) from None
                if self._failures > 1:
                    raise
            except Paused:
                self.release()
                raise Overflow from None

    def start(self) -> EarProcess:
        """`count` does this when it must. A recording that can't be read is refused here."""
        if self._process is None:
            patience = _PATIENCE_AFTER_A_FAILURE if self._failures > 1 else 1
            assignment = replace(self._assignment, first_window=self._windows)
            self._process = EarProcess(self._fork_server, assignment, patience)
            self.greeting = greeting = self._process.start()
            self._activity.follow(self._process.usage)
            if greeting.device:
                self._take_microphone(greeting.device)
            if greeting.problem:
                kinds = {0: NoMicrophone, 1: HushcountError, 2: UsageError}
                raise kinds[greeting.status](greeting.problem)
        return self._process

    def interrupt(self) -> None:
        """From any thread: cut short the window being heard, or any before the next `release`."""
        self._interrupted = True
        if process := self._process:
            process.interrupt()

    def release(self) -> None:
        self._interrupted = False
        if process := self._process:
            self._activity.follow(None)
            process.end()
            self._process = None
            self._take_microphone("")

    def _count_once(self) -> Count:
        self._began_at = self._clock.monotonic() if self._began_at is None else self._began_at
        process = self.start()
        if self._interrupted:
            raise NoMicrophone
        record = process.hear()
        self._activity.heard(record.stage_cpu_s)
        if record.outcome in (Outcome.COUNTED, Outcome.NO_SIGNAL, Outcome.OVERFLOW):
            self._failures, self._windows = 0, self._windows + 1
        if self._assignment.recording:  # it plays as fast as the clock runs
            self._clock.sleep(self._began_at + record.played_s - self._clock.monotonic())
        if record.count is None:
            raise self._meaning(record)
        return record.count

    def _meaning(self, record: Record) -> Exception:
        device = self.greeting.device
        match record.outcome:
            case Outcome.NO_SIGNAL:
                return NoSignal()
            case Outcome.OVERFLOW:
                return Overflow()
            case Outcome.MICROPHONE_FAILED:
                return NoMicrophone(failure_advice(device, record.detail))
            case Outcome.MICROPHONE_STALLED:
                return NoMicrophone(
                    f"The microphone '{device}' sent nothing for {STALL_S:g} s. Check its cable."
                )
            case Outcome.RECORDING_ENDED:
                return EndOfInput()
            case Outcome.RECORDING_DAMAGED:
                return HushcountError(
                    f"{self._assignment.recording} is too short, damaged or cut off: it ends after "
                    f"{record.played_s:.0f} s. Export it again."
                )
            case Outcome.SWAPPABLE:
                return Swappable()
            case Outcome.UNSEALED:
                return Unsealed()
        file, line = divmod(record.detail, 1000)
        where = f"{SOURCE_FILES[file % len(SOURCE_FILES)].name}, line {line}"
        return NoMicrophone(f"An unexpected error in ear/{where}. Please report this.")


class Interrupted(Exception):
    """The window was cut short on request."""
