"""Rooms with several talker positions: measured responses, and simulated boxes."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Floats, Spectra
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.scenes.signals import (
    SCENE,
    SECONDS,
    colouring,
    gain,
    high_pass,
    log_uniform,
    low_pass,
    spectrum,
    waveform,
    white,
)

POSITIONS = 4
_SOUND_M_PER_S = 343
_DIRECT = RATE // 400
_IMAGES = np.array(list(product(range(-3, 4), repeat=3)))


@dataclass(frozen=True)
class Room:
    positions: list[Spectra]  # the response from each seat to the microphone, of unit energy
    rt60_s: float

    def through(self, response: Floats | Spectra) -> "Room":
        return Room([seat * response for seat in self.positions], self.rt60_s)


def measured_room(rng: Generator, response: Floats) -> Room:
    """The first seat is as measured. The others keep its decay but not its echo pattern."""
    peak = int(np.abs(response).argmax())
    response = response[max(peak - _DIRECT, 0) :][: SCENE // 2]
    seats = [response]
    for _ in range(POSITIONS - 1):
        signs = np.repeat(rng.choice([-1, 1], len(response) // _DIRECT + 1), _DIRECT)
        seat = (response * signs[: len(response)]).astype(np.float32)
        seat[: 2 * _DIRECT] = response[: 2 * _DIRECT] * gain(rng.uniform(-9, 3))
        seats.append(seat)
    return Room([_unit_energy(seat) for seat in seats], reverberation_time_s(response))


def simulated_room(rng: Generator) -> Room:
    """A box: early reflections from image sources, then a diffuse tail."""
    size_m = np.array([rng.uniform(3, 12), rng.uniform(3, 8), rng.uniform(2.4, 4)])
    rt60_s = log_uniform(rng, 0.18, 1.0)
    surface_m2 = 2 * size_m.dot(np.roll(size_m, 1))
    absorption = 1 - np.exp(-0.161 * size_m.prod() / (surface_m2 * rt60_s))
    microphone = size_m * rng.uniform([0.1, 0.1, 0.25], [0.9, 0.9, 0.97])
    # Air and furnishings absorb treble sooner.
    bass = low_pass(rng.uniform(1200, 3500), 1)
    treble_share = rng.uniform(0.5, 0.9)
    mixing_s = 0.04

    seats = []
    for _ in range(POSITIONS):
        mouth = np.append(size_m[:2] * rng.uniform(0.1, 0.9, 2), rng.uniform(1.1, 1.7))
        images = _IMAGES * size_m + np.where(_IMAGES % 2, size_m - mouth, mouth)
        metres = np.linalg.norm(images - microphone, axis=1).clip(0.3)
        bounces = np.abs(_IMAGES).sum(axis=1)
        amplitudes = np.sqrt(1 - absorption) ** bounces / metres
        amplitudes[bounces == 0] *= gain(rng.uniform(-2, 8))  # facing away, or towards
        amplitudes[bounces > 1] *= rng.choice([-1, 1], (bounces > 1).sum())
        delays_s = (metres - metres.min()) / _SOUND_M_PER_S
        early = delays_s < mixing_s
        response = np.zeros(SCENE, np.float32)
        np.add.at(response, np.round(delays_s[early] * RATE).astype(int), amplitudes[early])

        noise = white(rng)
        low = waveform(spectrum(noise) * bass)
        age = SECONDS + np.float32(metres.min() / _SOUND_M_PER_S)
        decay = np.exp(np.maximum(-6.91 * age / rt60_s, -30))
        tail = low * decay + (noise - low) * decay ** (1 / treble_share)
        density = np.sqrt(4 * np.pi * _SOUND_M_PER_S / (size_m.prod() * RATE))
        response += (tail * density * np.minimum(SECONDS / mixing_s, 1)).astype(np.float32)
        seats.append(_unit_energy(response))
    return Room(seats, rt60_s)


def headsets(rng: Generator, room: Room) -> Room:
    """Each seat has a close microphone or a telephone of its own, and a little of the room."""
    seats = []
    for far in room.positions:
        own = colouring(rng, 3) * high_pass(log_uniform(rng, 40, 320), rng.choice([1, 2, 2, 4]))
        seats.append(own * (1 + far * gain(rng.uniform(-30, -8))))
    return Room(seats, 0)


def reverberation_time_s(response: Floats) -> float:
    """T20: three times the time in which the remaining energy falls from -5 to -25 dB."""
    remaining = np.cumsum(response[::-1].astype(float) ** 2)[::-1]
    share = remaining / remaining[0]
    return 3 * int(np.sum((share < 10**-0.5) & (share > 10**-2.5))) / RATE


def _unit_energy(response: Floats) -> Spectra:
    bins = spectrum(response)
    speech_band = bins[SCENE * 150 // RATE : SCENE * 2000 // RATE]
    return bins / np.float32(np.sqrt(np.mean(np.abs(speech_band) ** 2)))
