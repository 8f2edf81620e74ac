"""The real loop and a sealed ear at full speed on 48 kHz audio: all but the card and the broker."""

import json
import os
import platform
import re
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from edge_daemon import __version__
from edge_daemon.bundled import SYNTHETIC_VOICES
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.mqtt import MqttSettings
from edge_daemon.config.room import Config
from edge_daemon.ear.source import AudioSource
from edge_daemon.errors import HushcountError
from edge_daemon.host.clock import SimulatedClock
from edge_daemon.monitor.activity import STAGES
from edge_daemon.monitor.recorder import Record
from edge_daemon.outputs.output import Report
from edge_daemon.sensor.fork_server import ForkServer
from edge_daemon.sensor.playback import PlaybackEar
from edge_daemon.sensor.wiring import Wiring

PERCENTILES = {"median": 50, "p95": 95, "p99": 99, "max": 100}
_RATE = 48_000
_IDLE_S = 3
_WARM_UP_WINDOWS = 10
_ENERGY_EVERY_WINDOWS = 200


def benchmark(
    config: Config, windows: int, fork_server: ForkServer
) -> tuple[dict[str, Any], Record]:
    """The figures, and the monitor's record of the run."""
    config = replace(config, mqtt=MqttSettings(), microphone=MicrophoneSettings(), quiet_hours=None)
    times_ms, record, idle = _run(config, windows, fork_server)
    per_day = 86_400 / config.sampling.interval_s
    above_idle_wh = None
    if record["power_w"] is not None and idle["power_w"] is not None:
        above_idle_wh = (record["power_w"] - idle["power_w"]) * record["period_s"] / 3600

    def median_ms(window_s: float) -> float:
        sampling = replace(config.sampling, window_s=window_s, interval_s=20)
        times_ms, *_ = _run(replace(config, sampling=sampling), windows // 20 + 1, fork_server, 0)
        return round(float(np.median(times_ms["total"])), 3)

    results = {
        "machine": _machine(),
        **{key: record[key] for key in ("pss_mb", "rss_avg_mb", "rss_peak_mb", "cpu_s")},
        **{key: record[key] for key in ("energy_wh", "meter_covers", "no_energy_reason")},
        "written_kb": record["written_kb"],
        "energy_above_idle_wh": above_idle_wh,
        "disk_kb": record["model_kb"],
        "time_s": record["period_s"],
        "windows": windows,
        "window_s": config.sampling.window_s,
        "latency_ms": {
            stage: {name: round(float(np.percentile(ms, p)), 3) for name, p in PERCENTILES.items()}
            for stage, ms in times_ms.items()
        },
        "startup_s": round(_startup_s(config.model), 3),
        "median_ms_by_window_s": {length: median_ms(length) for length in (2, 3, 4, 5)},
        "day": {
            "interval_s": config.sampling.interval_s,
            "windows": round(per_day),
            "cpu_s": round(record["cpu_s"] / windows * per_day, 1),
            "energy_above_idle_wh": above_idle_wh and above_idle_wh / windows * per_day,
        },
    }
    return results, record


def _run(
    config: Config, windows: int, fork_server: ForkServer, idle_s: float = _IDLE_S
) -> tuple[dict[str, list[float]], Record, Record]:
    """Each stage's CPU times and each window's elapsed time; a busy record, and an idle one."""
    wiring = Wiring(config, fork_server.model(config.model), SimulatedClock(time.time()))
    recorder = wiring.recorder(fork_server)
    marks: list[dict[str, float]] = []
    records: list[Record] = []

    def publish(report: Report) -> str:
        shown = wiring.publisher.report(report)
        if len(marks) == _WARM_UP_WINDOWS:
            time.sleep(idle_s if recorder.records()[0]["meter"] else 0)
            records.extend(recorder.records())
        elif len(marks) % _ENERGY_EVERY_WINDOWS == 0:
            recorder.sample_energy()
        marks.append({**wiring.activity.stopwatch.cpu_s, "total": time.perf_counter()})
        if len(marks) > _WARM_UP_WINDOWS + windows:
            records.extend(recorder.records())
            wiring.clock.stop()
        return shown

    wiring.loop(PlaybackEar(fork_server, wiring, _talk), publish).run()
    times_ms = {
        stage: (1000 * np.diff([mark[stage] for mark in marks[_WARM_UP_WINDOWS:]])).tolist()
        for stage in (*STAGES, "total")
    }
    return times_ms, records[1], records[0]


def _talk(_: int) -> AudioSource:
    """Runs in the ear, so that the sensor's memory figures include no decoder."""
    from edge_daemon.demo.synthetic import synthetic_room
    from edge_daemon.ear.in_memory import InMemorySource

    return InMemorySource(synthetic_room(np.random.default_rng(0), 2, 5, _RATE), _RATE)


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
