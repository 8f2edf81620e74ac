"""hushcount benchmark"""

import json
import os
import platform
import re
import socket
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from importlib.metadata import version
from pathlib import Path
from random import SystemRandom
from typing import Any

import numpy as np

from edge_daemon import __version__
from edge_daemon.bundled import SYNTHETIC_VOICES
from edge_daemon.cli.arguments import number_between
from edge_daemon.cli.terminal import print_columns
from edge_daemon.config.room import Config, load_config
from edge_daemon.demo.held import HeldAudio
from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.hardening import harden
from edge_daemon.ear.listener import Listener
from edge_daemon.errors import HushcountError
from edge_daemon.monitor.activity import STAGES, Activity
from edge_daemon.monitor.recorder import Record, Recorder
from edge_daemon.monitor.usage import Usage
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.outputs.output import LISTENING, Reading, Report
from edge_daemon.outputs.standard import State

_RATE = 48_000
_IDLE_S = 3
_PERCENTILES = {"median": 50, "p95": 95, "p99": 99, "max": 100}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--config", type=Path, metavar="FILE", help="for its sampling and model")
    parser.add_argument("--windows", type=number_between(1, 100_000, int), default=1000)


def main(arguments: Namespace) -> int:
    config = load_config(arguments.config) if arguments.config else Config("benchmark", "room")
    harden()
    bench = _Bench(config)
    windows, window_s = arguments.windows, config.sampling.window_s
    bench.stage_times_ms(window_s, 10)
    idle = bench.recorder.record()
    if idle["meter"]:
        time.sleep(_IDLE_S)
        idle = bench.recorder.record()
    times_ms = bench.stage_times_ms(window_s, windows)
    record = bench.recorder.record()
    per_day = 86_400 / config.sampling.interval_s
    above_idle_wh = _energy_above_idle_wh(record, idle)
    results = {
        "machine": _machine(),
        **{key: record[key] for key in ("rss_avg_mb", "rss_peak_mb", "cpu_s", "energy_wh")},
        **{key: record[key] for key in ("meter_covers", "no_energy_reason", "written_kb")},
        "energy_above_idle_wh": above_idle_wh,
        "disk_kb": record["model_kb"],
        "time_s": record["period_s"],
        "windows": windows,
        "window_s": window_s,
        "latency_ms": {
            stage: {name: round(float(np.percentile(ms, p)), 3) for name, p in _PERCENTILES.items()}
            for stage, ms in times_ms.items()
        },
        "startup_s": round(_startup_s(config.model), 3),
        "median_ms_by_window_s": {
            length: round(
                float(np.median(bench.stage_times_ms(length, windows // 20 + 1)["total"])), 3
            )
            for length in (2, 3, 4, 5)
        },
        "day": {
            "interval_s": config.sampling.interval_s,
            "windows": round(per_day),
            "cpu_s": round(record["cpu_s"] / windows * per_day, 1),
            "energy_above_idle_wh": above_idle_wh and above_idle_wh / windows * per_day,
        },
    }
    if arguments.json:
        print(json.dumps(results))
    else:
        _print(results, record)
    return 0


class _Bench:
    """The daemon's path from 48 kHz blocks to a payload, without the sound card or the broker."""

    def __init__(self, config: Config) -> None:
        counter, self._activity = Counter(config.model), Activity()
        self._audio = HeldAudio(synthetic_room(np.random.default_rng(0), 2, 5, _RATE), _RATE)
        self._listener = Listener(counter)
        self._tracker = Tracker(config.occupancy, config.sampling, counter.habits)
        self._state = State(config)
        self._interval_s = config.sampling.interval_s
        self.recorder = Recorder({"model_kb": counter.size_kb}, self._activity)

    def stage_times_ms(self, window_s: float, windows: int) -> dict[str, list[float]]:
        """Each stage's CPU time, and the elapsed time of the whole."""
        activity, random = self._activity, SystemRandom()
        times: dict[str, list[float]] = {stage: [] for stage in (*STAGES, "total")}
        for window in range(windows):
            before, started = dict(activity.stage_cpu_s), time.perf_counter()
            count = self._listener.count(self._audio, window_s, random)
            activity.windows_counted += 1
            with activity.stage("publish"):
                occupancy = self._tracker.update(count, activity.windows_counted * self._interval_s)
                self._state.on_report(Report(0, LISTENING, Reading(count.talkers, occupancy)))
            times["total"].append(1000 * (time.perf_counter() - started))
            for stage in STAGES:
                times[stage].append(1000 * (activity.stage_cpu_s[stage] - before[stage]))
            if window % 200 == 0:
                self.recorder.sample_memory()
                self.recorder.sample_energy()
        return times


def _energy_above_idle_wh(busy: Record, idle: Record) -> float | None:
    if busy["power_w"] is None or idle["power_w"] is None:
        return None
    return float((busy["power_w"] - idle["power_w"]) * busy["period_s"] / 3600)


def _startup_s(model: Path | None) -> float:
    """From starting a real daemon to its saying READY, as systemd would see it."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
        socket.socket() as no_broker,
    ):
        no_broker.bind(("127.0.0.1", 0))
        manager.bind(f"{folder}/notify")
        manager.settimeout(30)
        settings = {
            "site": "benchmark",
            "room": "room",
            "model": model and str(model.absolute()),
            "mqtt": {"host": "127.0.0.1", "port": no_broker.getsockname()[1]},
        }
        (config := Path(folder, "config.yaml")).write_text(json.dumps(settings))
        run = ["run", "--config", str(config), "--input", str(SYNTHETIC_VOICES[0])]
        started = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-m", "edge_daemon", *run],
            env=os.environ | {"NOTIFY_SOCKET": manager.getsockname()},
            stderr=subprocess.DEVNULL,
        ) as daemon:
            try:
                manager.recv(64)
                return time.perf_counter() - started
            except TimeoutError:
                raise HushcountError("The daemon did not start. Try hushcount doctor.") from None
            finally:
                daemon.terminate()


def _machine() -> dict[str, Any]:
    cpu = re.search(r"^(?:model name|Model)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return {
        "cpu": cpu[1] if cpu else platform.machine(),
        "cores": os.cpu_count(),
        "architecture": platform.machine(),
        "hushcount": __version__,
        "python": platform.python_version(),
        **{package: version(package) for package in ("numpy", "onnxruntime")},
    }


def _print(results: dict[str, Any], record: Record) -> None:
    print(", ".join(f"{key} {value}" for key, value in results["machine"].items()), end="\n\n")
    usage = Usage()
    usage.add(record)
    day = results["day"]
    rows = [*usage.rows(), ("Start-up (s)", f"{results['startup_s']:.2f}")]
    for length, median_ms in results["median_ms_by_window_s"].items():
        rows.append((f"A {length} s window (ms)", f"{median_ms:.2f}"))
    cost = f"{day['windows']} windows, {day['cpu_s']} s of CPU, the sound card's share left out"
    rows.append((f"A day at {day['interval_s']:g} s", cost))
    if day["energy_above_idle_wh"] is not None:
        rows.append(("A day's energy above idle (Wh)", f"{day['energy_above_idle_wh']:.3g}"))
    print_columns(rows)
    print()
    latencies = [
        [stage, *(f"{ms:.2f}" for ms in figures.values())]
        for stage, figures in results["latency_ms"].items()
    ]
    print_columns([["stage (ms)", *_PERCENTILES], *latencies])
