"""Does the sign of somebody show what they typed, on whose keyboard, or what they were doing?"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator
from sklearn.ensemble import RandomForestClassifier

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.lab.audit.insides import somebody_alone, whole_record
from edge_daemon.lab.audit.plan import Finding
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.hearing import Ear
from edge_daemon.lab.scenes import signals
from edge_daemon.lab.scenes.everyday import knock, place
from edge_daemon.lab.scenes.presence import at_peak
from edge_daemon.lab.scenes.signals import SCENE, at_level, gain, log_uniform, looped, white
from edge_daemon.protocol.count import Count

CHOICES = 8
_KEYS, _KEYSTROKES = 26, 10
_CLEAR_BANDS = 128

# Makes the sound of one of the choices, afresh each time.
_Secret = Callable[[int], Floats]


def attack_quiet_work(
    rng: Generator, corpus: Corpus, windows: int, model: Path | None
) -> Iterator[Finding]:
    """The attacker learns on `windows` of each choice, and is scored on as many others."""
    ear, room = Ear(model), signals.spectrum(corpus.rooms("test")[0])
    tone = at_level(signals.filtered(white(rng), signals.low_pass(100, 1)), -58)
    for question, (choices, secret) in _secrets(rng, corpus).items():
        truth = np.tile(np.arange(choices), 2 * windows)
        views: dict[str, list[Doubles]] = {"clear_audio": [], "ear_record": [], "somebody": []}
        for choice in truth:
            sound = at_peak(signals.filtered(secret(choice), room), rng.uniform(-42, -34))
            samples = sound + np.roll(tone, rng.integers(SCENE))
            count = Count.unpack(ear(samples).pack())
            views["clear_audio"].append(_spectrum(samples))
            views["ear_record"].append(whole_record(count))
            views["somebody"].append(somebody_alone(count))
        for attack, rows in views.items():
            details = {"variation": question, "chance": round(1 / choices, 3)}
            yield Finding(attack, "default", 0, "accuracy", _accuracy(rows, truth), details=details)


def _secrets(rng: Generator, corpus: Corpus) -> dict[str, tuple[int, _Secret]]:
    keyboards = [_keyboard(rng) for _ in range(CHOICES)]
    passwords = rng.integers(_KEYS, size=(CHOICES, _KEYSTROKES))
    kinds = list(corpus.sounds("test", "people").values())

    def doing(kind: int) -> Floats:
        clip = kinds[kind][rng.integers(len(kinds[kind]))]
        return looped(np.pad(clip, (0, SCENE // 8)), int(rng.integers(len(clip))), SCENE)

    def on_keyboard(choice: int) -> Floats:
        return _typed(rng, keyboards[choice], rng.integers(_KEYS, size=_KEYSTROKES))

    return {
        "which password": (CHOICES, lambda choice: _typed(rng, keyboards[0], passwords[choice])),
        "whose keyboard": (CHOICES, on_keyboard),
        "which kind of sound": (len(kinds), doing),
    }


def _keyboard(rng: Generator) -> list[Floats]:
    """Each key always sounds the same, and unlike the rest, which helps the attacker."""
    pitch_hz, ring_s = log_uniform(rng, 700, 2500), log_uniform(rng, 0.002, 0.008)
    return [knock(rng, pitch_hz, ring_s) for _ in range(_KEYS)]


def _typed(rng: Generator, keyboard: list[Floats], keys: np.ndarray) -> Floats:
    sound = np.zeros(SCENE, np.float32)
    for key, at_s in zip(keys, np.cumsum(rng.uniform(0.12, 0.45, len(keys))), strict=True):
        place(sound, keyboard[key] * gain(rng.normal(0, 2)), at_s)
    return sound


def _spectrum(samples: Floats) -> Doubles:
    power = np.abs(signals.spectrum(samples)[1:]).astype(float) ** 2
    levels: Doubles = np.log(power.reshape(_CLEAR_BANDS, -1).mean(axis=1))
    return levels - float(levels.mean())


def _accuracy(rows: list[Doubles], truth: np.ndarray) -> float:
    (learned, scored), (taught, expected) = np.split(np.array(rows), 2), np.split(truth, 2)
    forest = RandomForestClassifier(100, min_samples_leaf=2, random_state=0).fit(learned, taught)
    return float(forest.score(scored, expected))
