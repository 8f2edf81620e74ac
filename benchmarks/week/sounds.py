"""Mix each window of a room's week from the corpus, and hear it once through the real ear."""

from dataclasses import dataclass, field
from itertools import islice
from random import Random

import numpy as np

from benchmarks.week.plan import DAY, HISS, MEETING
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.evaluation.visit_hearing import microphone_of
from edge_daemon.lab.scenes.signals import gain, white
from edge_daemon.lab.scenes.stays import STAYS, StayMixer
from edge_daemon.lab.scenes.visits import SAMPLING, Material, Visit, VisitPlan
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import NoSignal

_HISS_DBFS = -75


@dataclass
class HeardRoom:
    """By window. A count is None where the ear found no signal."""

    counts: dict[int, Count | None] = field(default_factory=dict)
    tone_db: dict[int, float] = field(default_factory=dict)  # by day


class WeekSounds:
    def __init__(self, corpus, split, counter, kind="one"):
        """`kind` of microphone hears the meetings. Other scenes have no seats to count."""
        self._stays, self._material = StayMixer(corpus, split), Material(corpus, split)
        self._counter, self._listener, self._kind = counter, Listener(counter), kind

    def hear(self, rng, plan):
        heard, room_seed = HeardRoom(), rng.integers(2**32)
        for scene in plan.scenes:
            slot, length, day = scene.slot, scene.end - scene.start, scene.start // DAY
            listener = self._listener
            if slot.dead:
                level = np.float32(gain(_HISS_DBFS) if slot.dead == HISS else 0)
                windows = (white(rng) * level for _ in range(length))
            elif scene.people and slot.use == MEETING:
                meeting = VisitPlan(scene.people, microphones=(self._kind,), windows=length)
                visit = Visit(rng, self._material, meeting)
                microphone = microphone_of(visit.room.positions_mm, self._kind)
                listener = Listener(self._counter, microphone)
                windows = visit.windows()
            else:
                stay = STAYS[slot.use] if scene.people else slot.empty
                # New acoustics each day, so that the figures don't rest on three rooms'.
                place = np.random.default_rng([room_seed, day])
                windows = self._stays.windows(rng, stay, int(rng.integers(2**16)), place)
                heard.tone_db[day] = _count(listener, next(windows)).level_db
            for window, samples in enumerate(islice(windows, length), scene.start):
                heard.counts[window] = _count(listener, samples)
        return heard


def _count(listener, samples):
    try:
        count = listener.count(InMemorySource(samples, RATE), SAMPLING.window_s, Random(0))
    except NoSignal:
        return None
    return Count.unpack(count.pack())  # as coarse as it leaves the ear
