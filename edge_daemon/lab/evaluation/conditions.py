"""Score a counter on real talk, plain clips and the mixer's scenes, one condition at a time."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator
from tqdm import trange

from edge_daemon.array_types import Floats
from edge_daemon.bundled import MODEL
from edge_daemon.ear.counter import float_path
from edge_daemon.ear.shredder import RATE, frames_in
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.evaluation.judge import Judge, Results
from edge_daemon.lab.evaluation.labelled import real_results
from edge_daemon.lab.evaluation.metrics import Trial
from edge_daemon.lab.evaluation.plain import plain_results
from edge_daemon.lab.scenes.mixer import Mixer
from edge_daemon.lab.scenes.scene import Scene
from edge_daemon.lab.scenes.signals import at_level, at_speech_band_level, gain
from edge_daemon.lab.scenes.synthesis import rumble

_LEVEL_DB = -26
_RUMBLE_DB = 15


def evaluate_counter(
    corpus: Corpus, split: str, model: Path | None, size: int, seed: int, peer: bool
) -> Results:
    judge = Judge(model, peer)
    results = real_results(judge, corpus, split) | plain_results(judge, corpus, split, size, seed)
    scenes, conditions = defaultdict(list), defaultdict(list)
    mixer, rng, vary = Mixer(corpus, split, seed), np.random.default_rng(seed), _Variations(model)
    for number in trange(-(-size // 2), desc="scenes"):
        for name, scene in {
            "taking turns": mixer.meeting(rng),
            "all at once": mixer.chorus(rng),
            "empty": mixer.empty(rng),
            "crowd of 20-60, near": mixer.crowd(rng, int(rng.integers(20, 61)), far=False),
            "crowd of 20-60, distant": mixer.crowd(rng, int(rng.integers(20, 61)), far=True),
            "talk behind a wall": mixer.behind_wall(rng),
            "loudspeaker": mixer.loudspeaker(rng),
        }.items():
            trial = judge(f"{name} {number}", scene.talkers(), at_level(scene.samples, _LEVEL_DB))
            scenes["scene", name].append(trial)
            if name in ("taking turns", "all at once"):
                for row, varied in vary(rng, scene, trial).items():
                    conditions[row].append(varied)
    return results | scenes | dict(sorted(conditions.items()))


class _Variations:
    """One scene, by its own conditions and heard again under others. Labels sort by prefix."""

    def __init__(self, model: Path | None) -> None:
        self._judge = Judge(model)
        float_model = float_path((model or MODEL).resolve())
        self._float_judge = Judge(float_model) if float_model.exists() else None

    def __call__(self, rng: Generator, scene: Scene, plain: Trial) -> dict[tuple[str, str], Trial]:
        name, truth, samples = plain.recording, plain.truth, at_level(scene.samples, _LEVEL_DB)
        room, snr_db = scene.acoustics.room, scene.acoustics.snr_db
        rt60_s = room.rt60_s if room else 0
        rows = dict.fromkeys(
            [
                ("count", f"{truth:2}"),
                ("signal to noise", _band(snr_db, (15, 25, 35), "dB")),
                ("reverberation", _band(rt60_s, (0.3, 0.6), "s") if rt60_s else "0: dry"),
                ("window", "5 s"),
                ("sample rate", "16 kHz"),
                ("gain", "0 dB"),
                ("added rumble", "0: none"),
                ("precision", "int8"),
            ],
            plain,
        )
        for seconds in (2, 3, 4):
            talkers = scene.talkers(frames_in(seconds))
            rows["window", f"{seconds} s"] = self._judge(name, talkers, samples[: seconds * RATE])
        for rate in (8000, 48_000):
            resampled = soxr.resample(samples, RATE, rate)
            rows["sample rate", f"{rate // 1000:2} kHz"] = self._judge(name, truth, resampled, rate)
        rumbling = at_speech_band_level(samples) + at_level(rumble(rng), _RUMBLE_DB)
        for row, changed in {
            ("gain", "-40 dB"): samples * gain(-40),
            ("gain", "-40 dB, then 16-bit"): _sixteen_bit(samples * gain(-40)),
            ("added rumble", f"1: {_RUMBLE_DB} dB over the talk"): at_level(rumbling, _LEVEL_DB),
        }.items():
            rows[row] = self._judge(name, truth, changed)
        if self._float_judge:
            rows["precision", "float"] = self._float_judge(name, truth, samples)
        return rows


def _sixteen_bit(samples: Floats) -> Floats:
    return np.round(samples * 2**15) / np.float32(2**15)


def _band(value: float, edges: tuple[float, ...], unit: str) -> str:
    place = int(np.searchsorted(edges, value))
    if place == len(edges):
        return f"{place + 1}: over {edges[-1]} {unit}"
    return f"{place + 1}: up to {edges[place]} {unit}"
