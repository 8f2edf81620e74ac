"""True against counted talkers, as a picture."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edge_daemon.lab.evaluation.judge import Results
from edge_daemon.limits import MAX_TALKERS

_SHOWN = ("faint meetings", "taking turns", "at once, in a room")


def plot_confusion(results: Results, path: Path) -> None:
    panels = {
        row: t for (table, row), t in results.items() if row in _SHOWN or table == "recordings"
    }
    figure = Figure(figsize=(4.2 * len(panels), 4.4), layout="constrained")
    for place, (title, trials) in enumerate(panels.items(), 1):
        size = min(max(max(t.truth, t.counted) for t in trials), MAX_TALKERS) + 1
        windows = np.zeros((size, size), int)
        np.add.at(windows, ([t.truth for t in trials], [t.counted for t in trials]), 1)
        shares = windows / windows.sum(axis=1, keepdims=True).clip(1)
        axes = figure.add_subplot(1, len(panels), place)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, origin="lower")
        axes.set(title=title, xlabel="counted", ylabel="true talkers")
        axes.set(xticks=range(size), yticks=range(size))
        for truth, counted in np.argwhere(windows):
            colour = "white" if shares[truth, counted] > 0.6 else "black"
            axes.text(
                counted, truth, windows[truth, counted], ha="center", va="center", c=colour, size=7
            )
    figure.savefig(path, dpi=90)
