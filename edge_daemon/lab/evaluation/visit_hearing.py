"""Hear simulated visits through the real ear: by their array, by two of its microphones, or one."""

from dataclasses import dataclass, replace
from random import Random

import numpy as np
from tqdm import tqdm

from edge_daemon.array_types import Doubles, Flags
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.scenes.meeting_rooms import Place
from edge_daemon.lab.scenes.visits import SAMPLING, TURNING_HAT, Material, Visit, VisitPlan
from edge_daemon.protocol.count import Count


@dataclass(frozen=True)
class HeardVisit:
    plan: VisitPlan
    kind: str  # one of the plan's microphones
    microphone: MicrophoneSettings
    counts: list[Count]
    took_part: Flags  # (window, person)
    sampled_s: Doubles  # (window, person): how long each talks
    seats: list[Place]  # without their responses, as is the screen
    screen: Place | None


def hear_visits(
    material: Material, plans: list[VisitPlan], counter: Counter, seed: int
) -> list[HeardVisit]:
    heard_visits = []
    for number, plan in enumerate(tqdm(plans, "visits")):
        visit = Visit(np.random.default_rng([seed, number]), material, plan)
        windows = list(visit.windows())
        seats = [replace(seat, responses=[]) for seat in visit.seats]
        screen = replace(visit.screen, responses=[]) if visit.screen else None
        truth = visit.took_part(), visit.sampled_s(), seats, screen
        for kind in plan.microphones:
            microphone = microphone_of(visit.room.positions_mm, kind)
            if plan.turning:
                microphone = MicrophoneSettings(array=TURNING_HAT)
            listener, random = Listener(counter, microphone), Random(0)
            counts = [
                listener.count(InMemorySource(w, RATE), SAMPLING.window_s, random) for w in windows
            ]
            heard_visits.append(HeardVisit(plan, kind, microphone, counts, *truth))
    return heard_visits


def microphone_of(positions_mm: Doubles, kind: str) -> MicrophoneSettings:
    if kind == "one":
        return MicrophoneSettings(channels=(1,))
    chosen = range(0, len(positions_mm), len(positions_mm) // 2 if kind == "pair" else 1)
    return MicrophoneSettings(
        channels=tuple(index + 1 for index in chosen),
        positions_mm=tuple(tuple(positions_mm[index].tolist()) for index in chosen),
    )
