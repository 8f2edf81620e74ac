"""A window as training stores it: the daemon's own features, and who speaks in each frame."""

from random import Random

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_daemon.array_types import Floats
from edge_daemon.ear.features import FeatureExtractor, Features, FrontEnd
from edge_daemon.ear.memory import Vault, unbuffered_arithmetic
from edge_daemon.ear.shredder import MAX_FRAMES, Shredder, Steps
from edge_daemon.lab.scenes import microphones
from edge_daemon.lab.scenes.mixer import Mixer
from edge_daemon.lab.scenes.scene import Scene
from edge_daemon.lab.shredding import shred
from edge_daemon.limits import MAX_TALKERS

FRONT_END = FrontEnd()
# Each kind's share of the scenes.
KINDS = {
    "meeting": 0.18,
    "lively": 0.06,
    "busy": 0.04,
    "handover": 0.11,
    "call": 0.02,
    "chorus": 0.395,
    "rumbling": 0.04,
    "crowd": 0.015,
    "empty": 0.133,
    "behind_wall": 0.007,
}
# The share of each kind's scenes with a loud outburst, and with laughter at the talk's own level.
_OUTBURSTS = {"meeting": 0.08, "lively": 0.08, "busy": 0.15, "chorus": 0.09, "empty": 0.12}
_LAUGHTER = {"meeting": 0.03, "lively": 0.06, "busy": 0.25, "empty": 0.03}
# Spectra are stored as bytes, in steps of a fifth of a decibel.
SPECTRUM_STEP = 0.021
SPECTRUM_MIN = float(np.log(FRONT_END.magnitude_floor))

FEATURES = [
    ("spectra", "u1", (MAX_FRAMES, sum(FRONT_END.hops), FRONT_END.bins)),
    ("levels", "f4", (MAX_FRAMES,)),
    ("echo", "f4"),
]
EXAMPLE = np.dtype(
    [
        *FEATURES,
        ("spoken_s", "f4", (MAX_FRAMES, MAX_TALKERS)),
        ("sounding", "f4", (MAX_FRAMES,)),  # how many voices sound in each frame
        ("hidden", "f4", (MAX_FRAMES,)),  # 1 where an outburst drowns the talk
        ("leader", "i4", (MAX_FRAMES,)),  # the talker who dominates the frame, or -1
        ("speaker", "i4", (MAX_FRAMES,)),  # who that is in the corpus, or -1
        ("speed", "f4", (MAX_FRAMES,)),  # the log of the speed they are played at
        ("kind", "i4"),
    ]
)
Examples = NDArray[np.void]

# The network ignores order, and per-frame targets need it. The ripple is too small to learn from.
_IN_ORDER = Steps(shuffle=False, ripple=False)


class Hearer:
    """Fills in an example's features."""

    def __init__(self, rng: Generator) -> None:
        vault = Vault()
        self._extract = FeatureExtractor(vault, FRONT_END)
        self._shredders = {rate: Shredder(rate, vault, _IN_ORDER) for rate in (8000, 16000)}
        self._random = Random(int(rng.integers(2**32)))

    @unbuffered_arithmetic()
    def hear(self, example: np.void, samples: Floats, rate: int) -> Features:
        features = self._extract(shred(self._shredders[rate], samples, MAX_FRAMES, self._random))
        steps = (features.spectra - SPECTRUM_MIN) / SPECTRUM_STEP + 0.5
        example["spectra"] = np.minimum(steps, 255)
        example["levels"] = features.levels
        example["echo"] = features.echo
        return features


def mixed_examples(mixer: Mixer, rng: Generator, count: int) -> Examples:
    hearer, examples = Hearer(rng), np.zeros(count, EXAMPLE)
    for example in examples:
        example["kind"] = rng.choice(len(KINDS), p=list(KINDS.values()))
        kind = list(KINDS)[example["kind"]]
        scene: Scene = getattr(mixer, kind)(rng)
        if rng.random() < _OUTBURSTS.get(kind, 0):
            scene = mixer.outbursts.add(rng, scene, rng.uniform(8, 30))
        elif rng.random() < _LAUGHTER.get(kind, 0):
            scene = mixer.outbursts.add(rng, scene, rng.uniform(-6, 10), laughs=True)
        # A buzz has a voice's harmonics, so empty rooms need more examples of it.
        buzz_share = {"empty": 0.2, "chorus": 0.1}.get(kind, 0.05)
        narrow_share = 0.65 if kind == "call" else 0.04
        hearer.hear(example, *microphones.record(rng, scene.samples, buzz_share, narrow_share))
        _label(example, scene, mixer.voices.speeds)
    return examples


def _label(example: np.void, scene: Scene, speeds: tuple[float, ...]) -> None:
    spoken_s = scene.spoken_s[:, :MAX_TALKERS]
    example["spoken_s"][:, : spoken_s.shape[1]] = spoken_s
    power_db = 10 * np.log10(scene.power + 1e-9)
    example["hidden"] = scene.hidden
    example["sounding"] = ((power_db + 22) / 14).clip(0, 1).sum(axis=1) * (1 - scene.hidden)
    example["leader"] = leader = _leaders(scene)
    voices = [seat.voice for seat in scene.seats]
    example["speaker"] = np.array([*(voice.speaker for voice in voices), -1])[leader]
    played = [speeds[voice.speed] * voice.raised for voice in voices]
    example["speed"] = np.log([*played, 1])[leader]


def _leaders(scene: Scene) -> NDArray[np.intp]:
    if not scene.seats:
        return np.full(MAX_FRAMES, -1)
    heard = scene.power * 10 ** (np.array([seat.level_db for seat in scene.seats]) / 10)
    leader: NDArray[np.intp] = heard.argmax(axis=1)
    # Harmonics stand out of a noise that has as much power in all.
    noise = 0.3 * 10 ** (-scene.acoustics.snr_db / 10)
    dominates = heard.max(axis=1) > 0.7 * (heard.sum(axis=1) + noise)
    speaks = scene.power[np.arange(MAX_FRAMES), leader] > 0.04
    return np.where(dominates & speaks & (scene.hidden < 0.3), leader, -1)
