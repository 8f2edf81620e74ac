"""A split's stock of sounds other than talk, recorded and synthesised, to draw from."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.scenes import synthesis as made
from edge_daemon.lab.scenes.rooms import Room
from edge_daemon.lab.scenes.signals import (
    SCENE,
    at_level,
    at_speech_band_level,
    at_speed,
    colouring,
    filtered,
    log_uniform,
    looped,
    white,
)

Synthesiser = Callable[[Generator], Floats]
_EVENTS: tuple[Synthesiser, ...] = (
    *(made.motor, made.clatter, made.rustle, made.music, made.snore) * 2,
    *(made.solo,) * 4,
    *(made.engine, made.resonances) * 2,
    made.chirps,
    made.mains_hum,
    made.alarm,
)
_PEOPLE_MOVING: tuple[Synthesiser, ...] = (made.clatter, made.rustle, made.thumps)


class Noises:
    def __init__(
        self, rng: Generator, recordings: list[Floats], speeds: tuple[float, ...], rooms: list[Room]
    ) -> None:
        def stock(synthesisers: tuple[Synthesiser, ...], size: int) -> list[Floats]:
            return [synthesisers[i % len(synthesisers)](rng) for i in range(size)]

        def across_a_room(source: Synthesiser) -> Synthesiser:
            """A room's resonances are as narrow as harmonics, so a fan can pass for a crowd."""
            return lambda rng: at_speech_band_level(
                filtered(source(rng), rooms[rng.integers(len(rooms))].positions[0])
            )

        self._recorded = [
            at_speed(noise[: 60 * RATE], speed) for noise in recordings for speed in speeds
        ]
        size = max(len(self._recorded) // 2, 2 * len(_EVENTS))
        self._made = stock(_EVENTS, size)
        self._air = stock((made.air, made.air, across_a_room(made.air), white), size)
        tones = (made.room_tone, made.room_tone, *map(across_a_room, (made.room_tone, made.air)))
        self._tones = stock(tones, 2 * size)
        self._bustle = stock(_PEOPLE_MOVING, size)

    def floor(self, rng: Generator) -> Floats:
        """Steady background, at an RMS of 1."""
        return at_level(_part_of_any(rng, self._air))

    def room_tone(self, rng: Generator) -> Floats:
        """Steady background, at an RMS of 1 within the speech band."""
        return _part_of_any(rng, self._tones)

    def bustle(self, rng: Generator) -> Floats:
        """What people sound like when they are not talking, at an RMS of 1."""
        return at_level(_part_of_any(rng, self._bustle))

    def event(self, rng: Generator) -> Floats:
        """Anything else, at an RMS of 1."""
        if rng.random() < 0.4:
            return at_level(_part_of_any(rng, self._made))
        recording = self.recording(rng)
        if len(recording) < SCENE // 2 and rng.random() < 0.5:
            recording = np.pad(recording, (0, int(rng.integers(SCENE - len(recording)))))
        return at_level(any_part(rng, recording))

    def novelty(self, rng: Generator) -> Floats:
        """An event made afresh, at an RMS of 1. The stock is small enough to learn by heart."""
        if rng.random() < 0.4:
            return at_level(_EVENTS[rng.integers(len(_EVENTS))](rng))
        recording = self.recording(rng)
        stretch = looped(recording, int(rng.integers(len(recording))), min(len(recording), SCENE))
        changed = any_part(rng, at_speed(stretch, log_uniform(rng, 0.6, 1.6)))
        return at_level(filtered(changed, colouring(rng, 5, rng.uniform(-3, 3))))

    def recording(self, rng: Generator) -> Floats:
        return self._recorded[rng.integers(len(self._recorded))]


def _part_of_any(rng: Generator, sounds: list[Floats]) -> Floats:
    return any_part(rng, sounds[rng.integers(len(sounds))])


def any_part(rng: Generator, sound: Floats) -> Floats:
    return looped(sound, int(rng.integers(len(sound))), SCENE)
