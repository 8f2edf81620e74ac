"""Score the tracker on whole meetings, heard by the real ear."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from edge_daemon.array_types import Floats, Integers
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.config.occupancy import OccupancySettings
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.evaluation.visit_hearing import HeardVisit, hear_visits
from edge_daemon.lab.hearing import Ear
from edge_daemon.lab.scenes.meeting_rooms import WINDOW, screen_arc
from edge_daemon.lab.scenes.presence import people_and_building
from edge_daemon.lab.scenes.real_meeting import RealMeeting
from edge_daemon.lab.scenes.signals import at_level
from edge_daemon.lab.scenes.visits import MEASURED, SAMPLING, Material, VisitPlan, any_window
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import Occupancy
from edge_daemon.occupancy.tracker import Tracker
from edge_daemon.protocol.count import ConfusionTables, Count

Row = dict[str, Any]

PER_MINUTE = round(60 / SAMPLING.interval_s)
_SCORED_FROM = 10 * PER_MINUTE
_EMPTY, _DAY = 20 * PER_MINUTE, 24 * 60 * PER_MINUTE
_GROUPS = {"1-2": (1, 2), "3-4": (3, 4), "5-10": (5, 10), "all": (1, 10)}
_NOISE_LASTS = {"a new noise each window": 1, "each noise for 2 minutes": 2 * PER_MINUTE}
_NAMES = {"one": "one microphone", "pair": "two microphones", "array": "array"}


def evaluate_tracker(
    corpus: Corpus, split: str, model: Path | None, visits: int, seed: int
) -> tuple[list[Row], dict[str, float]]:
    """A row for each kind of talk, microphone and size of group; then single figures."""
    ear, material, rng = Ear(model), Material(corpus, split), np.random.default_rng(seed)
    confusion = ear.counter.confusion
    heard_visits = hear_visits(material, _plans(visits, material), ear.counter, seed)
    rows = group_rows(heard_visits, confusion)

    # People's own sounds are no empty room.
    noises = [clip for clips in people_and_building(corpus, split)[1].values() for clip in clips]
    days = {name: list(_empty(rng, noises, ear, lasts)) for name, lasts in _NOISE_LASTS.items()}
    by_one = [
        v
        for v in heard_visits
        if (v.plan.talk, v.kind, v.plan.mount) == ("orderly", "one", "table")
    ]
    figures = _timings(by_one, next(iter(days.values()))[:_EMPTY], confusion)
    lone = [_ranges(track(v.counts, confusion)) for v in by_one if v.plan.people == 1]
    figures["lone_talker_range_width"] = np.mean([r[2] - r[0] for r in lone], 0)[
        _SCORED_FROM:
    ].mean()
    for name, day in days.items():
        false_windows = sum(bool(state.occupied) for state in track(day, confusion))
        figures[f"falsely_occupied_minutes_a_day ({name})"] = false_windows / PER_MINUTE
    figures |= _real_meeting(material.real_meeting, ear) if material.real_meeting else {}
    return rows, {name: round(float(value), 2) for name, value in figures.items()}


def _plans(visits: int, material: Material) -> list[VisitPlan]:
    each = range(visits)
    sizes = [1 + n % MAX_TALKERS for n in each]
    plans = [
        *(VisitPlan(people, microphones=("one", "pair", "array")) for people in sizes),
        *(VisitPlan(people, "ceiling") for people in sizes),
        *(VisitPlan((1, 4)[n % 2], pacing=True) for n in each),
        *(VisitPlan(sizes[n], callers=1 + n % 3) for n in each),
        *(VisitPlan(1 + n % 4, turning=True) for n in each),
        *(VisitPlan(people, "wall") for people in sizes),
        *(VisitPlan(10 - n % 6, conversations=2, microphones=("one", "array")) for n in each),
    ]
    if material.measured.is_dir():
        plans += [VisitPlan(people, MEASURED, microphones=("one", "array")) for people in sizes]
    if material.real_meeting:
        plans += [VisitPlan(material.real_meeting.people, real=True)] * visits
    return plans


def group_rows(heard_visits: list[HeardVisit], confusion: ConfusionTables) -> list[Row]:
    conditions: dict[tuple[str, str, bool], list[HeardVisit]] = {}
    for heard in heard_visits:
        name = "turning HAT" if heard.plan.turning else _NAMES[heard.kind]
        for talk, visit, loudspeaker in _set_ups(heard):
            key = talk, f"{name}, {visit.plan.mount}", loudspeaker
            conditions.setdefault(key, []).append(visit)
    return [
        {"talk": talk, "microphone": microphone, **row}
        for (talk, microphone, loudspeaker), alike in conditions.items()
        for row in _by_group(alike, confusion, loudspeaker)
    ]


def _set_ups(visit: HeardVisit) -> list[tuple[str, HeardVisit, bool]]:
    """Each way to track a visit: its name, its settings, and whether the call's input is on."""
    if not visit.screen:
        return [(visit.plan.talk, visit, False)]
    arc = screen_arc(visit.screen.azimuth_deg)
    ignoring = replace(visit, microphone=replace(visit.microphone, ignore_directions=(arc,)))
    return [
        ("call, ignored", ignoring, True),
        ("call, input on", visit, True),
        ("call, no input", visit, False),
    ]


