"""Simulated meeting rooms as an array hears them: a table, uneven seats, a fan and a screen."""

from dataclasses import dataclass

import numpy as np
import pyroomacoustics
import scipy.fft
from numpy.random import Generator

from edge_daemon.array_types import Doubles, Floats, Spectra
from edge_daemon.config.arrays import ARRAYS
from edge_daemon.config.geometry import apart_deg
from edge_daemon.ear.shredder import RATE
from edge_daemon.limits import MAX_WINDOW_S

WINDOW = round(MAX_WINDOW_S * RATE)
_RESPONSE = RATE * 3 // 4
_TRANSFORM = scipy.fft.next_fast_len(WINDOW + _RESPONSE, real=True)
_SOUND_M_PER_S = 343
_IMAGE_ORDER = 17
_TAIL_WAVES = 48
_DEAD_SHARE = 0.15  # of the usual reverberation time
_SHAPES = ("respeaker-usb", "respeaker-xvf3800", "respeaker-4-hat", "respeaker-6-hat")
_ERROR_DEG = 8
_ELBOW_ROOM_M = 0.6
# Nobody sits this near to the direction of the screen. It is the arc that `commission` offers.
_SCREEN_ARC_DEG, _SEATING_TRIES = 20, 100


@dataclass(frozen=True)
class Place:
    """Somewhere a sound comes from: (microphone, bin) responses, one for each posture or step."""

    responses: list[Spectra]
    azimuth_deg: float
    reach_deg: float  # how far from there it may seem to be
    spots_deg: Doubles  # (posture or step, azimuth and elevation)


def screen_arc(azimuth_deg: float) -> tuple[float, float]:
    """For `ignore_directions`."""
    return (azimuth_deg - _SCREEN_ARC_DEG) % 360, (azimuth_deg + _SCREEN_ARC_DEG) % 360


def as_response(impulses: Doubles | Floats) -> Spectra:
    """From (microphone, sample), scaled so that it leaves the level at the first as it is."""
    kept = impulses[:, :_RESPONSE].astype(np.float32)
    return np.asarray(scipy.fft.rfft(kept / np.linalg.norm(kept[0]), _TRANSFORM))


def heard_together(sounds: list[tuple[Floats, Spectra]]) -> Floats:
    """(sample, microphone), from windows of dry sound and the responses they pass through."""
    heard = sum(scipy.fft.rfft(dry, _TRANSFORM) * response for dry, response in sounds)
    return np.asarray(scipy.fft.irfft(heard, _TRANSFORM)[:, :WINDOW].T, np.float32)


class FloorPlan:
    """Where everything is. Its places have directions, but no responses."""

    def __init__(self, rng: Generator, mount: str, chairs: int, array: str | None = None) -> None:
        self._rng = rng
        self._table_m = np.array([rng.uniform(1.4, 2.4) + 0.15 * chairs, rng.uniform(1, 1.8)])
        if mount == "stand":  # amid a ring of tables
            self._table_m += rng.uniform([0, 1], [1, 2])
        self._size_m = np.append(self._table_m + rng.uniform(1.9, 4, 2), rng.uniform(2.5, 3.3))
        self._centre_m = self._size_m[:2] / 2 + rng.uniform(-0.3, 0.3, 2)
        self.rt60_s = rng.uniform(0.25, 0.7)
        x, y = np.array(ARRAYS[array or rng.choice(_SHAPES)].positions_mm).T
        self.positions_mm = np.column_stack([0 * x, x, y] if mount == "wall" else [x, y, 0 * x])
        near_centre = self._centre_m + rng.uniform(-0.25, 0.25, 2)
        self._array_m = {
            "table": np.append(near_centre, 0.78),
            "stand": np.append(near_centre, 1.2),
            "ceiling": np.append(near_centre, self._size_m[2] - 0.03),
            "wall": np.array([0.03, near_centre[1], 1.5]),
        }[mount]

    def seats(
        self, people: int, lean_m: float, postures: int, screen: Place | None = None
    ) -> list[Place]:
        """Anywhere round the table that leaves elbow room, and the screen in view."""
        for _ in range(_SEATING_TRIES):
            heads_m = self._round_the_table(people)
            azimuths_deg = self._directions_deg(heads_m)[:, 0]
            if not screen or apart_deg(azimuths_deg, screen.azimuth_deg).min() > _SCREEN_ARC_DEG:
                break
        return [
            self._place(head + self._rng.uniform(-lean_m, lean_m, (postures, 3)))
            for head in heads_m
        ]

    def _round_the_table(self, people: int) -> Doubles:
        half = self._table_m / 2 + 0.15
        corners = self._centre_m + half * np.array([[1, 1], [-1, 1], [-1, -1], [1, -1], [1, 1]])
        along = np.append(0, np.cumsum(np.abs(np.diff(corners, axis=0)).sum(axis=1)))
        spare = self._rng.dirichlet(np.ones(people)) * (along[-1] - people * _ELBOW_ROOM_M)
        round_m = (np.cumsum(spare + _ELBOW_ROOM_M) + self._rng.uniform(0, along[-1])) % along[-1]
        heads = [
            [*(np.interp(at, along, side) for side in corners.T), self._rng.uniform(1.1, 1.3)]
            for at in self._rng.permutation(round_m)
        ]
        return np.array(heads)

    def screen(self) -> Place:
        """Its loudspeaker, near the middle of a wall."""
        spot = np.append(
            self._centre_m + self._rng.uniform(-0.5, 0.5, 2), self._rng.uniform(0.9, 2)
        )
        side = self._rng.choice([0, 0, 1])
        spot[side] = self._size_m[side] - 0.15
        return self._place(spot[None])

    def stage(self, steps: int | None = None) -> Place:
        """A presenter's path along a wall: in small steps, or between a few favourite spots."""
        far_corner = np.append(self._size_m[:2] - 0.5, self._rng.uniform(1.25, 1.7))
        start = far_corner.copy()
        start[self._rng.integers(2)] = 0.5
        steps = steps or int(self._rng.choice([3, 5, 6, 20, 20, 20]))
        return self._place(np.linspace(start, far_corner, steps))

    def by_a_wall(self) -> Place:
        spot = self._size_m * self._rng.uniform([0.1, 0.1, 0.3], [0.9, 0.9, 0.7])
        side = self._rng.integers(2)
        spot[side] = self._rng.choice([0.2, self._size_m[side] - 0.2])
        return self._place(spot[None])

    def _place(self, spots_m: Doubles) -> Place:
        middle, spots_deg = (
            self._directions_deg(spots_m.mean(axis=0)),
            self._directions_deg(spots_m),
        )
        reach_deg = apart_deg(spots_deg[:, 0], middle[0]).max() + _ERROR_DEG
        return Place(self._responses(spots_m), middle[0], reach_deg, spots_deg)

    def _directions_deg(self, spots_m: Doubles) -> Doubles:
        """(..., azimuth and elevation). Like a flat array, it doesn't tell up from down."""
        x, y, z = (spots_m - self._array_m).T
        return np.degrees([np.arctan2(y, x), np.arctan2(abs(z), np.hypot(x, y))]).T % 360

    def _responses(self, spots_m: Doubles) -> list[Spectra]:
        return []


