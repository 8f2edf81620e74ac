"""Fit the model that turns an array's places into people."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from edge_daemon.array_types import Doubles, Flags
from edge_daemon.config.geometry import Geometry, apart_deg
from edge_daemon.ear.counter import Counter
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.evaluation.visit_hearing import HeardVisit, hear_visits
from edge_daemon.lab.scenes.visits import SAMPLING, Material, VisitPlan
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.occupancy.participants import GroupFilter
from edge_daemon.occupancy.seating import Seating
from edge_daemon.occupancy.seats import Places, Seats, credences, sigmoid
from edge_daemon.protocol.count import ConfusionTables

_UNITS = 12
_DECAY = 2e-3
_EVERY = 3  # windows


@dataclass(frozen=True)
class _Example:
    places: Places
    taken: Flags
    alone: float
    participants: int


def train_seating(corpus: Corpus, seed: int, path: Path, visits: int = 200) -> None:
    rng, counter = np.random.default_rng(seed), Counter()
    plans = [
        VisitPlan(
            people := int(rng.choice([1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 10])),
            rng.choice(["table", "ceiling", "wall"], p=[0.48, 0.42, 0.1]),
            conversations=1 + (people > 4 and rng.random() < 0.15),
            pacing=rng.random() < 0.6 / people + 0.05,
            microphones=("array", "pair")[: 1 + (number % 4 == 0)],
        )
        for number in range(visits)
    ]
    heard_visits = hear_visits(Material(corpus, "train"), plans, counter, seed)
    weights = asdict(fit_seating(heard_visits, counter.confusion, seed))
    path.write_text(
        json.dumps({name: rows.round(3).tolist() for name, rows in weights.items()}) + "\n"
    )


def fit_seating(heard_visits: list[HeardVisit], confusion: ConfusionTables, seed: int) -> Seating:
    examples = [example for visit in heard_visits for example in _examples(visit, confusion)]
    clues = np.concatenate([example.places.clues for example in examples])
    seating = _fit_places(clues, np.concatenate([example.taken for example in examples]), seed)

    hints = np.array([seating.hints(example.places, example.alone) for example in examples])
    truth = np.eye(MAX_TALKERS)[[example.participants - 1 for example in examples]]

    def surprise(sizing: Doubles) -> float:
        at_most = replace(seating, sizing=sizing.reshape(-1, 2)).at_most(hints)
        chances = (np.diff(at_most, prepend=0) * truth).sum(axis=1)
        return float(-np.log(chances + 1e-3).mean() + _DECAY * sizing @ sizing)

    sizing = minimize(surprise, np.zeros(2 * (hints.shape[1] - 1)), method="L-BFGS-B").x
    return replace(seating, sizing=sizing.reshape(-1, 2))


def _fit_places(clues: Doubles, taken: Flags, seed: int) -> Seating:
    mean, spread = clues.mean(axis=0), clues.std(axis=0) + 1e-3
    inputs = np.column_stack([(clues - mean) / spread, np.ones(len(clues))])

    def layers(weights: Doubles) -> tuple[Doubles, Doubles]:
        return weights[_UNITS + 1 :].reshape(-1, _UNITS), weights[: _UNITS + 1]

    def loss_and_slope(weights: Doubles) -> tuple[float, Doubles]:
        hidden, output = layers(weights)
        units = np.tanh(inputs @ hidden)
        logits = units @ output[:-1] + output[-1]
        errors = (sigmoid(logits) - taken) / len(taken)
        inward = inputs.T @ (np.outer(errors, output[:-1]) * (1 - units**2))
        slope = np.concatenate([errors @ units, [errors.sum()], inward.ravel()])
        loss = np.mean(np.logaddexp(0, logits) - taken * logits)
        return loss + _DECAY / 2 * weights @ weights, slope + _DECAY * weights

    start = np.random.default_rng(seed).normal(0, 0.2, _UNITS * (inputs.shape[1] + 1) + 1)
    hidden, output = layers(
        minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", tol=1e-6).x
    )
    unscaled = hidden[:-1] / spread[:, None]
    return Seating(np.vstack([unscaled, hidden[-1] - mean @ unscaled]), output, np.zeros(0))


def _examples(visit: HeardVisit, confusion: ConfusionTables) -> Iterator[_Example]:
    geometry = Geometry(visit.microphone.geometry_mm)
    seats, group = Seats(geometry), GroupFilter(SAMPLING.window_s, confusion)
    seconds = SAMPLING.interval_s
    for window, count in enumerate(visit.counts):
        if count.talkers:
            group.heard(count.posterior, seconds, seconds)
            seats.heard(count, credences(count), seconds, seconds)
        if window % _EVERY == 0 and (places := seats.places()):
            # The busiest place within a participant's reach is theirs; any others are not people.
            free, taken = visit.took_part[window].copy(), []
            for azimuth_deg in places.azimuths_deg:
                away = [
                    apart_deg(visit.azimuths_deg, a) for a in geometry.look_alikes_deg(azimuth_deg)
                ]
                reach = np.where(free, np.min(away, axis=0) / visit.reaches_deg, np.inf)
                taken.append(reach.min() <= 1)
                free[reach.argmin()] &= not taken[-1]
            participants = max(int(visit.took_part[window].sum()), 1)
            yield _Example(places, np.array(taken), group.alone, participants)
