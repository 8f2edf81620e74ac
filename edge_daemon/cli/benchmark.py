"""hushcount benchmark"""

import json
import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from edge_daemon.cli.arguments import number_between
from edge_daemon.cli.terminal import print_columns
from edge_daemon.config.room import Config, load_config
from edge_daemon.demo.benchmark import PERCENTILES, benchmark
from edge_daemon.monitor.recorder import Record
from edge_daemon.monitor.usage import Usage
from edge_daemon.sensor.fork_server import ForkServer


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--config", type=Path, metavar="FILE", help="for its sampling and model")
    parser.add_argument("--windows", type=number_between(1, 100_000, int), default=1000)


def main(arguments: Namespace) -> int:
    logging.getLogger("edge_daemon").setLevel(logging.WARNING)
    fork_server = ForkServer()
    config = load_config(arguments.config) if arguments.config else Config("benchmark", "room")
    results, record = benchmark(config, arguments.windows, fork_server)
    if arguments.json:
        print(json.dumps(results))
    else:
        _print(results, record)
    return 0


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
    print_columns([["stage (ms)", *PERCENTILES], *latencies])
