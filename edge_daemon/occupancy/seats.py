"""The seats that a meeting's talk has come from. A seat is a direction, never a voice."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from edge_daemon.array_types import Doubles
from edge_daemon.config.geometry import Geometry, apart_deg
from edge_daemon.occupancy.participants import LULL_S
from edge_daemon.protocol.count import MAX_DIRECTIONS, Count

# A seat that has gone quiet while others talk starts to fade, and then is gone.
_FADES_S, _GONE_S = 12 * 60, 24 * 60
# A lull may be the end of one meeting, so it ages the seats faster.
_LULL_AGEING = 3
_USUAL_INTERVAL_S = 20
_BEARINGS_DEG = np.arange(0.0, 360, 2)
_SCATTER_DEG, _PEAK_DEG, _SEAT_DEG, _NEIGHBOUR_DEG = 3.5, 5, 12, 40
_MOST_PLACES = 20
_FAINT = 0.1


@dataclass(frozen=True, repr=False)
class Places:
    """Where sounds have gathered, the busiest first. Some are echoes, or a presenter's steps."""

    azimuths_deg: Doubles
    clues: Doubles  # (place, clue), to whether it is one more person
    freshness: Doubles  # 1, falling to 0 as it fades
    windows: Doubles  # in which each was clearly heard
    line: bool  # the array can't tell its two sides apart


def credences(count: Count) -> Doubles:
    """The chance that each of a window's directions is a talker, and not an echo or a noise."""
    azimuths = np.array([direction.azimuth_deg for direction in count.directions], float)
    strengths = np.array([direction.strength_db for direction in count.directions], float)
    stronger = strengths - strengths[:, None] - apart_deg(azimuths, azimuths[:, None]) / 4
    shadow = np.max(stronger, axis=1, where=np.tri(len(stronger), k=-1, dtype=bool), initial=-10)
    clutter = strengths[3:].sum() / (MAX_DIRECTIONS - 3)
    so_many = 1 - np.cumsum(count.posterior)[: len(strengths)]
    counted = np.log((so_many + 0.02) / (1.02 - so_many))
    return sigmoid(0.31 * strengths - 0.15 * (clutter + shadow) + 0.34 * counted - 3.8)


def sigmoid(logit: Doubles) -> Doubles:
    return np.asarray(0.5 + np.tanh(logit / 2) / 2)


class Seats:
    def __init__(self, geometry: Geometry) -> None:
        self._axis_deg = geometry.axis_deg
        self._clock_s = 0.0
        # For each window with talk: its time, its weight, and the chance of several talkers.
        self._windows: deque[tuple[float, float, float]] = deque()
        # And for each of its directions: azimuth, elevation, strength, credence and rank.
        self._sightings: deque[Doubles] = deque()

    def reset(self) -> None:
        self._windows.clear()
        self._sightings.clear()

    def heard(self, count: Count, credence: Doubles, seconds: float, since_talk_s: float) -> None:
        self._clock_s += since_talk_s + _LULL_AGEING * max(since_talk_s - seconds - LULL_S, 0)
        rows = [
            (direction.azimuth_deg, direction.elevation_deg, direction.strength_db, chance, rank)
            for rank, (direction, chance) in enumerate(zip(count.directions, credence, strict=True))
            if chance > _FAINT
        ]
        if rows and seconds:
            several = count.posterior[2:].sum() / count.posterior[1:].sum()
            self._windows.append((self._clock_s, min(seconds / _USUAL_INTERVAL_S, 1), several))
            self._sightings.append(np.array(rows))
        while self._windows and self._windows[0][0] < self._clock_s - _GONE_S:
            self._windows.popleft()
            self._sightings.popleft()

    def places(self) -> Places | None:
        if not self._windows:
            return None
        times_s, weights, several = np.array(self._windows).T
        azimuths, elevations, strengths, credence, ranks = np.concatenate(self._sightings).T
        window = np.repeat(np.arange(len(weights)), [len(rows) for rows in self._sightings])
        mass = credence**2 * weights[window]
        places = _peaks(azimuths, mass)

        away = apart_deg(places[:, None], azimuths)
        own = (away == away.min(axis=0)) & (away < _SEAT_DEG)  # (place, sighting)
        seen = np.zeros((len(places), len(weights)))  # (place, window)
        np.maximum.at(seen.T, window, (own * credence).T)
        evidence = seen**2 @ weights
        elevation = own @ (credence * elevations) / (own @ credence + 1e-9)
        usual_db = np.median([rows[0, 2] for rows in self._sightings])
        # Azimuths crowd together overhead, and off the ends of a line.
        line = self._axis_deg is not None
        askew_deg = elevation if self._axis_deg is None else places - self._axis_deg - 90

        clues = np.broadcast_arrays(
            np.log(evidence + 0.05),
            np.log1p(own @ (weights[window] * (ranks == 0))),  # windows that it led
            evidence / (seen @ weights + 1e-9),  # its usual credence
            ((own * strengths).max(axis=1) - usual_db) / 10,
            np.abs(elevation - elevation @ evidence / evidence.sum()) / 20,
            usual_db / 10,
            np.log1p(weights.sum()),
            line,
            *_layout_clues(places, np.cos(np.radians(askew_deg)), azimuths, mass),
            *_turn_clues(places, seen, weights, several),
        )
        last_s = np.max(times_s * (seen >= seen.max(axis=1, keepdims=True) / 2), axis=1)
        freshness = np.interp(self._clock_s - last_s, (_FADES_S, _GONE_S), (1, 0))
        return Places(places, np.column_stack(clues), freshness, evidence, line)


