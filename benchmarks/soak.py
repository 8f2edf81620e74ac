"""50,000 windows at full speed, with random faults in the microphone, the broker and the clock.

usage: python -m benchmarks.soak [WINDOWS]
"""

import json
import logging
import sys
import tempfile
from collections import Counter as Tally
from pathlib import Path

import numpy as np
import psutil

from edge_daemon.clock import SimulatedClock
from edge_daemon.config.mqtt import MqttSettings, Outputs
from edge_daemon.config.room import Config
from edge_daemon.demo.held import HeldAudio
from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.hardening import harden
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.source import EndOfInput, NoMicrophone, Overflow
from edge_daemon.monitor.activity import Activity
from edge_daemon.monitor.monitor import Monitor
from edge_daemon.monitor.recorder import MB, Recorder
from edge_daemon.mqtt import connection
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.publisher import Publisher
from edge_daemon.sensor.loop import Daemon
from tests.rig.broker import Mosquitto
from tests.rig.waiting import wait_for

FAULTS = ("unplugged", "stalls", "overflows", "muted", "nan")


class FaultyMicrophone(HeldAudio):
    """Also the source of the other faults, since it is called once a window."""

    def __init__(self, windows, broker, clock):
        self._rng = rng = np.random.default_rng(0)
        self._windows, self._broker, self._clock = windows, broker, clock
        self._rooms = [
            (synthetic_room(rng, n, 5, rate), rate) for n in range(4) for rate in (16_000, 48_000)
        ]
        self._muted, self._nan = np.zeros(80_000, "f4"), np.full(80_000, np.nan, "f4")
        self._broker_back_at = None
        self._sound, self.fault, self.window, self.tally = self._rooms[0], None, 0, Tally()

    def begin_window(self):
        rng = self._rng
        if self.window == self._windows:
            raise EndOfInput
        self.window += 1
        self._disturb_broker_and_clock()
        if rng.random() < 0.01:
            self._sound = self._rooms[rng.integers(len(self._rooms))]
        if rng.random() < (0.2 if self.fault else 0.02):
            self.fault = None if self.fault else FAULTS[rng.integers(len(FAULTS))]
        self.tally[self.fault or "sound"] += 1
        if self.fault == "unplugged":
            raise NoMicrophone
        dead = {"muted": (self._muted, 16_000), "nan": (self._nan, 16_000)}
        super().__init__(*dead.get(self.fault, self._sound))
        return super().begin_window()

    def read(self, into):
        if self._position and (
            error := {"stalls": NoMicrophone, "overflows": Overflow}.get(self.fault)
        ):
            raise error
        return super().read(into)

    def _disturb_broker_and_clock(self):
        rng = self._rng
        if rng.random() < 0.002:
            self._clock.wall_offset += rng.normal(0, 86_400)
            self.tally["clock steps"] += 1
        if self._broker_back_at is None and rng.random() < 0.001:
            self._broker.stop()
            self._broker_back_at = min(self.window + rng.integers(1, 500), self._windows)
            self.tally["broker outages"] += 1
        if self.window == self._broker_back_at:
            self._broker.start()
            self._broker_back_at = None


def soak(windows, broker):
    harden()
    outputs = Outputs(
        plain=True, home_assistant=True, sparkplug=True, summaries=True, diagnostics=True
    )
    config = Config("hq", "lab", mqtt=MqttSettings("127.0.0.1", broker.port), outputs=outputs)
    clock, activity, counter, process = (
        SimulatedClock(1.8e9),
        Activity(),
        Counter(),
        psutil.Process(),
    )
    microphone = FaultyMicrophone(windows, broker, clock)
    publisher = Publisher(config, counter.name, clock, activity)
    publisher.start()
    Monitor(Recorder({}, activity), [publisher.diagnostics], 1).start()
    levels, counts_while_deaf = [], []

    def measure():
        levels.append((process.memory_info().rss / MB, process.num_threads(), process.num_fds()))

    def publish(report):
        if microphone.fault and report.reading:
            counts_while_deaf.append(microphone.window)
        publisher.report(report)
        if (
            microphone.window > windows // 10
            and microphone.window % 50 == 0
            and publisher.connected
        ):
            measure()

    tracker = Tracker(config.occupancy, config.sampling, counter.habits)
    # Kept in a name, so that its buffers are still there for the last measurement.
    daemon = Daemon(
        config.sampling, microphone, Listener(counter), tracker, publish, clock, activity
    )
    daemon.run()
    wait_for(lambda: publisher.connected)
    measure()
    (rss_mb, threads, descriptors), first = np.transpose(levels), slice(0, 5)
    return {
        "windows": dict(microphone.tally),
        "reconnects": activity.reconnects,
        "counts_while_deaf": len(counts_while_deaf),
        "rss_mb_after_warm_up": round(np.median(rss_mb[first]), 2),
        "rss_mb_furthest_from_that": round(np.abs(rss_mb - np.median(rss_mb[first])).max(), 2),
        "rss_mb_by_tenth": [round(np.median(part), 1) for part in np.array_split(rss_mb, 10)],
        "threads_gained": threads[-1] - threads[0],
        "descriptors_gained": descriptors[-1] - np.median(descriptors[first]),
    }


def main():
    logging.disable(logging.WARNING)
    # Days pass in minutes here, so reconnect sooner.
    connection.MAX_BACKOFF_S = 1
    with tempfile.TemporaryDirectory() as folder:
        broker = Mosquitto(Path(folder)).start()
        try:
            figures = soak(int(sys.argv[1]) if sys.argv[1:] else 50_000, broker)
        finally:
            broker.stop()
    print(json.dumps(figures))
    grew = figures["threads_gained"] > 0 or figures["descriptors_gained"] > 0
    return int(
        bool(figures["counts_while_deaf"] or grew or figures["rss_mb_furthest_from_that"] > 2)
    )


if __name__ == "__main__":
    sys.exit(main())
