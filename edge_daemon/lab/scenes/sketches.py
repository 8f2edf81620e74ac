"""Meetings as an array's records alone, hundreds of times cheaper than their sound.

Each window is borrowed from a visit that the real ear heard, with its errors, echoes and noises.
Its talkers are moved to the seats of a new meeting, which has other turns and another table.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles, Flags, Integers
from edge_daemon.config.geometry import Geometry, apart_deg
from edge_daemon.ear.directions import CLEARED_DEG, PEAK_DEG
from edge_daemon.lab.corpus import Turn
from edge_daemon.lab.scenes.groups import group_turns, talked_s, turns_in_a_round
from edge_daemon.lab.scenes.meeting_rooms import FloorPlan, Place
from edge_daemon.lab.scenes.visits import CROSSING_S, PARTICIPANT_S, SAMPLING, VisitPlan
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.occupancy.clues import AZIMUTH, ELEVATION
from edge_daemon.protocol.count import MAX_DIRECTIONS

# Only so many of a window's talkers are followed, those who talk longest.
_FOLLOWED = 5
# A talker's time in a window is cut into pieces, each of which may come from another spot.
_PIECES = 4
_OWN_DEG = 11
# A talker's strongest echoes seem to come from just beside them, wherever they are.
_BESIDE_DEG = 32
# Where a presenter's path passes behind a seat, what comes from this near the seat is the seat's.
_SEAT_FIRST_DEG = 5
_SHIFTS_IN_A_WINDOW = 0.3
_A_WORD_S = 0.3
_ROUND_SHARE = 0.12
_KEEPS_A_PART = 1.2
_ALIKE_SHARE, _ALIKE_ODDS = 0.2, 0.01
_WIDE_SHARE, _WIDE_ODDS = 0.12, 5
# The usual window's share that a sensor listens to. The counter misses voices in a short one.
_LISTENED = (1, 1, 1, 1, 1, 1, 1, 0.7, 0.4, 0.4)
_SHORT_ODDS_POWER = 3
# Twice the mean difference between seats and presenters, in validation meetings.
_FAR_DB, _FAR_PROMINENCE, _FAR_DEG = 5, 2, 26


@dataclass(frozen=True)
class Sketch:
    tables: Doubles  # (window, direction, column)
    posteriors: Doubles  # (window, talkers)
    took_part: Flags  # (window, person)
    seats: list[Place]
    screen: Place | None


class Lender:
    """A heard visit whose seated people kept still, so that the ear's errors can be told from them.

    If it had a presenter, so has each of its sketches: the same steps are taken on a new stage.
    """

    def __init__(
        self,
        geometry: Geometry,
        tables: Doubles,
        posteriors: Doubles,
        sampled_s: Doubles,
        seats: list[Place],
        pacing: bool,
    ) -> None:
        self._geometry, self._tables, self._posteriors = geometry, tables, posteriors
        presenter = int(np.argmax([seat.reach_deg for seat in seats])) if pacing else None
        talkers, self._seconds = _ranked(sampled_s, presenter)
        self._people, self._main_talkers = len(seats), sampled_s.argmax(axis=1)
        middles = self._apparent(np.array([_middle_deg(seat) for seat in seats]))[talkers]
        # (window, direction, rank, azimuth and elevation): where each talker was.
        true = middles[:, None].repeat(MAX_DIRECTIONS, axis=1)
        self._stage = None if presenter is None else seats[presenter]
        if self._stage:
            path = self._apparent(self._stage.spots_deg)
            self._steps = apart_deg(tables[..., AZIMUTH, None], path[:, AZIMUTH]).argmin(axis=-1)
            true[:, :, 0] = path[self._steps]
        away = apart_deg(tables[..., AZIMUTH, None], true[..., AZIMUTH])
        away[..., 0] = np.maximum(away[..., 0], _SEAT_FIRST_DEG * pacing)
        away = np.where(self._seconds[:, None] > 0, away, 180)
        # (window, direction): the nearest talker, and how near.
        self._ranks, self._away_deg = away.argmin(axis=-1), away.min(axis=-1)
        self._true = np.take_along_axis(true, self._ranks[..., None, None], axis=2)

    def sketch(
        self, rng: Generator, meetings: list[list[Turn]], plan: VisitPlan, dry: bool
    ) -> Sketch:
        """A `dry` room is clearer than any that was heard, and its array judges elevation badly."""
        starts_s, everyone = (
            SAMPLING.interval_s * np.arange(plan.windows, dtype=float),
            plan.people + plan.callers,
        )
        length_s, ends_s = plan.windows * SAMPLING.interval_s, starts_s + SAMPLING.window_s
        if rng.random() < _ROUND_SHARE:
            turns = turns_in_a_round(rng, everyone, length_s)
        else:
            turns = group_turns(rng, meetings, everyone, length_s, plan.conversations)
        so_far_s = talked_s(turns, everyone, 0 * starts_s, ends_s)[:, : plan.people]
        sampled_s = talked_s(turns, everyone, starts_s, ends_s)

        room = FloorPlan(rng, plan.mount, max(plan.people, int(rng.integers(-15, MAX_TALKERS + 1))))
        screen = room.screen() if plan.callers else None
        seats = room.seats(plan.people, plan.lean_m, plan.postures, screen)
        spots = [_sitting(rng, seat, plan.windows) for seat in seats]
        far = np.arange(everyone) >= plan.people
        presenter = int(so_far_s[-1].argmax())
        if self._stage:
            seats[presenter] = room.stage(len(self._stage.spots_deg))
        elif plan.pacing:
            far[presenter] = True
            seats[presenter] = room.stage()
            spots[presenter] = _walking(rng, seats[presenter], sampled_s[:, presenter])
        if screen:
            spots += [_sitting(rng, screen, plan.windows)] * plan.callers
        spots_deg = self._apparent(np.stack(spots, axis=1))

        talkers, seconds = _ranked(sampled_s, presenter if self._stage else None)
        lent, window = self._most_alike(rng, sampled_s, seconds), np.arange(plan.windows)[:, None]
        whose = talkers[window, self._ranks[lent]]
        now = spots_deg[window, whose]
        if self._stage:
            steps_deg = _roughly(rng, seats[presenter].spots_deg[self._steps[lent]])
            now[whose == presenter] = self._apparent(steps_deg)[whose == presenter, None]
        listened = rng.choice(_LISTENED)
        tables = self._moved(rng, lent, listened * seconds, now, far[whose], dry)
        posteriors = self._posteriors[lent] ** (rng.uniform(1, 2) if dry else 1)
        posteriors = _miscounted(rng, posteriors, talkers, seconds, listened)
        return Sketch(tables, posteriors, so_far_s >= PARTICIPANT_S, seats, screen)

    def _moved(
        self, rng: Generator, lent: Integers, seconds: Doubles, now: Doubles, far: Flags, dry: bool
    ) -> Doubles:
        """The tables of the `lent` windows, with their talkers in new places.

        `now` is (window, direction, piece, azimuth and elevation). `far` is (window, direction).
        """
        azimuths, elevations, strengths, durations, prominences = np.moveaxis(
            self._tables[lent], -1, 0
        )[..., None]
        away_deg, was = self._away_deg[lent, :, None], self._true[lent]
        owned, beside = away_deg < _OWN_DEG, away_deg < _BESIDE_DEG
        longer = np.take_along_axis(seconds / (self._seconds[lent] + 1e-3), self._ranks[lent], 1)
        share = np.where(beside, np.minimum(longer[..., None], 2), 1) / _PIECES

        if dry:
            azimuths = np.where(owned, was[..., AZIMUTH], azimuths)
            strengths = np.where(
                owned, strengths + rng.uniform(0, 9), strengths - rng.uniform(0, 20)
            )
            prominences = np.where(
                owned, np.minimum(prominences + rng.integers(4), 10), prominences
            )

        # From beyond the table, echoes blur a voice and make it seem to come from higher up.
        blur = owned * far[..., None] * rng.random() * (not dry)
        strengths = strengths - _FAR_DB * blur
        prominences = np.maximum(prominences - _FAR_PROMINENCE * blur, 0)
        raised = _FAR_DEG * blur * (self._geometry.axis_deg is None)

        # Other echoes and noises mostly keep their places.
        turned = np.where(
            rng.random((len(lent), 1, 1)) < rng.choice([0.7, 1]),
            rng.uniform(0, 360),
            rng.uniform(0, 360, (len(lent), 1, 1)),
        )
        turned *= self._geometry.axis_deg is None
        moved = np.where(beside, now[..., AZIMUTH] - was[..., AZIMUTH], turned)
        # A flat array measures an elevation's cosine.
        tilt = owned * (_cos(now[..., ELEVATION] + raised) - _cos(was[..., ELEVATION]))
        pieces = np.broadcast_arrays(
            azimuths + moved + rng.normal(0, 0.7, azimuths.shape),
            np.degrees(
                np.arccos(np.clip(_cos(elevations) + tilt, 0.2, _cos(np.minimum(elevations, 5))))
            ),
            (strengths > 0) * share * 10 ** ((strengths + rng.normal(0, 1, strengths.shape)) / 10),
            durations * share,
            prominences,
        )
        tables = _peaks(*(column.reshape(len(lent), -1) for column in pieces))
        if dry:
            tables[..., ELEVATION] *= rng.uniform(0.1, 1)
        return tables

    def _most_alike(self, rng: Generator, sampled_s: Doubles, seconds: Doubles) -> Integers:
        """For each window, one of the lender's whose talkers talk for about as long."""
        new, old = seconds[:, None], self._seconds
        unlike = np.abs(np.sqrt(new) - np.sqrt(old)) + ((new > _A_WORD_S) != (old > _A_WORD_S)) / 2
        # A seat's echoes and a voice's miscounts repeat, so each person tends to borrow from one.
        parts = (sampled_s.argmax(axis=1)[:, None] + rng.integers(self._people)) % self._people
        unlike = unlike.sum(axis=-1) + rng.uniform(0, _KEEPS_A_PART) * (parts != self._main_talkers)
        return np.asarray(np.argmin(unlike - rng.gumbel(0, 0.2, unlike.shape), axis=1))

    def _apparent(self, spots_deg: Doubles) -> Doubles:
        return np.stack(self._geometry.apparent_deg(*np.moveaxis(spots_deg, -1, 0)), axis=-1)


