"""All that differs when a recording takes the microphone's place: `replay` and `run --input`."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any

from edge_daemon.config.room import Config
from edge_daemon.ear.source import AudioSource
from edge_daemon.errors import HushcountError
from edge_daemon.host.claims import is_claimed
from edge_daemon.host.clock import Clock, SimulatedClock
from edge_daemon.host.log import Log
from edge_daemon.messages.status import PAUSED
from edge_daemon.mqtt.broker import BrokerFailure
from edge_daemon.mqtt.probe import find_holder, room_at_broker
from edge_daemon.outputs.output import Report
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import NoMicrophone, NoSignal
from edge_daemon.protocol.pipe import OpenRecording, Record
from edge_daemon.sensor.ear_process import Deadlines
from edge_daemon.sensor.fork_server import ForkServer
from edge_daemon.sensor.loop import Loop
from edge_daemon.sensor.supervision import SupervisedEar
from edge_daemon.sensor.wiring import Wiring

_PROBE_RETRY_S = 2


@dataclass(frozen=True)
class _AudioFile:
    path: Path
    interval_s: float

    def __call__(self, first_window: int) -> AudioSource:
        """Runs in the ear, so that no other process loads a decoder."""
        from edge_daemon.ear.recording import SampledRecording

        return SampledRecording(self.path, self.interval_s, first_window)

    def __str__(self) -> str:
        return str(self.path)


class PlaybackEar(SupervisedEar):
    """Gives each count when the room's clock reaches the end of its window in the recording."""

    def __init__(self, fork_server: ForkServer, wiring: Wiring, recording: OpenRecording) -> None:
        super().__init__(fork_server, wiring.config, wiring.activity)
        self._assignment = replace(self._assignment, recording=recording)
        self._clock = wiring.clock
        self._began_at: float | None = None

    def count(self) -> Count:
        try:
            return super().count()
        except NoMicrophone as failure:  # a microphone may come back, but a recording won't
            raise HushcountError(failure) from None

    def _hear(self) -> Record:
        if self._began_at is None:
            self._began_at = self._clock.monotonic()
        record = super()._hear()
        self._clock.sleep(self._began_at + record.played_s - self._clock.monotonic())
        return record

    def _source_name(self) -> str:
        return str(self._assignment.recording)

    def _deadlines(self) -> Deadlines:
        """A recording may come down a pipe, at any pace."""
        return Deadlines(inf, inf, inf, inf, inf)


class _PlaybackLoop(Loop):
    """The ear waits out the gaps between windows. Quiet hours don't apply."""

    def _cycle(self) -> None:
        self.clock.sleep(0)  # raises Stopped after a stop
        self._next_start = self.clock.monotonic() + self.sampling.interval_s
        if self.inputs and self.inputs.paused:
            self._report(PAUSED)
            # The recording plays on, as a room would, and this window is thrown away.
            with suppress(NoSignal):
                self.ear.count()
        else:
            self._listen()


class PlaybackRoom:
    """A recording that is played in real time, and published as the room."""

    def __init__(self, config: Config, fork_server: ForkServer, log: Log, path: Path) -> None:
        self.wiring = Wiring(
            config, fork_server.model(config.model), Clock(), log, keeps_state=True
        )
        recording = _AudioFile(path, config.sampling.interval_s)
        self._ear = PlaybackEar(fork_server, self.wiring, recording)
        self.loop = self.wiring.loop(self._ear, kind=_PlaybackLoop)
        self._live_on_this_machine = is_claimed("room", room_at_broker(config.mqtt, config.topics))
        # The log file and the port would be the live sensor's.
        self.monitored = not self._live_on_this_machine
        self._refused = False
        self._ear.start()  # a recording that can't be read is refused before anything is sent

    def run(self) -> None:
        threading.Thread(target=self._publish_if_free, daemon=True).start()
        self.loop.run()
        if self._refused:
            raise HushcountError(
                f"A live sensor holds {self.wiring.config.topics}, and --input would disturb it. "
                "Stop it first, or use a config with another room. If it is gone for good, clear "
                "its retained status."
            )

    def stop(self) -> None:
        self.wiring.clock.stop()
        self._ear.interrupt()

    def _publish_if_free(self) -> None:
        self._refused = self._live_on_this_machine or self._live_at_the_broker()
        if self._refused:
            self.stop()
        else:
            self.wiring.publisher.start()

    def _live_at_the_broker(self) -> bool:
        config, broker, complained = self.wiring.config, self.wiring.publisher.broker, False
        while True:
            try:
                return bool(find_holder(broker, config.topics, config.sampling.interval_s))
            except BrokerFailure as error:
                if not complained:
                    self.wiring.log.warning("%s Still trying.", error)
                complained = True
                time.sleep(_PROBE_RETRY_S)


def replay(
    config: Config, path: Path, fork_server: ForkServer, show: Callable[[dict[str, Any]], None]
) -> None:
    """Plays a recording on a clock that never waits, and shows a row for each window."""
    wiring = Wiring(config, fork_server.model(config.model), SimulatedClock(0))
    windows = 0

    def publish(report: Report) -> str:
        nonlocal windows
        values = replace(report, capacity=config.capacity).values()
        start_s = round(windows * config.sampling.interval_s, 3)
        show({"start_s": start_s, **values, "reason": report.reason})
        windows += 1
        return report.reason

    ear = PlaybackEar(fork_server, wiring, _AudioFile(path, config.sampling.interval_s))
    wiring.loop(ear, publish, _PlaybackLoop).run()
