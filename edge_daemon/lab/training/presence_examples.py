"""A window as the presence network's training stores it: its features, and its kind of scene."""

import numpy as np
from numpy.random import Generator

from edge_daemon.ear.bands import BANDS, STATISTICS
from edge_daemon.lab.scenes import microphones
from edge_daemon.lab.scenes.presence import PresenceMixer
from edge_daemon.lab.training.examples import FEATURES, Examples, Hearer

# Each kind's share of the scenes.
WITH_SOMEBODY = {"work": 0.29, "soft_talk": 0.09, "talk": 0.06}
WITH_NOBODY = {"building": 0.34, "quiet": 0.03, "talk_next_door": 0.11, "work_next_door": 0.08}
PRESENCE_KINDS = WITH_SOMEBODY | WITH_NOBODY

PRESENCE_EXAMPLE = np.dtype([*FEATURES, ("bands", "f4", (STATISTICS, BANDS)), ("kind", "i4")])


def presence_examples(mixer: PresenceMixer, rng: Generator, count: int) -> Examples:
    hearer, examples = Hearer(rng), np.zeros(count, PRESENCE_EXAMPLE)
    for example in examples:
        example["kind"] = rng.choice(len(PRESENCE_KINDS), p=list(PRESENCE_KINDS.values()))
        samples = getattr(mixer, list(PRESENCE_KINDS)[example["kind"]])(rng)
        recorded = microphones.record(rng, samples, buzz_share=0.06, narrow_share=0.04)
        example["bands"] = hearer.hear(example, *recorded).bands
    return examples