def _miscounted(
    rng: Generator, posteriors: Doubles, talkers: Integers, seconds: Doubles, listened: float
) -> Doubles:
    """Counters lean to more talkers or to fewer. Two voices may pass for one, or one for two."""
    odds = np.full(len(posteriors), rng.lognormal(0, 0.5) * listened**_SHORT_ODDS_POWER)
    odds[(rng.random(talkers.max() + 1) < _WIDE_SHARE)[talkers[:, 0]]] *= _WIDE_ODDS
    if rng.random() < _ALIKE_SHARE:
        first, second = talkers[:, :2].T % rng.integers(1, 4)
        odds[(first == second) & seconds[:, :2].all(axis=1)] *= _ALIKE_ODDS
    leaning = np.hstack([posteriors[:, :2], posteriors[:, 2:] * odds[:, None]])
    return np.asarray(leaning / leaning.sum(axis=1, keepdims=True))


def _middle_deg(seat: Place) -> tuple[float, float]:
    return seat.azimuth_deg, seat.spots_deg[:, ELEVATION].mean()


def _ranked(sampled_s: Doubles, presenter: int | None) -> tuple[Integers, Doubles]:
    """(window, rank): who talks, and for how long. Any presenter is first, then the longest."""
    padded = np.pad(sampled_s, ((0, 0), (0, _FOLLOWED)))
    is_presenter = np.arange(padded.shape[1]) == presenter
    talkers = np.argsort(-np.where(is_presenter, np.inf, padded), axis=1)[:, :_FOLLOWED]
    return talkers % sampled_s.shape[1], np.take_along_axis(padded, talkers, axis=1)


