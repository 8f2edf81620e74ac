"""Score the tracker on simulated visits, rendered as audio and heard by the real counter."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.ndimage import maximum_filter1d
from tqdm import tqdm

from edge_daemon.arrays import Integers
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.config.schedule import Sampling
from edge_daemon.count import Count, Habits
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.hearing import Ear
from edge_daemon.lab.scenes.groups import group_turns
from edge_daemon.lab.scenes.mixer import Acoustics, Mixer
from edge_daemon.lab.scenes.noises import any_part
from edge_daemon.lab.scenes.signals import at_level, gain
from edge_daemon.lab.scenes.turns import excerpt
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import Occupancy
from edge_daemon.occupancy.tracker import Tracker

SAMPLING = Sampling()
_PER_MINUTE = round(60 / SAMPLING.interval_s)
_BEFORE, _AFTER = 16 * _PER_MINUTE, 30 * _PER_MINUTE
_DAY = 24 * 60 * _PER_MINUTE
NOISE_LASTS = {"a new noise each window": 1, "each noise for 2 minutes": 2 * _PER_MINUTE}


@dataclass(frozen=True)
class Visit:
    """An empty room, a meeting that people join and leave, and the empty room again."""

    people: list[int]
    talkers: list[int]
    counts: list[Count]


@dataclass(frozen=True)
class Heard:
    visits: list[Visit]
    empty_days: dict[str, list[Count]]
    habits: Habits


def simulate(corpus: Corpus, split: str, model: Path | None, visits: int, seed: int) -> Heard:
    room, rng = _Room(corpus, split, model, seed), np.random.default_rng(seed)
    sizes = [1 + number % MAX_TALKERS for number in range(visits)]
    return Heard(
        [room.visit(rng, size) for size in tqdm(sizes, "visits")],
        {name: list(room.empty(rng, _DAY, lasts)) for name, lasts in NOISE_LASTS.items()},
        room.ear.counter.habits,
    )


class _Room:
    def __init__(self, corpus: Corpus, split: str, model: Path | None, seed: int) -> None:
        self.ear = Ear(model)
        self._mixer = Mixer(corpus, split, seed)
        self._meetings = corpus.meetings(split)

    def visit(self, rng: Generator, size: int) -> Visit:
        seats = {str(i): seat for i, seat in enumerate(self._mixer.seats(rng, MAX_TALKERS))}
        faintest_db = min(seat.level_db for seat in seats.values())
        acoustics = Acoustics(self._mixer.room(rng), max(rng.uniform(15, 35), 4 - faintest_db))
        people, talkers, counts = [0] * _BEFORE, [0] * _BEFORE, list(self.empty(rng, _BEFORE, 1))
        for _ in range(3):
            minutes = int(rng.integers(8, 16))
            turns = group_turns(rng, self._meetings, size, 60 * minutes)
            for window in range(minutes * _PER_MINUTE):
                now = excerpt(turns, window * SAMPLING.interval_s, SAMPLING.window_s)
                scene = self._mixer.conversation(rng, now, seats, acoustics)
                people.append(size)
                talkers.append(scene.talkers())
                counts.append(self.ear(at_level(scene.samples, -26)))
            size = int(np.clip(size + rng.integers(-2, 3), 1, MAX_TALKERS))
        after = list(self.empty(rng, _AFTER, 1))
        return Visit(people + [0] * _AFTER, talkers + [0] * _AFTER, counts + after)

    def empty(self, rng: Generator, windows: int, noise_lasts: int) -> Iterator[Count]:
        noises = self._mixer.noises
        for window in range(windows):
            if window % noise_lasts == 0:
                recording, floor_db = noises.recording(rng), rng.uniform(-45, -10)
            noise = at_level(any_part(rng, recording)) + noises.floor(rng) * gain(floor_db)
            yield self.ear(at_level(noise, -26))


def track(counts: list[Count], habits: Habits) -> list[Occupancy]:
    tracker = Tracker(OccupancySettings(), SAMPLING, habits)
    return [tracker.update(count, i * SAMPLING.interval_s) for i, count in enumerate(counts)]


def score(heard: Heard) -> dict[str, float]:
    """Errors of `participants` are over the time that people are in the room."""
    tracked = [track(visit.counts, heard.habits) for visit in heard.visits]
    states = [state for states in tracked for state in states]
    truth = np.concatenate([visit.people for visit in heard.visits])
    talkers = np.array([count.talkers for visit in heard.visits for count in visit.counts])
    estimate = np.array([state.participants or 0 for state in states])
    low = np.array([state.participants_low or 0 for state in states])
    high = np.array([s.participants_high or MAX_TALKERS * bool(s.occupied) for s in states])
    present = truth > 0

    def mae(guess: Integers | int) -> float:
        return float(np.abs(guess - truth)[present].mean())

    rolling = [maximum_filter1d(talkers, n, origin=(n - 1) // 2) for n in range(2, 91)]
    baselines = {
        "mae_last_count": mae(talkers),
        "mae_best_rolling_maximum": min(map(mae, rolling)),
        "mae_best_constant": min(map(mae, range(MAX_TALKERS + 1))),
    }
    timings = np.array([_timings(v, s) for v, s in zip(heard.visits, tracked, strict=True)])
    to_occupied_s, to_vacant_min, occupied_windows, meeting_windows = timings.T
    figures = {
        "mae": mae(estimate),
        **baselines,
        "gain_over_best_baseline": 1 - mae(estimate) / min(baselines.values()),
        "mae_empty_time_included": np.abs(estimate - truth).mean(),
        "range_holds_truth": ((low <= truth) & (truth <= high))[present].mean(),
        "range_width": (high - low)[present].mean(),
        "seconds_to_occupied_median": np.median(to_occupied_s),
        "seconds_to_occupied_worst": to_occupied_s.max(),
        "occupied_share_after_first_minute": occupied_windows.sum() / meeting_windows.sum(),
        "minutes_to_vacant_median": np.median(to_vacant_min),
        "minutes_to_vacant_worst": to_vacant_min.max(),
    }
    for name, day in heard.empty_days.items():
        false_windows = sum(bool(state.occupied) for state in track(day, heard.habits))
        figures[f"falsely_occupied_minutes_a_day ({name})"] = false_windows / _PER_MINUTE
    return {name: round(float(value), 3) for name, value in figures.items()}


def _timings(visit: Visit, states: list[Occupancy]) -> tuple[float, float, int, int]:
    """Steady talk begins with the first three windows in a row that hold any."""
    occupied = [bool(state.occupied) for state in states]
    left = len(states) - _AFTER
    steady = next(i for i in range(left) if all(visit.talkers[i : i + 3]))
    noticed = next((i for i in range(steady, left) if occupied[i]), left)
    vacant = next((i for i in range(left, len(states)) if not occupied[i]), len(states))
    meeting = occupied[_BEFORE + _PER_MINUTE : left]
    to_occupied_s = (noticed - steady) * SAMPLING.interval_s + SAMPLING.window_s
    return to_occupied_s, (vacant - left + 1) / _PER_MINUTE, sum(meeting), len(meeting)