def _peaks(azimuths: Doubles, mass: Doubles) -> Doubles:
    heights = _density(_BEARINGS_DEG, azimuths, mass)
    peaks = (heights > np.roll(heights, 1)) & (heights >= np.roll(heights, -1))
    return _BEARINGS_DEG[np.argsort(-heights * peaks)[: min(peaks.sum(), _MOST_PLACES)]]


def _layout_clues(
    places: Doubles, sharpness: Doubles, azimuths: Doubles, mass: Doubles
) -> list[Doubles]:
    """Whether each place stands clear of busier ones. A lean or an echo does not."""
    busier = np.where(
        np.tri(len(places), k=-1, dtype=bool), apart_deg(places[:, None], places), 360
    )
    rival, rival_deg = busier.argmin(axis=1), busier.min(axis=1)
    has_rival = np.sign(360 - rival_deg)
    midway = places + ((places[rival] - places + 180) % 360 - 180) / 2
    valley = _density(midway, azimuths, mass) / _density(places, azimuths, mass)
    away = apart_deg(places[:, None], azimuths)
    nearby = _nearness(away, _NEIGHBOUR_DEG) * mass
    return [
        has_rival,
        _nearness(rival_deg, _SEAT_DEG),
        _nearness(rival_deg * sharpness, _SEAT_DEG) * has_rival,
        np.minimum(valley, 1) * has_rival,
        _nearness(busier, _NEIGHBOUR_DEG).sum(axis=1),
        nearby @ (away.min(axis=0) > _SCATTER_DEG) / (nearby.sum(axis=1) + 1),
    ]


def _turn_clues(
    places: Doubles, seen: Doubles, weights: Doubles, several: Doubles
) -> list[Doubles]:
    """People hand over within a window. One person's steps only follow one another."""
    sure, leads = seen**2, seen * (seen == seen.max(axis=0))
    in_company = np.clip(2 * several - 1, 0, 1) * weights
    neighbours = _nearness(apart_deg(places[:, None], places), _NEIGHBOUR_DEG) - np.eye(len(places))
    steps = neighbours @ leads
    handovers = (neighbours @ sure * sure) @ in_company
    switches = (steps[:, 1:] * leads[:, :-1] + steps[:, :-1] * leads[:, 1:]).sum(axis=1)
    return [
        np.log1p(((sure.sum(axis=0) - sure).clip(0, 1) * sure) @ in_company),
        np.log1p(handovers),
        np.log1p(switches),
        np.log1p(neighbours @ handovers),
        np.log1p(neighbours @ switches),
        np.log((in_company.sum() + 0.5) / (weights.sum() + 2)),
    ]


def _density(at_deg: Doubles, azimuths: Doubles, mass: Doubles) -> Doubles:
    return np.asarray(_nearness(apart_deg(at_deg[:, None], azimuths), _PEAK_DEG) @ mass)


def _nearness(degrees: Doubles, width_deg: float) -> Doubles:
    return np.exp(-((degrees / width_deg) ** 2))
