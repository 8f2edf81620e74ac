"""Each command's elapsed time and peak memory, on a small input and a large one.

usage: python -m benchmarks.commands
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from edge_daemon.clock import iso_time
from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.footprint import Accounts
from edge_daemon.monitor.activity import Activity
from edge_daemon.monitor.recorder import Recorder, Shared, Subject
from tests.rig.broker import free_port
from tests.rig.sensor import HUSHCOUNT, write_config


def recording(path, seconds, rate, channels):
    minute = synthetic_room(np.random.default_rng(7), 2, min(seconds, 60), rate)
    block = np.column_stack([np.roll(minute, channel) for channel in range(channels)])
    with soundfile.SoundFile(path, "w", rate, channels) as file:
        for _ in range(max(seconds // 60, 1)):
            file.write(block)
    return path


def resource_log(path, minutes):
    labels, activity = {"site": "hq", "room": "a", "model_kb": 1}, Activity()
    shared = Shared(lambda: [Accounts.own()], [activity])
    record = Recorder([Subject(labels, activity)], shared).records()[0] | {"period_s": 60}
    with path.open("w") as file:
        for minute in range(minutes):
            print(json.dumps(record | {"time": iso_time(1.8e9 + 60 * minute)}), file=file)
    return path


def site(folder, rooms):
    lines = [f"r{n},gw{n // 8},1-{n % 8 + 1}" for n in range(rooms)]
    (sheet := folder / f"{rooms}.csv").write_text("\n".join(["room,host,usb_port", *lines]))
    (template := folder / "site.yaml").write_text("site: hq\nmqtt: {host: broker.example.org}")
    return sheet, "--template", template, "--out", folder / f"site-{rooms}"


def cases(folder):
    config = ("--config", write_config(folder / "room.yaml", free_port(), 5, 20))
    short, hour = (
        recording(folder / "5s.wav", 5, 16_000, 1),
        recording(folder / "1h.flac", 3600, 48_000, 1),
    )
    places = ("--config-dir", folder, "--unit-dir", folder)
    yield "--version", "", ["--version"]
    yield "demo", "", ["demo"]
    yield "count", "5 s at 16 kHz", ["count", short]
    yield "count", "1,000 such files", ["count", *[short] * 1000]
    yield "count", "an hour of FLAC at 48 kHz", ["count", hour]
    yield (
        "count",
        "ten minutes of 8 channels",
        ["count", recording(folder / "8.wav", 600, 48_000, 8)],
    )
    yield "replay", "5 s at 16 kHz", ["replay", *config, short]
    yield "replay", "an hour of FLAC at 48 kHz", ["replay", *config, hour]
    yield "doctor", "--config-only", ["doctor", *config, "--config-only"]
    yield "init", "", ["init", "--site", "hq", "--room", "new", *places]
    yield "provision", "1 room", ["provision", *site(folder, 1)]
    yield "provision", "1,000 rooms", ["provision", *site(folder, 1000)]
    yield "provision", "the same, again", ["provision", *site(folder, 1000)]
    yield "report", "an hour's log", ["report", resource_log(folder / "hour.log", 60)]
    yield "report", "a year's log", ["report", resource_log(folder / "year.log", 525_600)]
    yield "benchmark", "1,000 windows", ["benchmark"]


def main():
    print("| command | input | seconds | its own process's peak, MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for command, given, words in cases(Path(folder)):
            began = time.perf_counter()
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            # GNU time, since a child of this process would start with this one's peak.
            timed = ["time", "-f", "%M", "-o", f"{folder}/peak", *HUSHCOUNT, *map(os.fspath, words)]
            subprocess.run(timed, cwd=folder, check=True, **quiet)
            seconds, peak_kb = time.perf_counter() - began, int(Path(folder, "peak").read_text())
            print(f"| `{command}` | {given} | {seconds:.2f} | {peak_kb / 1024:.0f} |", flush=True)


if __name__ == "__main__":
    main()