def _sitting(rng: Generator, seat: Place, windows: int) -> Doubles:
    """(window, piece, azimuth and elevation)"""
    before, after = rng.integers(len(seat.spots_deg), size=(2, windows, 1))
    shifted = rng.random((windows, 1)) * _PIECES / _SHIFTS_IN_A_WINDOW < np.arange(_PIECES)
    return np.asarray(seat.spots_deg[np.where(shifted, after, before)])


def _walking(rng: Generator, stage: Place, seconds: Doubles) -> Doubles:
    last, windows = len(stage.spots_deg) - 1, len(seconds)
    pace = rng.integers(2, size=windows) * rng.uniform(-1, 1, windows) * last / CROSSING_S
    began = rng.integers(2 * last, size=(windows, 1))
    strolled = began + np.outer(pace * seconds, np.linspace(0, 1, _PIECES))
    at = np.abs(strolled % (2 * last) - last).round().astype(int)
    # One who has stopped for a turn may give the next from elsewhere.
    moved_on = (rng.random((windows, 1)) * _PIECES / _SHIFTS_IN_A_WINDOW) < np.arange(_PIECES)
    return _roughly(rng, stage.spots_deg[np.where(moved_on, np.roll(at, 1, axis=0), at)])


def _roughly(rng: Generator, spots_deg: Doubles) -> Doubles:
    """Few come back to the very same spot, so stillness must be no sign of a presenter."""
    spots_deg[..., AZIMUTH] += rng.normal(0, rng.choice([0, 0, 2, 4]), (len(spots_deg), 1))
    return spots_deg


def _peaks(
    azimuths: Doubles, elevations: Doubles, votes: Doubles, durations: Doubles, prominences: Doubles
) -> Doubles:
    """Gathers (window, piece) into a table of directions for each window, as the ear would."""
    window, rows = np.arange(len(votes)), []
    offsets = (azimuths[:, None] - azimuths[..., None] + 180) % 360 - 180
    smoothing = np.maximum(1 - (offsets / PEAK_DEG) ** 2, 0)
    for _ in range(MAX_DIRECTIONS):
        peak = ((smoothing @ votes[..., None])[..., 0] * (votes > 0)).argmax(axis=1)
        offset = offsets[window, peak]
        near = votes * (np.abs(offset) < PEAK_DEG)
        total = near.sum(axis=1) + 1e-9
        rows.append(
            [
                (azimuths[window, peak] + np.vecdot(near, offset) / total) % 360,
                np.vecdot(near, elevations) / total,
                np.maximum(10 * np.log10(total), 0),
                np.vecdot(near > 0, durations).clip(6, 48),
                ((near > 0) * prominences).max(axis=1),
            ]
        )
        votes = votes * (np.abs(offset) >= CLEARED_DEG)
    tables = np.transpose(rows, (2, 0, 1)).round()
    strongest_first = np.argsort(-tables[..., 2:3], axis=1)
    return np.take_along_axis(tables, strongest_first, axis=1)


def _cos(degrees: Doubles) -> Doubles:
    return np.cos(np.radians(degrees))
