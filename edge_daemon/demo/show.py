"""A scripted room through the real loop and an embedded broker, printed as a subscriber gets it."""

import logging
import time
from random import Random

import numpy as np

from edge_daemon.config.arrays import ARRAYS
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.room import Config
from edge_daemon.demo.broker import start_broker
from edge_daemon.demo.synthetic import synthetic_turns
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.shredder import RATE
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.limits import MAX_WINDOW_S
from edge_daemon.messages.state import State
from edge_daemon.messages.status import Availability
from edge_daemon.messages.topics import room_and_kind
from edge_daemon.mqtt.session import Session
from edge_daemon.outputs.output import Report
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import EndOfInput
from edge_daemon.sensor.fork_server import Model
from edge_daemon.sensor.wiring import Wiring

# Who takes a turn in each window, and where each of them sits.
_SCRIPT = "- - - - - A A A AB B BA BC C CA AB BD D DC CA AD B BC DA A - - - - - -"
_SEATS_DEG = {"A": 20, "B": 105, "C": 215, "D": 290}
_MICROPHONE = MicrophoneSettings(positions_mm=ARRAYS["respeaker-usb"].positions_mm)
_HOLD_MINUTES = 1
_PAUSE_S = 0.15
_ROW = "{:>6}  {:>12}  {:>7}  {:>17}  {:>12}  {:>8}"


def show() -> None:
    logging.getLogger("edge_daemon").setLevel(logging.WARNING)
    mqtt = MqttSettings("127.0.0.1", start_broker())
    config = Config(
        "demo",
        "room",
        microphone=_MICROPHONE,
        occupancy=OccupancySettings(_HOLD_MINUTES),
        mqtt=mqtt,
    )
    clock, counter = SimulatedClock(time.time()), Counter()
    wiring = Wiring(config, Model.of(counter), clock)
    publisher = wiring.publisher
    room = _ScriptedRoom(Listener(counter, config.microphone))
    received: list[type] = []

    def on_message(topic: str, payload: bytes, _: bool) -> None:
        received.append(kind := room_and_kind(topic)[1])
        if kind is State:
            print(_row(clock.monotonic(), room, State.decode(payload)), flush=True)
        else:
            print(f"{topic}: {'online' if Availability.decode(payload).online else 'offline'}")

    def publish_and_receive(report: Report) -> str:
        states = received.count(State)
        shown = publisher.report(report)
        if not subscriber.pump_until(lambda: received.count(State) > states, 5):
            raise HushcountError("The embedded broker delivered nothing.")
        time.sleep(_PAUSE_S)
        return shown

    publisher.broker.only_mqtt311 = True  # it would leave a login in MQTT 5 to time out
    subscriber = Session(publisher.broker, on_message)
    subscriber.subscribe({config.topics.of(kind): 0 for kind in (State, Availability)})
    subscriber.round_trip()
    publisher.start()
    while not publisher.connected:
        subscriber.pump(0.05)
    print(
        "Synthetic (Piper) voices take four seats round a microphone array, one by one, talk in\n"
        "turn and leave. The room has no echo, and runs faster than real time. A row is what a\n"
        f"subscriber to {config.topics.of(State)} receives from a broker on {publisher.broker}.\n"
        "Talkers are those who speak in one 5-second sample. Participants are all who have\n"
        "spoken in the meeting, with their likely range. The room stays occupied for\n"
        f"{_HOLD_MINUTES} minute after the last sign of anybody; the default is 15.\n"
    )
    print(
        _ROW.format(
            "time", "true talkers", "talkers", "true participants", "participants", "occupied"
        )
    )
    wiring.loop(room, publish_and_receive).run()
    publisher.close()
    subscriber.pump_until(lambda: received.count(Availability) > 1, 2)
    subscriber.disconnect()


class _ScriptedRoom:
    """Its voices are synthetic, so they need no sealed ear."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._script = iter(_SCRIPT.split())
        self._rng, self._random = np.random.default_rng(0), Random(0)
        self.talkers = ""
        self.participants: set[str] = set()

    def count(self) -> Count:
        if (talkers := next(self._script, None)) is None:
            raise EndOfInput
        self.talkers = talkers.strip("-")
        self.participants = {*self.participants, *self.talkers} if self.talkers else set()
        turns = [(ord(person), _SEATS_DEG[person]) for person in self.talkers]
        audio = InMemorySource(synthetic_turns(self._rng, turns, _MICROPHONE.geometry_mm), RATE)
        return self._listener.count(audio, MAX_WINDOW_S, self._random)

    def release(self) -> None:
        pass


def _row(elapsed_s: float, truth: _ScriptedRoom, state: State) -> str:
    minutes, seconds = divmod(int(elapsed_s), 60)
    room = state.occupancy
    participants = "unknown" if room.participants is None else str(room.participants)
    if room.occupied:
        participants += f" ({room.participants_low}-{room.participants_high or '10+'})"
    occupied = {True: "yes", False: "no", None: "unknown"}[room.occupied]
    return _ROW.format(
        f"{minutes}:{seconds:02}",
        len(truth.talkers),
        state.talkers,
        len(truth.participants),
        participants,
        occupied,
    )
