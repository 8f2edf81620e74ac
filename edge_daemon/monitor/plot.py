"""Memory, CPU and power against time. Needs the extra `plots`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.figure import Figure

from edge_daemon.monitor.comparison import PLOTTED, Series

_MOST_POINTS = 2000


def plot(series: Mapping[str, Series], path: Path) -> None:
    rcParams["date.converter"] = "concise"
    figure = Figure(figsize=(9, 6), layout="constrained")
    panels = figure.subplots(len(PLOTTED), sharex=True)
    for column, (panel, label) in enumerate(zip(panels, PLOTTED.values(), strict=True)):
        panel.set_ylabel(label)
        highest = 0.0
        for sensor, points in series.items():
            times, values = _thinned(points, column)
            panel.plot(times, values, ".-", ms=3, label=sensor.replace("$", r"\$"))
            highest = max(highest, float(np.fmax.reduce(values)))
        panel.set_ylim(0, 1.15 * highest or 1)
        if not highest:
            panel.text(0.5, 0.5, "not measured", ha="center", transform=panel.transAxes)
    panels[-1].set_xlabel("time (UTC)")
    panels[0].legend(fontsize="small", loc="lower right")
    figure.savefig(path, dpi=100, format="svg" if path.suffix == ".svg" else "png")


def _thinned(points: Series, column: int) -> tuple[Any, Any]:
    """In order of time. Neighbours that would share a pixel show their highest value."""
    rows = np.frombuffer(points).reshape(-1, 1 + len(PLOTTED))
    order, starts = rows[:, 0].argsort(), np.arange(0, len(rows), -(-len(rows) // _MOST_POINTS))
    times = rows[order[starts], 0].astype("datetime64[s]")
    return times, np.fmax.reduceat(rows[order, 1 + column], starts)