def track(
    counts: list[Count],
    confusion: ConfusionTables,
    microphone: MicrophoneSettings = MicrophoneSettings(),
    loudspeaker: bool = False,
) -> list[Occupancy]:
    tracker = Tracker(OccupancySettings(), SAMPLING, confusion, microphone)
    return [
        tracker.update(count, i * SAMPLING.interval_s, loudspeaker=loudspeaker)
        for i, count in enumerate(counts)
    ]


def _ranges(states: list[Occupancy]) -> Integers:
    """(floor, estimate and ceiling; window)"""
    return np.array(
        [
            (s.participants_low or 0, s.participants or 0, s.participants_high or MAX_TALKERS)
            for s in states
        ]
    ).T


def _by_group(
    visits: list[HeardVisit], confusion: ConfusionTables, loudspeaker: bool
) -> Iterator[Row]:
    truth = np.concatenate([visit.took_part[_SCORED_FROM:].sum(axis=1) for visit in visits])
    tracked = [track(v.counts, confusion, v.microphone, loudspeaker)[_SCORED_FROM:] for v in visits]
    low, estimate, high = np.concatenate([_ranges(states) for states in tracked], axis=1)
    counted = [np.maximum.accumulate([c.talkers for c in visit.counts]) for visit in visits]
    figures = {
        "mae": np.abs(estimate - truth),
        "mae_best_constant": np.abs(np.median(truth) - truth),
        "mae_highest_count": np.abs(np.array(counted)[:, _SCORED_FROM:].ravel() - truth),
        "range_holds": (low <= truth) & (truth <= high),
        "low_too_high": low > truth,
        "range_width": high - low,
    }
    for name, (least, most) in _GROUPS.items():
        if (group := (least <= truth) & (truth <= most)).any():
            means = {key: round(float(values[group].mean()), 2) for key, values in figures.items()}
            worst = int((estimate - truth)[group].max())
            yield {"people": name, "readings": int(group.sum()), **means, "most_too_high": worst}


def _empty(rng: Generator, noises: list[Floats], ear: Ear, noise_lasts: int) -> Iterator[Count]:
    air = lfilter([1], [1, -0.95], rng.standard_normal(20 * WINDOW)).astype(np.float32)
    for window in range(_DAY):
        if window % noise_lasts == 0:
            recording = noises[rng.integers(len(noises))]
            air_db = rng.uniform(-45, -10)
        noise = at_level(any_window(rng, recording)) + at_level(any_window(rng, air), air_db)
        yield ear(at_level(noise, -26))


def _timings(
    visits: list[HeardVisit], empty: list[Count], confusion: ConfusionTables
) -> dict[str, float]:
    """Of meetings between two spells of an empty room's noises."""
    to_occupied_s, to_vacant_min, during = [], [], []
    for visit in visits:
        states = track([*empty, *visit.counts, *empty], confusion)[len(empty) :]
        occupied = [state.occupied for state in states]
        meeting, after = occupied[: len(visit.counts)], occupied[len(visit.counts) :]
        begun = int(visit.took_part.any(axis=1).argmax())
        noticed = [*meeting, True].index(True, begun)
        to_occupied_s.append((noticed - begun) * SAMPLING.interval_s + SAMPLING.window_s)
        to_vacant_min.append(([*after, False].index(False) + 1) / PER_MINUTE)
        during += [bool(state) for state in meeting[begun + PER_MINUTE :]]
    return {
        "seconds_to_occupied_median": float(np.median(to_occupied_s)),
        "seconds_to_occupied_worst": max(to_occupied_s),
        "occupied_share_after_first_minute": float(np.mean(during)),
        "minutes_to_vacant_median": float(np.median(to_vacant_min)),
        "minutes_to_vacant_worst": max(to_vacant_min),
    }


def _real_meeting(meeting: RealMeeting, ear: Ear) -> dict[str, float]:
    """By one microphone, sampled from each offset in turn."""
    sound, people, interval = meeting.sound, meeting.people, SAMPLING.interval_s
    figures = {}
    for offset in range(0, int(interval * RATE), WINDOW):
        starts = range(offset, len(sound) - WINDOW + 1, int(interval * RATE))
        states = track(
            [ear(sound[start : start + WINDOW]) for start in starts], ear.counter.confusion
        )
        low, estimate, high = _ranges(states[5 * PER_MINUTE :])
        where = f"(real meeting of {people}, from second {offset // RATE})"
        figures[f"range_holds {where}"] = float(np.mean((low <= people) & (people <= high)))
        figures[f"mae {where}"] = float(np.abs(estimate - people).mean())
    return figures
