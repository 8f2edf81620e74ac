"""The seats that a meeting's talk has come from. A seat is a direction, never a voice."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from edge_daemon.arrays import Doubles
from edge_daemon.count import MAX_DIRECTIONS, Count
from edge_daemon.geometry import Geometry, apart_deg
from edge_daemon.occupancy.participants import LULL_S

# A seat that has gone quiet while others talk starts to fade, and then is gone.
_FADES_S, _GONE_S = 12 * 60, 24 * 60
# A lull may be the end of one meeting, so it ages the seats faster.
_LULL_AGEING = 3
_USUAL_INTERVAL_S = 20
_BEARINGS_DEG = np.arange(0.0, 360, 2)
_SPREAD_DEG, _SEAT_DEG, _NEIGHBOUR_DEG = 3.5, 12, 40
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
        by_degree = np.bincount(azimuths.astype(int), mass, 360)

        def density(at_deg: Doubles) -> Doubles:
            return (
                _nearness(apart_deg(at_deg[:, None], np.arange(360.0)), 1.4 * _SPREAD_DEG)
                @ by_degree
            )

        heights = density(_BEARINGS_DEG)
        peaks = (heights > np.roll(heights, 1)) & (heights >= np.roll(heights, -1))
        best = np.argsort(-heights * peaks)[: min(peaks.sum(), _MOST_PLACES)]
        places, heights = _BEARINGS_DEG[best], heights[best]

        away = apart_deg(places[:, None], azimuths)
        own = (away == away.min(axis=0)) & (away < _SEAT_DEG)  # (place, sighting)
        seen = np.zeros((len(places), len(weights)))  # (place, window)
        np.maximum.at(seen, (slice(None), window), own * credence)
        sure, leads = seen**2, seen * (seen == seen.max(axis=0))
        evidence, talk = sure @ weights, np.clip(2 * several - 1, 0, 1) * weights
        elevation = own @ (credence * elevations) / (own @ credence + 1e-9)
        usual_db = np.median([rows[0, 2] for rows in self._sightings])

        between = apart_deg(places[:, None], places)
        busier = np.where(np.tri(len(places), k=-1, dtype=bool), between, 360)
        rival, rival_deg = busier.argmin(axis=1), busier.min(axis=1)
        midway = places + ((places[rival] - places + 180) % 360 - 180) / 2
        neighbours = _nearness(between, _NEIGHBOUR_DEG) - np.eye(len(places))
        nearby = _nearness(away, _NEIGHBOUR_DEG) * mass
        # Azimuths crowd together overhead, and off the ends of a line.
        axis_deg = self._axis_deg
        sharpness = np.cos(np.radians(elevation if axis_deg is None else places - axis_deg - 90))
        # Neighbours hand over within a window. One person's steps only follow one another.
        handovers = (neighbours @ sure * sure) @ talk
        steps = neighbours @ leads
        switches = (steps[:, 1:] * leads[:, :-1] + steps[:, :-1] * leads[:, 1:]).sum(axis=1)

        clues = np.broadcast_arrays(
            np.log(evidence + 0.05),
            np.log1p(own @ (weights[window] * (ranks == 0))),
            evidence / (seen @ weights + 1e-9),
            ((own * strengths).max(axis=1) - usual_db) / 10,
            usual_db / 10,
            np.log1p(((sure.sum(axis=0) - sure).clip(0, 1) * sure) @ talk),
            np.log1p(handovers),
            np.log1p(switches),
            np.log((talk.sum() + 0.5) / (weights.sum() + 2)),
            np.log1p(weights.sum()),
            np.arange(len(places)) == 0,
            _nearness(rival_deg, _SEAT_DEG),
            _nearness(rival_deg * sharpness, _SEAT_DEG) * (rival_deg < 360),
            np.minimum(density(midway) / heights, 1) * (rival_deg < 360),
            _nearness(busier, _NEIGHBOUR_DEG).sum(axis=1),
            nearby @ (away.min(axis=0) > _SPREAD_DEG) / (nearby.sum(axis=1) + 1),
            np.abs(elevation - elevation @ evidence / evidence.sum()) / 20,
            float(axis_deg is not None),
        )
        quiet_s = self._clock_s - np.max(
            times_s * (seen >= seen.max(axis=1, keepdims=True) / 2), axis=1
        )
        freshness = np.interp(quiet_s, (_FADES_S, _GONE_S), (1, 0))
        return Places(places, np.column_stack(clues), freshness, evidence, axis_deg is not None)


def _nearness(degrees: Doubles, width_deg: float) -> Doubles:
    return np.exp(-((degrees / width_deg) ** 2))
