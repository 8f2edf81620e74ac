"""Real daemons on the virtual microphone, measured from outside. Run as root.

usage: python -m benchmarks.live [--daemons 16] [--seconds 300] [--log FILE]
"""

import argparse
import json
import socket
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil

from edge_daemon.demo.synthetic import synthetic_room
from tests.rig.broker import Mosquitto
from tests.rig.microphone import VirtualMicrophone
from tests.rig.sensor import Sensor, write_config

MB = 2**20


def cpu_s(pid):
    """The kernel's clock for the whole process, threads that have ended included."""
    return time.clock_gettime((~pid << 3) | 2)


def wake_ups(process):
    threads = (psutil.Process(thread.id) for thread in process.threads())
    return sum(thread.num_ctx_switches().voluntary for thread in threads)


def start(stack, folder, broker, microphone, room):
    """A daemon with default settings, and its seconds to READY."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := f"{folder}/{room}.notify")
        config = write_config(folder / f"{room}.yaml", broker.port, 5, 20, room=room)
        began = time.perf_counter()
        sensor = Sensor(config, env=microphone.env | {"NOTIFY_SOCKET": address})
        stack.callback(sensor.kill)
        manager.recv(64)
        return sensor, time.perf_counter() - began


def records(sensor):
    return [json.loads(line) for line in sensor.log.splitlines() if line.startswith("{")]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--daemons", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=300, help="a multiple of 60, 120 or more")
    parser.add_argument("--log", type=Path, help="keep the first daemon's log here")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((broker := Mosquitto(folder).start()).stop)
        stack.callback((microphone := VirtualMicrophone().start()).kill)
        heard = broker.subscribe()
        microphone.play(synthetic_room(np.random.default_rng(0), 2, arguments.seconds + 60), 16_000)
        started = [
            start(stack, folder, broker, microphone, f"r{i}") for i in range(arguments.daemons)
        ]
        sensors = [sensor for sensor, _ in started]
        last, ready_at = psutil.Process(sensors[-1].pid), time.monotonic()

        # The first minute holds the start. Measure the rest, over the monitor's own periods.
        time.sleep(60.1)
        cpu_before, rss = cpu_s(last.pid), []
        for second in range(61, arguments.seconds + 1):
            time.sleep(max(ready_at + second + 0.1 - time.monotonic(), 0))
            rss.append(last.memory_info().rss / MB)
            if second == 67:
                wakes_before = wake_ups(last)
            elif second == 79:
                idle_wakes = wake_ups(last) - wakes_before
        percent = 100 * (cpu_s(last.pid) - cpu_before) / (arguments.seconds - 60)
        pss = sum(psutil.Process(sensor.pid).memory_full_info().pss for sensor in sensors) / MB
        own = records(sensors[-1])[1:]
        states = [len(heard.payloads(f"r{i}/state")) for i in range(len(sensors))]
        dropped = sum(record["windows_dropped"] for sensor in sensors for record in records(sensor))
        stopping = time.perf_counter()
        sensors[-1].terminate()
        status = sensors[-1].wait()
        figures = {
            "ready_s": np.median([seconds for _, seconds in started]),
            "stop_s": time.perf_counter() - stopping,
            "exit_status": status,
            "rss_mb_mean": np.mean(rss),
            "rss_mb_max": max(rss),
            "monitor_rss_mb_mean": np.mean([record["rss_avg_mb"] for record in own]),
            "monitor_rss_mb_peak": own[-1]["rss_peak_mb"],
            "cpu_percent": percent,
            "monitor_cpu_percent": np.mean([record["cpu_percent"] for record in own]),
            "wake_ups_in_12_idle_s": idle_wakes,
            "total_pss_mb": pss,
            "windows_due_each": arguments.seconds // 20,
            "windows_received_least": min(states),
            "windows_dropped": dropped,
        }
        print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))
        print("stage CPU in the last minute, ms:", own[-1]["stage_cpu_ms"])
        if arguments.log:
            arguments.log.write_text(sensors[0].log)


if __name__ == "__main__":
    main()
