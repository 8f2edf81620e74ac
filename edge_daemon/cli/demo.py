"""hushcount demo"""

import asyncio
import json
import logging
import socket
import threading
import time
from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from edge_daemon.clock import SimulatedClock
from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.room import Config
from edge_daemon.demo.held import HeldAudio
from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.shredder import RATE
from edge_daemon.ear.source import EndOfInput, Format
from edge_daemon.errors import HushcountError
from edge_daemon.messages.topics import room_topic
from edge_daemon.monitor.activity import Activity
from edge_daemon.mqtt.link import Link
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.output import Report
from edge_daemon.outputs.publisher import Publisher
from edge_daemon.sensor.loop import Daemon

TALKERS_BY_WINDOW = [0] * 5 + [1] * 4 + [2] * 4 + [3] * 5 + [2] * 3 + [1] * 3 + [0] * 6
_HOLD_MINUTES = 1
_PAUSE_S = 0.15
_ROW = "{:>6}  {:>12}  {:>7}  {:>12}  {:>8}"


def add_arguments(parser: ArgumentParser) -> None:
    pass


def main(arguments: Namespace) -> int:
    logging.getLogger("edge_daemon").setLevel(logging.WARNING)
    mqtt = MqttSettings("127.0.0.1", _start_broker())
    config = Config("demo", "room", occupancy=OccupancySettings(_HOLD_MINUTES), mqtt=mqtt)
    clock, activity, counter = SimulatedClock(time.time()), Activity(), Counter()
    publisher = Publisher(config, counter.name, clock, activity)
    room = _ScriptedRoom()
    received: list[str] = []

    def show(topic: str, payload: bytes) -> None:
        received.append(leaf := topic.rpartition("/")[2])
        if leaf == "state":
            print(_row(clock.monotonic(), room.talkers, json.loads(payload)), flush=True)
        elif leaf == "availability":
            print(f"{topic}: {payload.decode()}")

    def publish_and_receive(report: Report) -> None:
        states = received.count("state")
        publisher.report(report)
        if not subscriber.pump_until(lambda: received.count("state") > states, 5):
            raise HushcountError("The embedded broker delivered nothing.")
        time.sleep(_PAUSE_S)

    subscriber = Link(publisher.broker, show)
    subscriber.client.subscribe(f"{room_topic(config)}/#")
    publisher.start()
    subscriber.pump_until(lambda: False, 0.3)
    while not publisher.connected:
        subscriber.pump(0.05)
    print(
        "Synthetic (Piper) voices fill and leave a room, faster than real time. A row is what a\n"
        f"subscriber to {room_topic(config)}/state receives from a broker on {publisher.broker}.\n"
        f"The vacancy hold is {_HOLD_MINUTES} minute here; the default is 15.\n"
        "`participants` expects people to take turns, so voices that never pause read high.\n"
    )
    print(_ROW.format("time", "true talkers", "talkers", "participants", "occupied"))
    tracker = Tracker(config.occupancy, config.sampling, counter.habits)
    listener = Listener(counter)
    Daemon(config.sampling, room, listener, tracker, publish_and_receive, clock, activity).run()
    publisher.close()
    subscriber.pump_until(lambda: received.count("availability") > 1, 2)
    subscriber.disconnect()
    return 0


class _ScriptedRoom(HeldAudio):
    def __init__(self) -> None:
        self._script = iter(TALKERS_BY_WINDOW)
        self._rng = np.random.default_rng(0)
        self.talkers = 0

    def begin_window(self) -> Format:
        if (talkers := next(self._script, None)) is None:
            raise EndOfInput
        self.talkers = talkers
        super().__init__(synthetic_room(self._rng, talkers, 5), RATE)
        return super().begin_window()


def _row(elapsed_s: float, truth: int, state: dict[str, Any]) -> str:
    minutes, seconds = divmod(int(elapsed_s), 60)
    participants = "unknown" if state["participants"] is None else state["participants"]
    if state["occupied"]:
        participants = (
            f"{participants} ({state['participants_low']}-{state['participants_high'] or '10+'})"
        )
    occupied = {True: "yes", False: "no", None: "unknown"}[state["occupied"]]
    return _ROW.format(f"{minutes}:{seconds:02}", truth, state["talkers"], participants, occupied)


def _start_broker() -> int:
    """An MQTT broker on a free loopback port, for as long as this process lives."""
    from amqtt.broker import Broker

    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    logging.getLogger("transitions").setLevel(logging.CRITICAL)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port: int = free.getsockname()[1]
    settings = {
        "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> None:
        await Broker(settings).start()

    loop = asyncio.new_event_loop()
    loop.run_until_complete(start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return port
