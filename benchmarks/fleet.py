"""A thousand real publishers and `hushcount watch` on one Mosquitto, through a broker restart.

usage: python -m benchmarks.fleet [--sensors 1000] [--outage-s 40]
"""

import argparse
import json
import logging
import resource
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from edge_daemon.config.mqtt import MqttSettings, OutputSettings
from edge_daemon.host.clock import Clock
from edge_daemon.messages.state import Basis, Occupancy
from edge_daemon.messages.status import LISTENING
from edge_daemon.messages.topics import Topics
from edge_daemon.outputs.output import Reading, Report
from edge_daemon.outputs.publisher import Publisher
from tests.rig.broker import Mosquitto
from tests.rig.sensor import HUSHCOUNT, write_config
from tests.rig.waiting import wait_for

INTERVAL_S = 20


class Fleet:
    """Each sensor reports every 20 s. Its round number travels as `participants`."""

    def __init__(self, port, sensors):
        mqtt = MqttSettings("127.0.0.1", port)
        about = {"name": None, "model": "model", "interval_s": INTERVAL_S}
        parts = {"clock": Clock(), "log": logging.getLogger()}
        self.publishers = [
            Publisher(
                Topics("hushcount", "hq", f"r{number}"), mqtt, OutputSettings(), **about, **parts
            )
            for number in range(sensors)
        ]
        self.sent = {}
        self.stopping = threading.Event()

    def all_connected(self):
        return all(publisher.connected for publisher in self.publishers)

    def report(self):
        began, size = time.monotonic(), len(self.publishers)
        for turn in range(11 * size):
            if self.stopping.wait(began + turn * INTERVAL_S / size - time.monotonic()):
                return
            lap, number = divmod(turn, size)
            publisher = self.publishers[number]
            self.sent[f"r{number}", lap] = time.monotonic(), publisher.connected
            publisher.report(
                Report(
                    time.time(),
                    LISTENING,
                    Reading(1, Occupancy(lap, lap, lap, True, 0, True, Basis.SEATS)),
                )
            )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--sensors", type=int, default=1000)
    parser.add_argument("--outage-s", type=int, default=40, choices=range(1, 91), metavar="1-90")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as folder:
        broker = Mosquitto(Path(folder)).start()
        command = [
            *HUSHCOUNT,
            "watch",
            "--config",
            write_config(Path(folder, "w.yaml"), broker.port),
        ]
        watch = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        try:
            print(json.dumps(measure(broker, watch, arguments.sensors, arguments.outage_s)))
        finally:
            watch.kill()
            broker.stop()


def measure(broker, watch, sensors, outage_s):
    shown, online = {}, {}

    def read_watch():
        for line in watch.stdout:
            _, room, news, *_ = line.split()
            if news.startswith("participants="):
                shown[room, int(news.partition("=")[2].rstrip("+"))] = time.monotonic()
            elif news == "online":
                online[room] = time.monotonic()

    threading.Thread(target=read_watch, daemon=True).start()
    fleet = Fleet(broker.port, sensors)
    for publisher in fleet.publishers:
        publisher.start()
    wait_for(fleet.all_connected, 60)
    time.sleep(2)
    threading.Thread(target=fleet.report, daemon=True).start()
    time.sleep(INTERVAL_S + 5)
    broker.stop()
    time.sleep(outage_s)
    broker.start()
    restarted = time.monotonic()
    wait_for(lambda: len(online) == sensors and min(online.values()) > restarted, 70)
    back_s = time.monotonic() - restarted
    time.sleep(INTERVAL_S)
    fleet.stopping.set()
    time.sleep(1)

    latencies_ms = [1000 * (shown[key] - at) for key, (at, _) in fleet.sent.items() if key in shown]
    missing = [connected for key, (_, connected) in fleet.sent.items() if key not in shown]
    return {
        "sensors": sensors,
        "all_online_in_watch_s": round(back_s, 1),
        "states": len(fleet.sent),
        "dropped_while_disconnected": missing.count(False),
        "lost_while_connected": missing.count(True),
        "latency_ms_median_p99_max": np.percentile(latencies_ms, [50, 99, 100]).round(1).tolist(),
    }


if __name__ == "__main__":
    main()
