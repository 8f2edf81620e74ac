"""Plain clips, mixed without the training mixer, and the same clips through bad electronics."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.signal import oaconvolve
from tqdm import trange

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.evaluation.judge import Judge, Results
from edge_daemon.lab.scenes import faults, synthesis
from edge_daemon.lab.scenes.delivery import whispered
from edge_daemon.lab.scenes.noises import any_part
from edge_daemon.lab.scenes.signals import SCENE, at_level, at_speed, white
from edge_daemon.lab.scenes.voices import continuous_speech
from edge_daemon.limits import MAX_TALKERS

_LEVEL_DB = -30
_FAULTS: dict[str, Callable[[Generator, Floats], Floats]] = {
    "none": lambda _, samples: samples,
    "buzz": faults.buzz,
    "whine": faults.whine,
    "a loud burst": faults.burst,
    "echo": faults.echo,
    "noise suppression": faults.suppression,
}
# Faults, and hard sounds, get a quarter of the clips.
_FAULT_EVERY = 4
_FAULT_TALKERS = (0, 1, 2, 4, 6)


class _Clips:
    def __init__(self, corpus: Corpus, split: str, rng: Generator) -> None:
        self._rng = rng
        voices = map(continuous_speech, corpus.speakers(split).values())
        self._voices = [voice for voice in voices if len(voice) > SCENE]
        self._noises, self._rooms = corpus.noises(split), corpus.rooms(split)

    def voices(self, count: int) -> list[Floats]:
        return [self._voices[i] for i in self._rng.choice(len(self._voices), count, replace=False)]

    def stretch(self, voice: Floats) -> Floats:
        return voice[self._rng.integers(len(voice) - SCENE) :][:SCENE]

    def noise(self) -> Floats:
        recorded = any_part(self._rng, self._noises[self._rng.integers(len(self._noises))])
        return at_level(at_level(recorded) + at_level(white(self._rng), -self._rng.uniform(10, 50)))

    def reverberant(self, sound: Floats) -> Floats:
        response = self._rooms[self._rng.integers(len(self._rooms))]
        return at_level(np.asarray(oaconvolve(sound, response)[:SCENE], np.float32))

    def in_a_room(self, sound: Floats, least_snr_db: float, most_snr_db: float) -> Floats:
        noise_db = -self._rng.uniform(least_snr_db, most_snr_db)
        return self.reverberant(sound) + at_level(self.noise(), noise_db)

    def together(self, talkers: int, dry: bool) -> Floats:
        if not talkers:
            return self.noise()
        gains = 10 ** (self._rng.uniform(-3, 3, talkers) * (not dry) / 20)
        talk = gains.astype(np.float32) @ np.stack([self.stretch(v) for v in self.voices(talkers)])
        return talk if dry else self.in_a_room(talk, 10, 30)

    def handed_over(self, talkers: int) -> Floats:
        voices, change = self.voices(talkers), self._rng.integers(RATE, 4 * RATE)
        first, second = self.stretch(voices[0]), self.stretch(voices[-1])
        return self.in_a_room(np.concatenate([first[:change], second[change:]]), 20, 35)

    def hard_sounds(self) -> dict[str, tuple[int, Floats]]:
        rng, (voice,) = self._rng, self.voices(1)
        raised = any_part(rng, at_speed(voice, rng.uniform(1.3, 1.6)))
        fan = self.reverberant(synthesis.air(rng)) + at_level(white(rng), -30)
        return {
            "a fan across a room": (0, fan),
            "snoring": (0, self.in_a_room(synthesis.snore(rng), 15, 30)),
            "a whisper": (1, self.in_a_room(whispered(rng, self.stretch(voice)), 15, 30)),
            "a high voice": (1, self.in_a_room(raised, 15, 30)),
        }


def plain_results(judge: Judge, corpus: Corpus, split: str, size: int, seed: int) -> Results:
    rng, results = np.random.default_rng(seed), defaultdict(list)
    clips = _Clips(corpus, split, rng)
    for number in trange(size, desc="plain clips"):
        talkers, pair = number % (MAX_TALKERS + 1), 1 + number % 2
        rows = {
            ("plain clips", "at once, dry"): (talkers, clips.together(talkers, dry=True)),
            ("plain clips", "at once, in a room"): (talkers, clips.together(talkers, dry=False)),
            ("plain clips", "a hand-over"): (pair, clips.handed_over(pair)),
        }
        if number % _FAULT_EVERY == 0:
            talkers = _FAULT_TALKERS[number % len(_FAULT_TALKERS)]
            clean = clips.together(talkers, dry=False)
            rows |= {("fault", name): (talkers, f(rng, clean)) for name, f in _FAULTS.items()}
            rows |= {("hard sound", name): clip for name, clip in clips.hard_sounds().items()}
        for row, (truth, samples) in rows.items():
            results[row].append(judge(str(number), truth, at_level(samples, _LEVEL_DB)))
    return dict(results)
