"""Do the resource log or the encrypted traffic show whether a room is in use, or by whom?"""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles, Flags, Floats
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.room import Config
from edge_daemon.errors import HushcountError
from edge_daemon.lab.audit.plan import UNPROTECTED, Finding
from edge_daemon.lab.audit.watching import sensor
from edge_daemon.lab.audit.watching.classifier import (
    area_under_curve,
    held_out_scores,
    with_changes,
    with_tallies,
)
from edge_daemon.lab.audit.watching.day import NOBODY, REGULARS, Day, record_day
from edge_daemon.lab.audit.watching.wiretap import Packet, Wiretap

_LONG_WATCH = 15  # periods
_PACKETS = 3  # a window's: a question to the broker, its answer, and the state
_ARRAY_MM = ((23.0, 23.0, 0.0), (-23.0, 23.0, 0.0), (-23.0, -23.0, 0.0), (23.0, -23.0, 0.0))


@dataclass(frozen=True)
class Observed:
    figures: dict[str, Doubles]  # by attack: (period, figure)
    right: Flags  # whether the sensor called each period occupied or vacant, as it was


def attack_sensor(
    rng: Generator, voices: list[Floats], periods: int, model: Path | None
) -> Iterator[Finding]:
    with TemporaryDirectory() as folder:
        tap, tape = Wiretap(Path(folder)), Path(folder, "tape")
        config = Config("audit", f"room-{os.getpid()}", model=model, mqtt=tap.settings)
        day = record_day(rng, voices, periods, np.zeros((1, 3), np.float32), tape)
        for condition in ("default", UNPROTECTED):
            yield from _findings(watch(tap, config, day, condition == "default"), day, condition)
        day = record_day(rng, voices, periods // 2, np.array(_ARRAY_MM, np.float32), tape)
        config = replace(config, microphone=MicrophoneSettings(positions_mm=_ARRAY_MM))
        yield from _findings(watch(tap, config, day, True), day, "default", variation="array")


def watch(tap: Wiretap, config: Config, day: Day, protected: bool) -> Observed:
    script = sensor.Script(config, day.tape, (day.who != NOBODY).tolist(), protected)
    tap.packets.clear()
    done = subprocess.run(
        [sys.executable, "-c", f"import {sensor.__name__} as sensor; sensor.main()"],
        input=pickle.dumps(script),
        capture_output=True,
    )
    periods = [json.loads(line) for line in done.stdout.splitlines()]
    if len(periods) < len(day.who):
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise HushcountError(f"The sensor under watch stopped early. {last_words}")
    jumps = np.array([jump for period in periods for jump in period["jumps"]])
    sizes, times = traffic_figures(tap.packets, jumps, config.sampling.interval_s, len(periods))
    sizes = with_tallies(sizes)
    memory, others = _log([period["record"] for period in periods])
    figures = {
        "resource_log": np.hstack([memory, others]),
        "resource_log_memory": memory,
        "traffic": np.hstack([sizes, times]),
        "traffic_sizes": sizes,
        "traffic_timing": times,
    }
    said = np.array([period["occupied"] for period in periods])
    return Observed(figures, said == script.busy)


def _log(records: list[dict[str, Any]]) -> tuple[Doubles, Doubles]:
    """Memory figures, and every other number in the records."""
    flat = [record | record["stage_cpu_ms"] for record in records]
    names = [name for name in flat[0] if all(type(r[name]) in (int, float) for r in flat)]
    table = np.array([[record[name] for name in names] for record in flat], float)
    is_memory = np.array([name.endswith("_mb") for name in names])
    # As logarithms, a ratio of two times is a difference, and the machine's load cancels.
    return table[:, is_memory], np.log(np.maximum(table[:, ~is_memory], 1e-4))


def traffic_figures(
    packets: list[Packet], jumps: Doubles, interval_s: float, periods: int
) -> tuple[Doubles, Doubles]:
    """Each window's packets: their sizes, and their delays from the schedule and each other."""
    real, hurried = jumps.T
    windows = periods * sensor.WINDOWS_A_PERIOD
    sizes, times = np.zeros((2, windows, _PACKETS + 1))
    seen = np.zeros(windows, int)
    for packet in packets:
        jump = np.searchsorted(real, packet.time) - 1
        window, late_s = divmod(hurried[jump] - hurried[0] + packet.time - real[jump], interval_s)
        if jump >= 0 and (window := int(window)) < windows:
            place = min(seen[window], _PACKETS)
            sizes[window, place] += packet.size
            times[window, place] = late_s
            seen[window] += 1
    times = np.log(np.maximum(np.diff(times, prepend=0), 1e-6))
    by_period = (some.reshape(periods, sensor.WINDOWS_A_PERIOD, -1) for some in (sizes, times))
    sizes, times = (np.sort(some, axis=1).reshape(periods, -1) for some in by_period)
    return sizes, times


def _findings(observed: Observed, day: Day, condition: str, **more: str) -> Iterator[Finding]:
    busy, late = day.who != NOBODY, np.arange(len(day.who)) >= len(day.who) // 2
    fair, alone = observed.right, day.who >= 0
    if fair.mean() < 0.8:
        raise HushcountError("The sensor under watch can't tell busy periods from empty ones.")
    for attack, figures in observed.figures.items():
        figures = with_changes(figures)
        scores, truth = held_out_scores(figures[fair], busy[fair], late[fair]), busy[fair & late]
        for minutes in (1, _LONG_WATCH):
            value, spread = area_under_curve(scores, truth, minutes)
            metric = "occupancy_auc" if minutes == 1 else f"occupancy_auc_{minutes}_minutes"
            details = {"std": round(spread, 4), "periods": len(truth), **more}
            if np.isfinite(value):
                yield Finding(attack, condition, 1, metric, value, details=details)
        if attack in ("resource_log", "traffic"):
            areas = []
            for regular in range(REGULARS):
                theirs = day.who == regular
                scores = held_out_scores(figures[alone], theirs[alone], late[alone])
                areas.append(area_under_curve(scores, theirs[alone & late])[0])
            details = {"periods": len(scores), **more}
            yield Finding(
                attack, condition, 1, "identity_auc", float(np.mean(areas)), details=details
            )
