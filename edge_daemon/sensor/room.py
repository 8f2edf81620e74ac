"""One room: the parts that its config describes, wired together."""

import threading
import time
from functools import partial
from pathlib import Path

from edge_daemon import __version__
from edge_daemon.config.room import Config
from edge_daemon.ear.source import NoMicrophone
from edge_daemon.errors import HushcountError
from edge_daemon.host.claims import claim, is_claimed
from edge_daemon.host.clock import Clock
from edge_daemon.monitor.activity import Activity
from edge_daemon.monitor.recorder import Subject
from edge_daemon.mqtt.broker import LinkFailed
from edge_daemon.mqtt.health import Log
from edge_daemon.mqtt.probe import live_sensor_reason, room_at_broker
from edge_daemon.occupancy.inputs import Inputs
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.publisher import Publisher
from edge_daemon.protocol.count import ConfusionTables
from edge_daemon.sensor.fork_server import ForkServer
from edge_daemon.sensor.loop import Loop
from edge_daemon.sensor.supervision import Ear, assignment_for

_PROBE_RETRY_S = 2


def publisher_for(
    config: Config, model: str, clock: Clock, log: Log, inputs: Inputs | None = None
) -> Publisher:
    return Publisher(
        config.topics,
        config.mqtt,
        config.outputs,
        name=config.name,
        model=model,
        interval_s=config.sampling.interval_s,
        clock=clock,
        log=log,
        inputs=inputs,
    )


def tracker_for(config: Config, confusion: ConfusionTables) -> Tracker:
    return Tracker(config.occupancy, config.sampling, confusion, config.microphone)


class Microphones:
    """Which of this service's rooms has which device."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: dict[str, str] = {}

    def take(self, room: str, device: str) -> None:
        with self._lock:
            self._held.pop(room, None)
            for other, theirs in self._held.items():
                if theirs == device:
                    raise NoMicrophone(
                        f"The rooms {other} and {room} both name the microphone '{device}'. "
                        "Give each its own microphone.usb_port or microphone.device."
                    )
            if device:
                self._held[room] = device
                claim("microphone", device, holder=room)


class Room:
    def __init__(
        self,
        config: Config,
        fork_server: ForkServer,
        microphones: Microphones,
        log: Log,
        recording: Path | None,
    ) -> None:
        self.config, self.log, self.activity = config, log, Activity()
        self.model = fork_server.model(config.model)
        self._clock, self._replaying = Clock(), recording is not None
        self._claim = room_at_broker(config.mqtt, config.topics)
        self._refusal: HushcountError | None = None
        take = partial(microphones.take, f"{config.site}/{config.room}")
        self._ear = Ear(
            fork_server, assignment_for(config, recording), self._clock, self.activity, take
        )
        inputs = Inputs(config.inputs, self._clock, log, on_pause=self._pause_changed)
        self.publisher = publisher_for(config, self.model.name, self._clock, log, inputs)
        self.loop = Loop(
            config.sampling,
            self._ear,
            tracker_for(config, self.model.confusion),
            self.publisher.report,
            self._clock,
            self.activity,
            log,
            None if recording else config.quiet_hours,
            inputs,
            ear_keeps_time=self._replaying,
        )
        about = {"release": __version__, "model": self.model.name, "model_kb": self.model.size_kb}
        labels = {"site": config.site, "room": config.room, **about}
        self.subject = Subject(labels, self.activity, self.publisher)
        # A recording, played as a room that a sensor on this machine runs.
        self.is_a_guest = self._replaying and is_claimed("room", self._claim)
        if recording:
            self._ear.start()

    def run(self) -> None:
        if self._replaying:
            threading.Thread(target=self._publish_if_free, daemon=True).start()
        else:
            claim("room", self._claim, holder=self._claim)
            self.publisher.start()
        self.loop.run()
        if self._refusal:
            raise self._refusal

    def stop(self) -> None:
        self._clock.stop()
        self._ear.interrupt()

    def _pause_changed(self) -> None:
        if self.loop.inputs and self.loop.inputs.paused and not self._replaying:
            self._ear.interrupt()
            self._clock.wake()

    def _publish_if_free(self) -> None:
        """A recording may use the room's topics only once the broker shows that no sensor does."""
        topics, complained = self.config.topics, False
        while True:
            try:
                live = self.is_a_guest or live_sensor_reason(
                    self.publisher.broker, topics, self.config.sampling.interval_s
                )
                break
            except LinkFailed as error:
                if not complained:
                    self.log.warning("%s Still trying.", error)
                complained = True
                time.sleep(_PROBE_RETRY_S)
        if not live:
            self.publisher.start()
            return
        self._refusal = HushcountError(
            f"A live sensor holds {topics}, and --input would disturb it. Stop it first, or use a "
            "config with another room. If it is gone for good, clear its retained status."
        )
        self.stop()
