"""A real service on virtual microphones, measured from outside. Run as root.

usage: python -m benchmarks.live [--rooms 16] [--seconds 180] [--kills 5] [--log FILE]
"""

import argparse
import json
import mmap
import os
import random
import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.host.footprint import MB
from tests.rig.broker import Mosquitto
from tests.rig.ears import cpu_s, family, the_ear
from tests.rig.microphone import VirtualMicrophone
from tests.rig.sensor import Sensor, write_config

INTERVAL_S = 20


def start(stack, folder, env):
    """The service, and its seconds to READY."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := f"{folder}/notify")
        began = time.perf_counter()
        env = env | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "90000000"}
        sensor = stack.enter_context(Sensor(folder / "rooms", env=env))
        manager.recv(64)
        return sensor, time.perf_counter() - began


def seconds_to_resume(sensor, heard):
    time.sleep(random.uniform(0, INTERVAL_S))
    states, began = len(heard.payloads("mic00/state")), time.monotonic()
    the_ear(sensor).kill()
    heard.wait_count("mic00/state", states + 1, 3 * INTERVAL_S)
    return time.monotonic() - began


def distinct_mb(processes):
    """Their PSS in all, if no other program shared their libraries."""
    pages = set()
    for process in processes:
        with open(f"/proc/{process.pid}/pagemap", "rb", 0) as pagemap:
            for region in process.memory_maps(grouped=False):
                start, end = (int(at, 16) // mmap.PAGESIZE for at in region.addr.split("-"))
                if region.rss:
                    entries = np.frombuffer(
                        os.pread(pagemap.fileno(), 8 * (end - start), 8 * start), "i8"
                    )
                    pages.update((entries[entries < 0] & 2**55 - 1).tolist())
    return len(pages) * mmap.PAGESIZE / MB


def measure(sensor, heard, rooms, seconds):
    """The first minute holds the start. The rest is measured, over the monitor's own periods."""
    began = time.monotonic()
    time.sleep(60.1)
    processes = family(sensor)
    cpu_before, pss, alone = sum(map(cpu_s, processes)), [], []
    for second in range(62, seconds + 1, 2):
        time.sleep(max(began + second + 0.1 - time.monotonic(), 0))
        pss.append([process.memory_full_info().pss / MB for process in processes])
        if second % INTERVAL_S in (4, 14):  # in a window, and between two
            alone.append(distinct_mb(processes))
    percent = 100 * (sum(map(cpu_s, processes)) - cpu_before) / (seconds - 60)
    time.sleep(0.5)
    records = [json.loads(line) for line in sensor.log.splitlines() if line.startswith("{")]
    own = records[rooms:]
    return {
        "pss_mb_if_alone_max": max(alone),
        "pss_mb_mean": np.sum(pss, axis=1).mean(),
        "pss_mb_max": np.sum(pss, axis=1).max(),
        "pss_mb_sensor": np.mean(pss, axis=0)[0],
        "pss_mb_model": np.mean(pss, axis=0)[1],
        "pss_mb_each_ear": np.mean(pss, axis=0)[2:].mean(),
        "monitor_pss_mb": rooms * np.mean([record["pss_mb"] for record in own]),
        "cpu_percent_a_room": percent / rooms,
        "monitor_cpu_percent_a_room": np.mean([record["cpu_percent"] for record in own]),
        "windows_due_each": seconds // INTERVAL_S,
        "windows_received_least": min(
            len(heard.payloads(f"mic{n:02}/state")) for n in range(rooms)
        ),
        "windows_dropped": sum(record["windows_dropped"] for record in records),
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--rooms", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=180, help="a multiple of 60, 120 or more")
    parser.add_argument("--kills", type=int, default=0, help="then kill an ear this many times")
    parser.add_argument("--log", type=Path, help="keep the service's log here")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((broker := Mosquitto(folder).start()).stop)
        stack.callback((microphone := VirtualMicrophone(named=arguments.rooms).start()).kill)
        heard = broker.subscribe()
        length_s = arguments.seconds + 60 * (arguments.kills + 1)
        microphone.play(synthetic_room(np.random.default_rng(0), 2, length_s), 16_000)
        (folder / "rooms").mkdir()
        for name in (f"mic{number:02}" for number in range(arguments.rooms)):
            settings = {"room": name, "microphone": {"device": name}}
            write_config(folder / f"rooms/{name}.yaml", broker.port, 5, INTERVAL_S, **settings)
        sensor, ready_s = start(stack, folder, microphone.env)
        figures = {"ready_s": ready_s, **measure(sensor, heard, arguments.rooms, arguments.seconds)}
        if resumed := [seconds_to_resume(sensor, heard) for _ in range(arguments.kills)]:
            figures["longest_s_from_kill_to_count"] = max(resumed)
        stopping = time.perf_counter()
        sensor.terminate()
        figures |= {"exit_status": sensor.wait(), "stop_s": time.perf_counter() - stopping}
        print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))
        if arguments.log:
            arguments.log.write_text(sensor.log)


if __name__ == "__main__":
    main()
