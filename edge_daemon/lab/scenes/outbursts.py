"""Laughs, coughs, applause and bangs: short, and often far louder than the talk around them."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.corpus import Sounds
from edge_daemon.lab.scenes import signals
from edge_daemon.lab.scenes.scene import Scene, frame_power
from edge_daemon.lab.scenes.signals import SCENE, SECONDS, at_level, log_uniform, wander, white
from edge_daemon.lab.scenes.voices import Voices
from edge_daemon.lab.scenes.vowels import loud_laugh

_LONGEST = 2 * RATE
_BLOCK = RATE // 50
# Recordings of a voice that says no word, by how their names begin.
_VOCAL = ("baby", "breathing", "cough", "laughter", "person", "throat")
_CLAPS = 300


class Outbursts:
    def __init__(self, rng: Generator, sounds: Sounds, voices: Voices) -> None:
        self._voices = voices
        self._laughs = sounds.get("laughter", [])
        self._vocal = [clip for kind in _VOCAL for clip in sounds.get(kind, [])]
        self._kinds = [clips for clips in sounds.values() if clips]
        self._applause = [applause(rng) for _ in range(min(_CLAPS, len(voices.vowels)))]

    def add(self, rng: Generator, scene: Scene, level_db: float, laughs: bool = False) -> Scene:
        """One or two outbursts, about `level_db` above the loudest talker. None is a talker."""
        talk_db = max((seat.level_db for seat in scene.seats), default=0)
        track = np.zeros(SCENE, np.float32)
        for _ in range(rng.integers(1, 3)):
            sound = self.laughter(rng) if laughs else self._any(rng)
            start = int(rng.integers(SCENE - len(sound) // 2))
            track[start:][: len(sound)] += at_level(sound, rng.normal(level_db, 2))[: SCENE - start]
        if (room := scene.acoustics.room) and rng.random() < 0.5:
            track = signals.filtered(track, room.positions[rng.integers(len(room.positions))])
        # From 3 dB below the talk to 6 dB above it, a frame is more and more hidden.
        hidden = ((10 * np.log10(frame_power(track[None])[:, 0] + 1e-9) + 3) / 9).clip(0, 1)
        return replace(scene, samples=scene.samples + track * signals.gain(talk_db), hidden=hidden)

    def laughter(self, rng: Generator) -> Floats:
        """One person's, or a few at once."""
        length = int(rng.uniform(0.5, 1) * _LONGEST)
        together = np.zeros(length, np.float32)
        for _ in range(rng.choice([1, 1, 1, 2, 3, 5])):
            start = int(rng.integers(length // 4))
            if self._laughs and rng.random() < 0.4:
                laugh = _excerpt(rng, self._laughs, length - start)
            else:
                vowels = self._voices.vowels[rng.integers(len(self._voices.vowels))]
                laugh = loud_laugh(rng, vowels, length - start)
            together[start:][: len(laugh)] += at_level(laugh, rng.normal(0, 3))
        return together

    def _any(self, rng: Generator) -> Floats:
        length, draw = int(rng.uniform(0.25, 1) * _LONGEST), rng.random()
        if draw < 0.45:
            return self.laughter(rng)
        if draw < 0.53:
            return _excerpt(rng, self._applause, length)
        if draw < 0.78 and self._vocal:
            return _excerpt(rng, self._vocal, length)
        return _excerpt(rng, self._kinds[rng.integers(len(self._kinds))], length)


def applause(rng: Generator) -> Floats:
    """From one pair of hands to a hall's."""
    claps = np.zeros(SCENE, np.float32)
    for _ in range(int(log_uniform(rng, 1, 40))):
        beats = np.cumsum(rng.normal(RATE / rng.uniform(3, 6), RATE / 100, 32)).astype(int)
        claps[beats % SCENE] += signals.gain(rng.normal(0, 4)) * rng.choice([-1, 1], len(beats))
    ring = white(rng) * np.exp(-np.minimum(SECONDS / log_uniform(rng, 0.002, 0.04), 30))
    hands = signals.colouring(rng, 4) * signals.high_pass(rng.uniform(300, 1200), 2)
    swell = np.exp(wander(rng, SCENE, 1, 0.3))
    return at_level(signals.filtered(claps, signals.spectrum(ring) * hands) * swell)


def _excerpt(rng: Generator, clips: list[Floats], length: int) -> Floats:
    """At most `length` samples of one clip, from a loud moment on, at another pitch."""
    clip, speed = clips[rng.integers(len(clips))], log_uniform(rng, 0.7, 1.5)
    clip = np.pad(clip[: 2 * SCENE], (0, _BLOCK))
    levels = clip[: len(clip) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).std(axis=1)
    loud = np.flatnonzero(levels >= 0.1 * levels.max())
    start = int(rng.choice(loud[: -(-len(loud) // 2)])) if rng.random() < 0.5 else loud[0]
    piece = clip[start * _BLOCK : (loud[-1] + 1) * _BLOCK][: int(length * speed)]
    return signals.at_speed(piece, speed)[:length]
