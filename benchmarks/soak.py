"""50,000 windows at full speed, with random faults in the microphone, ear, broker and clock.

usage: python -m benchmarks.soak [WINDOWS]
"""

import json
import logging
import os
import signal
import sys
import tempfile
import threading
from collections import Counter as Tally
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from edge_daemon.config.mqtt import MqttSettings, OutputSettings
from edge_daemon.config.room import Config
from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.host.footprint import MB
from edge_daemon.monitor.monitor import Monitor
from edge_daemon.mqtt import client as mqtt_client
from edge_daemon.protocol.failures import MicrophoneFailed, Overflow
from edge_daemon.sensor.fork_server import ForkServer
from edge_daemon.sensor.playback import PlaybackEar
from edge_daemon.sensor.supervision import SupervisedEar
from edge_daemon.sensor.wiring import Wiring
from tests.rig.broker import Mosquitto
from tests.rig.ears import ears, family
from tests.rig.waiting import wait_for

FAULTS = ("overflows", "muted", "nan")
STRETCH = 5
RATE = 16_000
# Made before the ears are forked.
ROOMS = [synthetic_room(np.random.default_rng(n), n, 5) for n in range(4)]
DEAD = {"muted": np.zeros(5 * RATE, "f4"), "nan": np.full(5 * RATE, np.nan, "f4")}


def fault_in(stretch):
    rng = np.random.default_rng(stretch)
    return FAULTS[rng.integers(len(FAULTS))] if rng.random() < 0.1 else None


class FaultyMicrophone(InMemorySource):
    """Runs in the ear. A window's number decides its sound, so a replacement carries on."""

    def __init__(self, first_window):
        self._window = first_window
        super().__init__(ROOMS[0], RATE)

    def begin_window(self):
        self._fault = fault_in(self._window // STRETCH)
        super().__init__(DEAD.get(self._fault, ROOMS[self._window // 100 % len(ROOMS)]), RATE)
        self._window += 1
        return super().begin_window()

    def read(self, into):
        if self._position and self._fault == "overflows":
            raise Overflow
        if int.from_bytes(os.urandom(2)) < 4:  # about one window in 2,000
            raise MicrophoneFailed
        return super().read(into)


class SimulatedEar(PlaybackEar):
    """Two failures in a row end a recording. A microphone only goes offline, and is tried again."""

    count = SupervisedEar.count


class Mischief:
    """Stands between the loop and its ear, and disturbs everything else once a window."""

    def __init__(self, ear, windows, broker, clock):
        self._rng, self._ear, self._broker, self._clock = (
            np.random.default_rng(0),
            ear,
            broker,
            clock,
        )
        self._windows, self._broker_back_at = windows, None
        self.window, self.tally = 0, Tally()
        self.release = ear.release

    def count(self):
        rng, fault = self._rng, fault_in(self.window // STRETCH)
        self.tally[fault or "sound"] += 1
        self.window += 1
        if self.window == self._windows:
            self._clock.stop()
        if rng.random() < 0.002:
            self._clock.wall_offset += rng.normal(0, 86_400)
            self.tally["clock steps"] += 1
        if rng.random() < 0.004:  # at some moment of this window or the next
            threading.Timer(rng.uniform(0, 0.004), self._kill, [ears(psutil.Process())]).start()
        if self._broker_back_at is None and rng.random() < 0.001:
            self._broker.stop()
            self._broker_back_at = min(self.window + rng.integers(1, 500), self._windows)
            self.tally["broker outages"] += 1
        if self.window == self._broker_back_at:
            self._broker.start()
            self._broker_back_at = None
        count = self._ear.count()
        self.tally["counts while deaf"] += bool(fault)
        return count

    def _kill(self, victims):
        for victim in victims:
            with suppress(psutil.NoSuchProcess):
                victim.send_signal(signal.SIGKILL)
                self.tally["ears killed"] += 1


def soak(windows, fork_server, broker):
    outputs = OutputSettings(
        plain=True, home_assistant=True, sparkplug=True, summaries=True, diagnostics=True
    )
    config = Config("hq", "lab", mqtt=MqttSettings("127.0.0.1", broker.port), outputs=outputs)
    wiring = Wiring(config, fork_server.model(None), SimulatedClock(1.8e9))
    sensor, publisher = psutil.Process(), wiring.publisher
    ear = SimulatedEar(fork_server, wiring, FaultyMicrophone)
    mischief = Mischief(ear, windows, broker, wiring.clock)
    publisher.start()
    Monitor(wiring.recorder(fork_server), [[publisher.diagnostics]], 1).start()
    levels = []

    def publish(report):
        if report.reading and mischief.window > windows // 10 and mischief.window % 50 == 0:
            with suppress(psutil.Error):
                ours = [p for p in family(sensor) if p.name() != "mosquitto"]
                if publisher.connected and len(ours) == 3:
                    private_mb = (
                        sum(p.memory_info().rss - p.memory_info().shared for p in ours) / MB
                    )
                    levels.append(
                        (private_mb, sensor.num_threads(), sum(p.num_fds() for p in ours))
                    )
        return publisher.report(report)

    wiring.loop(mischief, publish).run()
    wait_for(lambda: publisher.connected)
    tenths = np.array([np.median(part, axis=0) for part in np.array_split(levels, 10)])
    return {
        "windows": dict(mischief.tally),
        "reconnects": publisher.reconnects,
        "anonymous_mb_by_tenth": tenths[:, 0].round(1).tolist(),
        **dict(
            zip(
                ("mb_gained", "threads_gained", "descriptors_gained"),
                (tenths[-1] - tenths[0]).round(2),
                strict=True,
            )
        ),
    }


def main():
    fork_server = ForkServer()
    logging.disable(logging.WARNING)
    # Days pass in minutes here, so reconnect sooner.
    mqtt_client.MAX_BACKOFF_S = 1
    with tempfile.TemporaryDirectory() as folder:
        broker = Mosquitto(Path(folder)).start()
        try:
            figures = soak(int(sys.argv[1]) if sys.argv[1:] else 50_000, fork_server, broker)
        finally:
            broker.stop()
    print(json.dumps(figures))
    grew = figures["threads_gained"] > 0 or figures["descriptors_gained"] > 0
    return int(bool(figures["windows"]["counts while deaf"] or grew or figures["mb_gained"] > 2))


if __name__ == "__main__":
    sys.exit(main())
