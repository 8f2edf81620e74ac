"""Memory, CPU and power against time. Needs the extra `plots`."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

from edge_daemon.monitor.comparison import PLOTTED, Series


def plot(series: Mapping[str, Series], path: Path) -> None:
    rcParams["date.converter"] = "concise"
    figure = Figure(figsize=(9, 6), layout="constrained")
    panels = figure.subplots(len(PLOTTED), sharex=True)
    for column, (panel, label) in enumerate(zip(panels, PLOTTED.values(), strict=True)):
        panel.set_ylabel(label)
        highest = 0.0
        for sensor, points in series.items():
            times, rows = zip(*sorted(points), strict=True)
            values = [row[column] for row in rows]
            panel.plot(times, values, ".-", ms=3, label=sensor.replace("$", r"\$"))
            highest = max(highest, *values)
        panel.set_ylim(0, 1.15 * highest or 1)
        if not highest:
            panel.text(0.5, 0.5, "not measured", ha="center", transform=panel.transAxes)
    panels[-1].set_xlabel("time (UTC)")
    panels[0].legend(fontsize="small", loc="lower right")
    figure.savefig(path, dpi=100, format="svg" if path.suffix == ".svg" else "png")
