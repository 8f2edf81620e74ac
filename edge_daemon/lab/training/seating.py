"""Fit the network that turns an array's directions into people."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from edge_daemon.array_types import Doubles, Floats, Integers
from edge_daemon.config.geometry import BEARINGS_DEG, Geometry, apart_deg
from edge_daemon.ear.counter import Counter
from edge_daemon.lab.corpus import Corpus, Turn
from edge_daemon.lab.evaluation.visit_hearing import HeardVisit, hear_visits
from edge_daemon.lab.scenes.meeting_rooms import Place, screen_arc
from edge_daemon.lab.scenes.sketches import Lender, Sketch
from edge_daemon.lab.scenes.visits import WINDOWS, Material, VisitPlan
from edge_daemon.lab.training.optimiser import muon_and_adam
from edge_daemon.occupancy.clues import clues, direction_table
from edge_daemon.occupancy.seating import REACHES, SECTORS, Seating, sightings

_SPEAKERS = 200
_MOUNTS = (
    "table", "ceiling", "table", "stand", "ceiling", "table", "ceiling", "table", "wall", "table",
    "ceiling",
)  # fmt: skip
_PRESENTERS_MOUNTS = ("table", "ceiling", "table", "wall", "table", "ceiling", "table")
_STILL = VisitPlan(5, lean_m=0.015, postures=2)
_SKETCHES_A_VISIT, _SKETCHES_A_PRESENTER, _STEPS_A_VISIT = 140, 50, 110
_DEAD_SHARE, _DRY_SHARE = 0.16, 0.25
_KINDS, _UNITS = 16, 32
_BATCH, _RATE, _DECAY = 48, 8e-3, 0.05
_MAP_WEIGHT = 0.3
_SECTORS_DEG = BEARINGS_DEG.reshape(SECTORS, -1).mean(axis=1)


@dataclass(frozen=True)
class _Example:
    windows: Integers  # (sighting,)
    bearings: Integers  # (sighting,)
    clues: Floats  # (sighting, clue)
    took_part: Floats  # (window, person)
    whereabouts: Floats  # (person, sector), summing to 1 for each


def train_seating(
    corpus: Corpus, seed: int, path: Path, visits: int = 91, presenters: int = 63
) -> None:
    plans = [_seated(number, visits) for number in range(visits)]
    plans += [_presented(number) for number in range(presenters)]
    material, rng = Material(corpus, "train", _SPEAKERS), np.random.default_rng(seed)
    heard_visits = hear_visits(material, plans, Counter(), seed)
    examples = [each for visit in heard_visits for each in _examples(rng, visit, material.meetings)]
    layers = _fit(rng, examples, _STEPS_A_VISIT * visits)
    path.write_text(json.dumps(layers, separators=(",", ":")) + "\n")


def _seated(number: int, visits: int) -> VisitPlan:
    return replace(
        _STILL,
        mount=_MOUNTS[number % len(_MOUNTS)],
        conversations=2 if number % 8 == 7 else 1,
        microphones=("array", "pair") if number % 7 == 0 else ("array",),
        dead=number >= visits * (1 - _DEAD_SHARE),
        windows=40,
    )


def _presented(number: int) -> VisitPlan:
    return replace(
        _STILL,
        people=(1, 3, 4)[number % 3],
        mount=_PRESENTERS_MOUNTS[number % len(_PRESENTERS_MOUNTS)],
        pacing=True,
        microphones=("array", "pair") if number % 10 == 0 else ("array",),
    )


def _examples(rng: Generator, visit: HeardVisit, meetings: list[list[Turn]]) -> list[_Example]:
    positions_mm = visit.microphone.geometry_mm
    plain, turning = Geometry(positions_mm), Geometry(positions_mm, half_turns=True)
    tables = np.array([direction_table(count) for count in visit.counts])
    posteriors = np.array([count.posterior for count in visit.counts])
    lender = Lender(plain, tables, posteriors, visit.sampled_s, visit.seats, visit.plan.pacing)
    examples = []
    for _ in range(_SKETCHES_A_PRESENTER if visit.plan.pacing else _SKETCHES_A_VISIT):
        dry = not visit.plan.pacing and rng.random() < _DRY_SHARE
        sketch = lender.sketch(rng, meetings, _any_plan(rng, visit.plan, dry), dry)
        geometry = turning if plain.axis_deg is None and rng.random() < 0.1 else plain
        examples.append(_example(rng, sketch, geometry))
    return examples


def _any_plan(rng: Generator, heard: VisitPlan, dry: bool) -> VisitPlan:
    mount = heard.mount
    if heard.people == 1:
        return VisitPlan(1, mount, pacing=True)
    people = int(rng.choice([1, 1, 2, 2, 3, 3, 4, 4, 4, 5, 5, 6, 7, 8, 9, 10]))
    return VisitPlan(
        people,
        mount,
        conversations=2 if people > 4 and rng.random() < 0.1 else 1,
        pacing=heard.pacing or rng.random() < 0.05 + 0.3 / people,
        callers=int(rng.integers(1, 4)) if mount != "wall" and rng.random() < 0.27 else 0,
        lean_m=rng.choice(
            [0, 0, 0.02, 0.1] if dry or mount == "stand" else [0, 0.03, 0.1, 0.1, 0.1, 0.13]
        ),
        postures=int(rng.choice([2, 3, 3, 3, 8])),
    )


def _example(rng: Generator, sketch: Sketch, geometry: Geometry) -> _Example:
    # Now and then the input is on, and nobody at the far end says a word.
    call, arcs = sketch.screen is not None or rng.random() < 0.02, []
    if sketch.screen and rng.random() < 0.4:
        arcs.append(screen_arc(sketch.screen.azimuth_deg + rng.normal(0, 3)))
    found = clues(sketch.tables, sketch.posteriors, call, geometry, tuple(arcs))
    rows, bearings = sightings(sketch.tables, found, geometry)
    whereabouts = np.array([_whereabouts(seat, geometry) for seat in sketch.seats], "f4")
    took_part = sketch.took_part.astype("f4")
    return _Example(rows[0], bearings, found[rows].astype("f4"), took_part, whereabouts)


def _whereabouts(seat: Place, geometry: Geometry) -> Doubles:
    azimuths_deg, _ = geometry.apparent_deg(*seat.spots_deg.T)
    if geometry.half_turns:
        azimuths_deg = np.append(azimuths_deg, azimuths_deg + 180)
    sectors_away = apart_deg(azimuths_deg[:, None], _SECTORS_DEG) * SECTORS / 360
    return np.asarray(np.maximum(1 - sectors_away, 0).mean(axis=0))


def _fit(rng: Generator, examples: list[_Example], steps: int) -> dict[str, list[list[float]]]:
    torch.set_num_threads(1)
    layers = _untrained(rng, examples[0].clues.shape[1])
    seating, optimisers = Seating(dict(layers), torch), muon_and_adam(layers, _DECAY)
    for step in trange(steps, desc="steps"):
        evidence, taken, sizes = _batch(rng, examples, seating)
        seats = seating.judge(evidence)
        at_most = functional.pad(functional.pad(seats.at_most[:, :-1], (1, 0)), (0, 1), value=1)
        chances = at_most.diff()[torch.arange(_BATCH), sizes - 1]
        misplaced = functional.binary_cross_entropy(seats.taken.clip(1e-6, 1 - 1e-6), taken)
        layers.zero_grad()
        torch.autograd.backward(_MAP_WEIGHT * SECTORS * misplaced - (chances + 1e-4).log().mean())
        nn.utils.clip_grad_norm_(layers.parameters(), 3)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / 50, 1 - step / steps)
            optimiser.step()
    return {name: layer.double().round(decimals=3).tolist() for name, layer in layers.items()}


def _untrained(rng: Generator, clue_count: int) -> nn.ParameterDict:
    shapes = {
        "clues": (clue_count, _UNITS),
        "evidence": (_UNITS, _KINDS),
        "sectors": (2 * _KINDS, _UNITS),
        **{f"near {reach}": (3 * _UNITS, _UNITS) for reach in REACHES},
        **{f"whole {reach}": (_UNITS, _UNITS) for reach in REACHES},
        "taken": (_UNITS, 1),
        "summary": (2 * _UNITS, _UNITS),
        "sizing": (_UNITS, 3),
    }
    layers = {
        name: np.vstack([rng.normal(0, 0.7 / inputs**0.5, (inputs, outputs)), np.zeros(outputs)])
        for name, (inputs, outputs) in shapes.items()
    }
    layers["taken"][-1] = -3  # most sectors are empty
    layers["sizing"] /= 10
    return nn.ParameterDict({name: torch.tensor(rows).float() for name, rows in layers.items()})


def _batch(
    rng: Generator, examples: list[_Example], seating: Seating
) -> tuple[Tensor, Tensor, Tensor]:
    """Meetings stopped at any moment: their evidence by bearing, the seats taken, and how many."""
    found, places, taken, sizes = [], [], [], []
    for number, pick in enumerate(rng.integers(len(examples), size=_BATCH)):
        example, last = examples[pick], int(WINDOWS * rng.random() ** 0.7)
        # Some windows are lost, as when they pass for talk next door.
        heard = (np.arange(WINDOWS) <= last) & (rng.random(WINDOWS) > rng.choice([0, 0.05, 0.15]))
        kept, mirrored = heard[example.windows], rng.choice([1, -1])
        found.append(example.clues[kept])
        bearings = np.arange(len(BEARINGS_DEG))[::mirrored][example.bearings[kept]]
        places.append(number * len(BEARINGS_DEG) + bearings)
        taken.append((example.took_part[last] @ example.whereabouts)[::mirrored])
        sizes.append(max(int(example.took_part[last].sum()), 1))
    evidence = torch.zeros(_BATCH * len(BEARINGS_DEG), _KINDS).index_add(
        0,
        torch.tensor(np.concatenate(places)),
        seating.evidence(torch.tensor(np.concatenate(found))),
    )
    return (
        evidence.reshape(_BATCH, -1, _KINDS),
        torch.tensor(np.array(taken)).clip(0, 1),
        torch.tensor(sizes),
    )