class MeetingRoom(FloorPlan):
    def __init__(
        self, rng: Generator, mount: str, chairs: int, array: str | None = None, dead: bool = False
    ) -> None:
        super().__init__(rng, mount, chairs, array)
        if dead:
            self.rt60_s *= _DEAD_SHARE
        # No board is quite as drawn.
        built_mm = self.positions_mm + rng.normal(0, 0.5, self.positions_mm.shape)
        self._microphones_m = self._array_m + built_mm / 1000
        self._tail = self._diffuse_tail()

    def _responses(self, spots_m: Doubles) -> list[Spectra]:
        return [self._response(spot) for spot in spots_m]

    def _response(self, spot_m: Doubles) -> Spectra:
        """Image sources, and a diffuse tail for the energy that those of higher order hold."""
        surface_m2 = 2 * self._size_m.dot(np.roll(self._size_m, 1))
        absorption = 1 - np.exp(-0.161 * self._size_m.prod() / (surface_m2 * self.rt60_s))
        box = pyroomacoustics.ShoeBox(
            self._size_m,
            RATE,
            materials=pyroomacoustics.Material(absorption),
            max_order=_IMAGE_ORDER,
        )
        box.add_source(spot_m).add_microphone_array(self._microphones_m.T).compute_rir()
        early = np.array([np.pad(rir, (0, _RESPONSE))[:_RESPONSE] for (rir,) in box.rir])
        due = 4 * np.pi * _SOUND_M_PER_S / (self._size_m.prod() * RATE)
        due *= 10 ** (-6 * np.arange(_RESPONSE) / RATE / self.rt60_s)
        present = (early[0].reshape(-1, 400) ** 2).mean(axis=1).repeat(400)
        missing = np.sqrt(np.maximum(due - present, 0)) * (np.arange(_RESPONSE) > RATE // 20)
        tail = np.roll(self._tail, self._rng.integers(_RESPONSE), axis=1)
        return as_response(early + missing * tail)

    def _diffuse_tail(self) -> Doubles:
        """(microphone, sample): unrelated noises arriving from all round."""
        ways = self._rng.normal(size=(_TAIL_WAVES, 3))
        ways /= np.linalg.norm(ways, axis=1, keepdims=True)
        leads_s = (self._microphones_m - self._array_m) @ ways.T / _SOUND_M_PER_S
        turns = np.exp(2j * np.pi * leads_s[..., None] * np.fft.rfftfreq(_RESPONSE, 1 / RATE))
        noises = np.fft.rfft(self._rng.normal(size=(_TAIL_WAVES, _RESPONSE)))
        return np.asarray(np.fft.irfft((turns * noises).sum(axis=1)) / np.sqrt(_TAIL_WAVES))
