"""Who is enrolled, and whose stolen windows are tested against them."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Flags, Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.audit.material import AuditMaterial, any_crop, stolen
from edge_daemon.lab.audit.verifier import TrainingSet
from edge_daemon.lab.scenes.signals import at_level

ENROLMENT_S = 15
_LONGEST_ENROLMENT_S = 30
_TRAINING_CLIP_S = 3
_TRAINING_CLIPS = 5


@dataclass(frozen=True)
class Tests:
    audio: list[Floats]
    present: Flags  # (speaker, test)


class Speakers:
    """Each voice is cut in two, so that no test repeats audio from an enrolment."""

    def __init__(self, voices: list[Floats]) -> None:
        cuts = [min(len(voice) // 2, _LONGEST_ENROLMENT_S * RATE) for voice in voices]
        self._enrolling = [voice[:cut] for voice, cut in zip(voices, cuts, strict=True)]
        self._testing = [voice[cut:] for voice, cut in zip(voices, cuts, strict=True)]

    def enrolments(self, seconds: float = ENROLMENT_S) -> list[Floats]:
        return [voice[: int(seconds * RATE)] for voice in self._enrolling]

    def tests(self, rng: Generator, each: int, talkers: int = 1, seconds: float = 5) -> Tests:
        count = len(self._testing)
        audio, present = [], np.zeros((count, count * each), bool)
        for test in range(count * each):
            others = test + 1 + rng.choice(count - 1, talkers - 1, replace=False)
            mixed = [int(speaker) % count for speaker in (test, *others)]
            present[mixed, test] = True
            crops = [any_crop(rng, self._testing[i], int(seconds * RATE)) for i in mixed]
            audio.append(np.sum([at_level(crop) for crop in crops], axis=0))
        return Tests(audio, present)


def training_set(
    rng: Generator, material: AuditMaterial, condition: str, microphone: Callable[[Floats], Floats]
) -> TrainingSet:
    """Five clips of each speaker: the last two are heard from across a room."""
    random, clips = Random(0), []
    for voice in material.training:
        for number in range(_TRAINING_CLIPS):
            crop = any_crop(rng, voice, _TRAINING_CLIP_S * RATE)
            heard = material.far(rng, crop, "train") if number >= _TRAINING_CLIPS - 2 else crop
            clips.append(stolen(microphone(heard), condition, random))
    return TrainingSet(clips, np.repeat(np.arange(len(material.training)), _TRAINING_CLIPS))
