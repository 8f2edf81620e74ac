"""Score a counter on held-out scenes, one condition at a time."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import soxr
from matplotlib.figure import Figure
from numpy.random import Generator
from tqdm import tqdm

from edge_daemon.arrays import Floats
from edge_daemon.bundled import MODEL
from edge_daemon.count import Count
from edge_daemon.ear.counter import float_path
from edge_daemon.ear.shredder import RATE, frames_in
from edge_daemon.ear.source import NoSignal
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.evaluation.labelled import labelled_trials
from edge_daemon.lab.evaluation.metrics import Trial
from edge_daemon.lab.hearing import Ear
from edge_daemon.lab.scenes.mixer import Mixer, Scene
from edge_daemon.lab.scenes.noises import rumble
from edge_daemon.lab.scenes.signals import at_level, at_speech_band_level, gain
from edge_daemon.limits import MAX_TALKERS

# (table, row) to the trials in that row.
Results = dict[tuple[str, str], list[Trial]]

_LEVEL_DB = -26
_RUMBLE_DB = 15


def evaluate_counter(
    corpus: Corpus, split: str, model: Path | None, scenes: int, seed: int
) -> Results:
    ear, results = Ear(model), defaultdict[tuple[str, str], list[Trial]](list)
    float_model = float_path((model or MODEL).resolve())
    float_ear = Ear(float_model) if float_model.exists() else None
    if split == "test" and (corpus.root / "meetings").is_dir():
        results["scene", "real meetings"] = labelled_trials(ear, corpus.root / "meetings")
    mixer, rng = Mixer(corpus, split, seed), np.random.default_rng(seed)
    for number in tqdm(range(scenes), "evaluating", unit="round"):
        for name, scene in (
            ("taking turns", mixer.meeting(rng)),
            ("all at once", mixer.chorus(rng)),
        ):
            for row, trial in _variations(rng, ear, float_ear, name, f"{name} {number}", scene):
                results[row].append(trial)
        others = {"empty": mixer.empty(rng)}
        if number % 2 == 0:
            others |= {
                "crowd of 20-60, near": mixer.crowd(rng, int(rng.integers(20, 61)), far=False),
                "crowd of 20-60, distant": mixer.crowd(rng, int(rng.integers(20, 61)), far=True),
                "talk behind a wall": mixer.behind_wall(rng),
                "loudspeaker": mixer.loudspeaker(rng),
            }
        for name, scene in others.items():
            count = ear(at_level(scene.samples, _LEVEL_DB))
            results["scene", name].append(_trial(str(number), scene.talkers(), count))
    return dict(sorted(results.items(), key=lambda item: (item[0][0] != "scene", item[0])))


def _variations(
    rng: Generator, ear: Ear, float_ear: Ear | None, kind: str, name: str, scene: Scene
) -> list[tuple[tuple[str, str], Trial]]:
    samples, truth = at_level(scene.samples, _LEVEL_DB), scene.talkers()
    plain = _trial(name, truth, ear(samples))
    room, snr_db = scene.acoustics.room, scene.acoustics.snr_db
    reverberation = _band(room.rt60_s, (0.3, 0.6), "s") if room else "0: dry"
    rows = [
        (row, plain)
        for row in (
            ("scene", kind),
            ("count", f"{truth:2}"),
            ("signal to noise", _band(snr_db, (15, 25, 35), "dB")),
            ("reverberation", reverberation),
            ("window", "5 s"),
            ("sample rate", "16 kHz"),
            ("gain", "0 dB"),
            ("added rumble", "0: none"),
            ("precision", "int8"),
        )
    ]
    for seconds in (2, 3, 4):
        count = ear(samples, window_s=seconds)
        rows.append(
            (("window", f"{seconds} s"), _trial(name, scene.talkers(frames_in(seconds)), count))
        )
    heard = {
        ("sample rate", " 8 kHz"): ear(soxr.resample(samples, RATE, 8000), 8000),
        ("sample rate", "48 kHz"): ear(soxr.resample(samples, RATE, 48_000), 48_000),
        ("gain", "-40 dB"): ear(samples * gain(-40)),
        ("added rumble", f"1: {_RUMBLE_DB} dB over the talk"): ear(
            at_level(at_speech_band_level(samples) + at_level(rumble(rng), _RUMBLE_DB), _LEVEL_DB)
        ),
    }
    # Sixteen bits can round a faint room to digital silence, which is no count at all.
    with suppress(NoSignal):
        heard["gain", "-40 dB, then 16-bit"] = ear(_sixteen_bit(samples * gain(-40)))
    if float_ear:
        heard["precision", "float"] = float_ear(samples)
    return rows + [(row, _trial(name, truth, count)) for row, count in heard.items()]


def _trial(recording: str, truth: int, count: Count) -> Trial:
    return Trial(recording, truth, count.talkers, count.confidence)


def _sixteen_bit(samples: Floats) -> Floats:
    return np.round(samples * 2**15) / np.float32(2**15)


def _band(value: float, edges: tuple[float, ...], unit: str) -> str:
    place = int(np.searchsorted(edges, value))
    if place == len(edges):
        return f"{place + 1}: over {edges[-1]} {unit}"
    return f"{place + 1}: up to {edges[place]} {unit}"


def plot_confusion(results: Results, path: Path) -> None:
    shown = ("real meetings", "taking turns", "all at once")
    panels = {
        row: t for (table, row), t in results.items() if row in shown or table == "recordings"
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
