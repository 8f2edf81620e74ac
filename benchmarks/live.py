"""A real service beside a plain script on the same virtual microphone, measured from outside.

Run it as root. It needs the extra `lab`, and prints the table of docs/performance.md.
"""

import argparse
import json
import mmap
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from benchmarks.live_array import POSITIONS_MM, play_discussion
from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.host.footprint import MB
from edge_daemon.lab.evaluation.peer import pyannote_file
from tests.rig.broker import Mosquitto
from tests.rig.ears import cpu_s, family, the_ear
from tests.rig.microphone import VirtualMicrophone
from tests.rig.sensor import Sensor, write_config

WINDOW_S, INTERVAL_S = 5, 20
# The service's own monitor reports once in this time. Its first period holds the start.
PERIOD_S = 60
# The peer listens between our windows, so that neither warms the caches for the other.
PEER_LATER_S = INTERVAL_S // 2
MEMORY_EVERY_S = 4
SETUPS = ("room", "array", "gateway")


def start_service(stack, folder, env):
    """The service, and its seconds to READY."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := f"{folder}/notify")
        began = time.perf_counter()
        env = env | {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "90000000"}
        sensor = stack.enter_context(Sensor(folder / "rooms", env=env))
        manager.recv(64)
        return sensor, time.perf_counter() - began


def start_peer(stack, port, env):
    script = Path(__file__).with_name("live_peer.py")
    peer = subprocess.Popen([sys.executable, script, str(port), pyannote_file()], env=env)
    stack.enter_context(peer)
    stack.callback(peer.kill)
    return psutil.Process(peer.pid)


def start_microphone(stack, folder, rooms, array, seconds):
    stack.callback((microphone := VirtualMicrophone(named=rooms).start()).kill)
    if array:
        play_discussion(stack, folder, microphone.env, seconds)
    else:
        talk = synthetic_room(np.random.default_rng(0), 2, PERIOD_S)
        microphone.play(np.tile(talk, seconds // PERIOD_S), 16_000)
    return microphone


def write_rooms(folder, port, rooms, array):
    (folder / "rooms").mkdir()
    for name in (f"mic{number:02}" for number in range(rooms)):
        microphone = {"device": name} | ({"positions_mm": POSITIONS_MM} if array else {})
        path = folder / f"rooms/{name}.yaml"
        write_config(path, port, WINDOW_S, INTERVAL_S, room=name, microphone=microphone)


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


def watch(programs, began, seconds):
    """Each program's CPU time, and its memory again and again, from now until `seconds`."""
    before = np.array([sum(map(cpu_s, processes)) for processes in programs])
    memory_mb = []
    for second in range(PERIOD_S + MEMORY_EVERY_S // 2, seconds, MEMORY_EVERY_S):
        sleep_until(began + second)
        memory_mb.append([distinct_mb(processes) for processes in programs])
    sleep_until(began + seconds)
    after = np.array([sum(map(cpu_s, processes)) for processes in programs])
    return after - before, np.array(memory_mb)


def sleep_until(moment):
    time.sleep(max(moment - time.monotonic(), 0))


def measure(setup, arguments):
    """One column of the table."""
    rooms, array = arguments.rooms if setup == "gateway" else 1, setup == "array"
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((broker := Mosquitto(folder).start()).stop)
        heard = broker.subscribe()
        kills = arguments.kills if setup == "room" else 0
        length_s = arguments.seconds + PERIOD_S * (kills + 1)
        microphone = start_microphone(stack, folder, rooms, array, length_s)
        write_rooms(folder, broker.port, rooms, array)
        sensor, ready_s = start_service(stack, folder, microphone.env)
        began = time.monotonic()
        sleep_until(began + PEER_LATER_S)
        peer = start_peer(stack, broker.port, microphone.env)
        sleep_until(began + PERIOD_S)
        spent_s, memory_mb = watch([family(sensor), [peer]], began, arguments.seconds)

        due = arguments.seconds // INTERVAL_S
        missed = rooms * due - len(heard.payloads("state"))
        if len(heard.payloads("peer/talkers")) < due - 1:  # its last may still be under way
            sys.exit("The plain script stopped counting.")
        time.sleep(1)  # for the monitor's last record
        records = [json.loads(line) for line in sensor.log.splitlines() if line.startswith("{")]
        resumed_s = [seconds_to_resume(sensor, heard) for _ in range(kills)]
        stopping = time.perf_counter()
        sensor.terminate()
        if sensor.wait():
            sys.exit(sensor.log)
        stop_s = time.perf_counter() - stopping

    windows = (arguments.seconds - PERIOD_S) / INTERVAL_S
    our_ms, peer_ms = 1000 * spent_s / windows / (rooms, 1)
    our_mb, peer_mb = memory_mb.mean(axis=0)
    own_percent = np.mean([record["cpu_percent"] for record in records[rooms:]])
    return our_mb, {
        "CPU for each window, ms": f"{our_ms:.1f}",
        "The plain script's, ms": f"{peer_ms:.1f}",
        "CPU, as a share of the script's": f"{our_ms / peer_ms:.2f}",
        "CPU for each room, of one core": f"{our_ms / INTERVAL_S / 10:.3f}%",
        "The same by its own monitor": f"{own_percent:.3f}%",
        "Memory (PSS), mean and peak, MB": f"{our_mb:.1f}, {memory_mb[:, 0].max():.1f}",
        "The plain script's, MB": f"{peer_mb:.1f}, {memory_mb[:, 1].max():.1f}",
        "Memory for each room, as a share of the script's": f"{our_mb / rooms / peer_mb:.2f}",
        "Each further room, MB": "",
        "Windows missed": str(missed),
        "From start to ready, s": f"{ready_s:.1f}",
        "From SIGTERM to exit, s": f"{stop_s:.2f}",
        "From `kill -9` of an ear to the next count, s": f"{max(resumed_s):.0f}" if kills else "",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--setups", nargs="+", choices=SETUPS, default=SETUPS)
    parser.add_argument("--rooms", type=int, default=16, help="of the gateway; 2 or more")
    parser.add_argument("--seconds", type=int, default=180, help="a multiple of 60, 120 or more")
    parser.add_argument("--kills", type=int, default=0, help="then kill one room's ear so often")
    arguments = parser.parse_args()
    memory_mb, columns = {}, {}
    for setup in arguments.setups:
        memory_mb[setup], columns[setup] = measure(setup, arguments)
    if {"room", "gateway"} <= columns.keys():
        further_mb = (memory_mb["gateway"] - memory_mb["room"]) / (arguments.rooms - 1)
        columns["gateway"]["Each further room, MB"] = f"{further_mb:.1f}"
    titles = {"room": "one room", "array": "an array", "gateway": f"{arguments.rooms} rooms"}
    print("| |", " | ".join(titles[setup] for setup in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for row in columns[arguments.setups[0]]:
        print("|", row, "|", " | ".join(column[row] for column in columns.values()), "|")


if __name__ == "__main__":
    main()
