"""A room's ear, replaced whenever it fails."""

from collections.abc import Callable
from dataclasses import replace

from edge_daemon.config.room import Config
from edge_daemon.errors import HushcountError, UsageError
from edge_daemon.monitor.activity import Activity
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import NoMicrophone, NoSignal, Overflow
from edge_daemon.protocol.pipe import Assignment, Greeting, Record
from edge_daemon.sensor.ear_process import Deadlines, EarProcess, SensorStoodStill
from edge_daemon.sensor.fork_server import ForkServer

_GREETING_S = 4.0
# A listening ear wakes several times a second.
_STILL_S = 1.0
# How long past its length a window takes, as a rule and at most, to open, settle and close.
_USUAL_GRACE_S, _WINDOW_GRACE_S = 0.5, 6.0
# After two failures an ear gets longer, in case its card is slow and not stuck.
_PATIENCE_AFTER_FAILURES = 3
_BY_EXIT_STATUS = {error.exit_status: error for error in (HushcountError, UsageError)}


class Interrupted(Exception):
    """The window was cut short on request."""


class SupervisedEar:
    def __init__(
        self,
        fork_server: ForkServer,
        config: Config,
        activity: Activity,
        take_microphone: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`take_microphone` gets a device's name before it is heard, and "" once it is let go."""
        self._fork_server = fork_server
        self._assignment = Assignment(config.microphone, config.sampling, config.model)
        self._activity = activity
        self._take_microphone = take_microphone
        self._process: EarProcess | None = None
        self._failures = self._windows = 0
        self._interrupted = False
        self.greeting = Greeting()

    def count(self) -> Count:
        """Raises a HearingFailure or Interrupted when there is nothing to count."""
        while True:
            try:
                result = self._hear().result
                if isinstance(result, Count | NoSignal | Overflow):
                    self._failures = 0
                    self._windows += 1
                if isinstance(result, Count):
                    return result
                raise result
            except NoMicrophone:
                interrupted = self._interrupted
                self.release()
                if interrupted:
                    raise Interrupted from None
                self._failures += 1
                if self._failures > 1:
                    raise
            except SensorStoodStill:
                self.release()
                raise Overflow from None

    def start(self) -> EarProcess:
        """Starts an ear unless one is running. `count` calls this itself."""
        if self._process is None:
            assignment = replace(self._assignment, first_window=self._windows)
            self._process = EarProcess(self._fork_server, assignment, self._deadlines())
            self.greeting = greeting = self._process.start()
            self._activity.follow(self._process.usage)
            if greeting.device:
                self._take_microphone(greeting.device)
            if greeting.problem:
                raise _BY_EXIT_STATUS.get(greeting.exit_status, NoMicrophone)(greeting.problem)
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

    def _hear(self) -> Record:
        process = self.start()
        if self._interrupted:
            raise NoMicrophone
        record = process.hear(self._source_name())
        self._activity.heard(record.stage_cpu_s)
        return record

    def _source_name(self) -> str:
        return self.greeting.device

    def _deadlines(self) -> Deadlines:
        patience = _PATIENCE_AFTER_FAILURES if self._failures > 1 else 1
        window_s = self._assignment.sampling.window_s
        return Deadlines(
            greeting_s=patience * _GREETING_S,
            due_s=window_s + _USUAL_GRACE_S,
            still_s=patience * _STILL_S,
            window_s=window_s + _WINDOW_GRACE_S,
        )
