"""Scenes with somebody in the room, and scenes that only sound as if somebody were."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Floats, Spectra
from edge_daemon.ear.shredder import FRAME, RATE
from edge_daemon.lab.corpus import Corpus, Sounds, merged
from edge_daemon.lab.scenes import everyday, signals, synthesis
from edge_daemon.lab.scenes.delivery import deliver, recite
from edge_daemon.lab.scenes.mixer import Mixer
from edge_daemon.lab.scenes.noises import Synthesiser
from edge_daemon.lab.scenes.outbursts import applause
from edge_daemon.lab.scenes.rooms import Room
from edge_daemon.lab.scenes.signals import SCENE, at_level, colouring, gain, log_uniform
from edge_daemon.lab.scenes.voices import Reader

# The corpus's `noise` mixes people's sounds with a building's. These are how their names begin.
_PEOPLE = {"baby", "chair", "close", "cough", "doing", "door", "drawer", "footsteps", "keyboard"}
_PEOPLE |= {"apple", "keys", "open", "page", "person", "throat", "typing"}
_EITHER = {"ball", "exercise", "hammer", "hammering", "running", "smash", "tool", "unlabelled"}

_MADE_BY_PEOPLE: tuple[Synthesiser, ...] = (
    *(everyday.typing, everyday.handling, everyday.setting_down) * 3,
    *(everyday.breathing, everyday.pouring, everyday.unfastening) * 2,
    applause,
)
_MADE_BY_THE_BUILDING: tuple[Synthesiser, ...] = (
    *(everyday.ticking, everyday.dripping, everyday.machinery, everyday.horns) * 2,
    *(synthesis.chirps, synthesis.alarm, synthesis.engine, everyday.thunder) * 2,
    *(everyday.rain, everyday.bells, synthesis.motor, synthesis.resonances),
    *(synthesis.music, synthesis.solo),
)


def people_and_building(corpus: Corpus, split: str) -> tuple[Sounds, Sounds]:
    noises = corpus.noises_by_kind(split)
    people = {kind: clips for kind, clips in noises.items() if kind in _PEOPLE}
    building = {kind: clips for kind, clips in noises.items() if kind not in _PEOPLE | _EITHER}
    return (
        merged(corpus.sounds(split, "people"), people),
        merged(corpus.sounds(split, "building"), building),
    )


def at_peak(samples: Floats, db: float) -> Floats:
    """With its loudest frame at this level."""
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    loudest = np.sqrt(np.vecdot(frames, frames).max() / FRAME)
    return samples * np.float32(gain(db) / (loudest + 1e-9))


@dataclass(frozen=True)
class _SoundStock:
    """Recordings and synthesised sounds of one origin, which never come twice alike."""

    kinds: list[list[Floats]]
    made: list[Floats]
    made_share: float

    def __call__(self, rng: Generator) -> Floats:
        if rng.random() < self.made_share:
            clips = [self.made[rng.integers(len(self.made))]]
        else:
            # A kind with many clips is drawn more often, but can't crowd out the rest.
            weights = np.sqrt([len(clips) for clips in self.kinds])
            clips = self.kinds[rng.choice(len(self.kinds), p=weights / weights.sum())]
        # Simple ratios resample faster.
        speed = round(16 * log_uniform(rng, 0.65, 1.5)) / 16
        track = np.zeros(SCENE, np.float32)
        for _ in range(int(log_uniform(rng, 1, 8))):
            clip, needed = clips[rng.integers(len(clips))], int(SCENE * speed)
            clip = clip[rng.integers(max(len(clip) - needed, 0) + 1) :][:needed]
            clip = at_level(signals.at_speed(clip, speed)[:SCENE], rng.normal(0, 4))
            track += np.roll(np.pad(clip, (0, SCENE - len(clip))), rng.integers(SCENE))
            if len(clip) > SCENE // 3:  # only short sounds are repeated
                break
        return track


class PresenceMixer:
    """Each method draws one kind of scene. Levels are in dB above the room's tone."""

    def __init__(self, mixer: Mixer, corpus: Corpus, split: str, seed: int) -> None:
        rng = np.random.default_rng([seed, *f"presence {split}".encode()])
        people, building = people_and_building(corpus, split)
        self._mixer, size = mixer, 2 * sum(map(len, building.values()))

        def source(
            sounds: Sounds, makers: tuple[Synthesiser, ...], made_share: float
        ) -> _SoundStock:
            made = [makers[number % len(makers)](rng) for number in range(size)]
            return _SoundStock(list(sounds.values()), made, made_share)

        self._people = source(people, _MADE_BY_PEOPLE, 0.28)
        self._building = source(building, _MADE_BY_THE_BUILDING, 0.4)
        self._ducts = [_duct(rng) for _ in range(size // 4 + 1)]

    def work(self, rng: Generator) -> Floats:
        """Somebody who doesn't talk, often over a sound of the building."""
        room, level_db = self._mixer.room(rng, 0.3), _level_db(rng, 8, 20)
        sound = self._tone(rng) + _inside(rng, self._person(rng), room, level_db)
        return sound + self._underneath(rng, room, level_db)

    def soft_talk(self, rng: Generator) -> Floats:
        room, level_db = self._mixer.room(rng, 0.3), rng.triangular(4, 12, 36)
        if rng.random() < 0.3:  # far off in a hall, so that echo alone doesn't mean next door
            hall = max((self._mixer.room(rng) for _ in range(3)), key=lambda room: room.rt60_s)
            room = hall if rng.random() < 0.5 else hall.through(room.positions[-1])
        if rng.random() < 0.15:  # facing away
            room = room.through(signals.low_pass(log_uniform(rng, 1000, 4000), 1))
        sound = self._tone(rng) + _inside(rng, self._talk(rng), room, level_db)
        return sound + self._underneath(rng, room, level_db)

    def talk(self, rng: Generator) -> Floats:
        """Any of the scenes that the counter learns to count."""
        mixer = self._mixer
        kinds = (*(mixer.meeting, mixer.lively) * 3, mixer.call, mixer.chorus, mixer.rumbling)
        while not (scene := kinds[rng.integers(len(kinds))](rng)).talkers():
            pass
        return scene.samples

    def building(self, rng: Generator) -> Floats:
        room, level_db = self._mixer.room(rng, 0.3), _level_db(rng, 0, 18)
        sound = self._building(rng)
        if rng.random() < 0.2:  # it starts or stops
            sound *= signals.wander(rng, SCENE, log_uniform(rng, 0.4, 2), 3).clip(0.01, 1)
        heard = self._beyond if rng.random() < 0.1 else _inside
        return self._tone(rng) + heard(rng, sound, room, level_db) + self._underneath(rng, room, 20)

    def quiet(self, rng: Generator) -> Floats:
        return self._tone(rng)

    def talk_next_door(self, rng: Generator) -> Floats:
        return self._outside(rng, self._talk(rng))

    def work_next_door(self, rng: Generator) -> Floats:
        return self._outside(rng, self._person(rng))

    def _outside(self, rng: Generator, sound: Floats) -> Floats:
        room, level_db = self._mixer.room(rng, 0.3), rng.triangular(-2, 12, 28)
        sound = self._tone(rng) + self._beyond(rng, sound, room, level_db)
        return sound + self._underneath(rng, room, level_db)

    def _beyond(self, rng: Generator, sound: Floats, room: Room, level_db: float) -> Floats:
        """From another room, through a door, a wall or a window."""
        order = rng.choice([1, 1, rng.uniform(1, 3)])
        barrier = signals.low_pass(rng.triangular(120, 450, 650) * order**0.5, order)
        other_room = self._mixer.room(rng, 0.3).positions[0]
        return _inside(rng, sound, room, level_db, barrier * other_room)

    def _underneath(self, rng: Generator, room: Room, above_db: float) -> Floats | float:
        """Every kind of scene gets this as often, so that a second sound proves nothing."""
        draw, level_db = rng.random(), above_db - rng.uniform(2, 20)
        if draw < 0.28:
            return _inside(rng, self._building(rng), room, level_db)
        if draw < 0.34:
            return self._beyond(rng, self._talk(rng), room, min(level_db, 20))
        return 0

    def _person(self, rng: Generator) -> Floats:
        if rng.random() >= 0.09:
            return self._people(rng)
        laugh = self._mixer.outbursts.laughter(rng)
        return np.roll(np.pad(laugh, (0, SCENE - len(laugh))), rng.integers(SCENE))

    def _talk(self, rng: Generator) -> Floats:
        """One voice or a few, for all of the window or a part of it."""
        voices, track = self._mixer.voices, np.zeros(SCENE, np.float32)
        for voice in voices.choose(rng, rng.choice([1, 1, 1, 1, 2, 3])):
            length = SCENE if rng.random() < 0.65 else int(rng.integers(RATE, SCENE))
            manner = recite if rng.random() < 0.6 else deliver
            start = int(rng.integers(SCENE - length + 1))
            track[start:][:length] += manner(rng, Reader(rng, voices, voice), length, False)
        return track

    def _tone(self, rng: Generator) -> Floats:
        """At an RMS of 1 within the speech band."""
        if rng.random() < 0.5:
            return self._mixer.noises.room_tone(rng)
        return np.roll(self._ducts[rng.integers(len(self._ducts))], rng.integers(SCENE))


def _level_db(rng: Generator, faintest: float, usual: float) -> float:
    """One room in eight is so quiet that any sound stands far above its tone."""
    return rng.uniform(35, 60) if rng.random() < 1 / 8 else rng.triangular(faintest, usual, 42)


def _inside(
    rng: Generator, sound: Floats, room: Room, level_db: float, path: Spectra | float = 1
) -> Floats:
    response = room.positions[rng.integers(len(room.positions))]
    if rng.random() < 0.1:  # beside the microphone
        response = 1 + response * gain(rng.uniform(-40, -10))
    response = response * path
    if rng.random() < 0.5:
        response *= colouring(rng, 2.5, rng.normal(0, 0.7))
    return at_peak(signals.filtered(sound, response), level_db)


def _duct(rng: Generator) -> Floats:
    """A plain falling tone, over the microphone's own hiss."""
    shape = signals.low_pass(log_uniform(rng, 20, 400), rng.uniform(0.7, 1.4))
    tone = at_level(signals.filtered(signals.white(rng), shape))
    return signals.at_speech_band_level(tone + signals.white(rng) * gain(rng.uniform(-45, -12)))
