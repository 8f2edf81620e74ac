"""One room of a running service, and the microphone that it holds."""

import threading
from functools import partial

from edge_daemon.config.room import Config
from edge_daemon.host.claims import claim
from edge_daemon.host.clock import Clock
from edge_daemon.host.log import Log
from edge_daemon.mqtt.probe import room_at_broker
from edge_daemon.protocol.failures import NoMicrophone
from edge_daemon.sensor.fork_server import ForkServer
from edge_daemon.sensor.supervision import SupervisedEar
from edge_daemon.sensor.wiring import Wiring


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


class MicrophoneRoom:
    monitored = True

    def __init__(
        self, config: Config, fork_server: ForkServer, log: Log, microphones: Microphones
    ) -> None:
        model = fork_server.model(config.model)
        self.wiring = Wiring(
            config, model, Clock(), log, on_pause=self._pause_changed, keeps_state=True
        )
        take = partial(microphones.take, f"{config.site}/{config.room}")
        self._ear = SupervisedEar(fork_server, config, self.wiring.activity, take)
        self.loop = self.wiring.loop(self._ear)

    def run(self) -> None:
        name = room_at_broker(self.wiring.config.mqtt, self.wiring.config.topics)
        claim("room", name, holder=name)
        self.wiring.publisher.start()
        self.loop.run()

    def stop(self) -> None:
        self.wiring.clock.stop()
        self._ear.interrupt()

    def _pause_changed(self) -> None:
        if self.wiring.inputs.paused:
            self._ear.interrupt()
            self.wiring.clock.wake()
