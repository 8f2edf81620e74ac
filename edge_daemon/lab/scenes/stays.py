"""Three quarters of an hour of one room, with or without somebody in it, window by window.

The sounds and rooms are real. How often and how loudly they come is a guess.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Floats, Spectra
from edge_daemon.lab.corpus import Corpus
from edge_daemon.lab.scenes import signals
from edge_daemon.lab.scenes.presence import at_peak, people_and_building
from edge_daemon.lab.scenes.signals import SCENE, at_level, gain, looped, white
from edge_daemon.lab.scenes.voices import continuous_speech

WINDOWS = 135
TONE_DBFS = -58
_VOICES = 60
_JITTER_DB = 4
_NOISE_LASTS = (1, 6)


@dataclass(frozen=True)
class Stay:
    """Shares are of the windows."""

    occupied: bool
    work: float = 0  # somebody's sounds, and in every other visit the building's beneath them
    types: bool = False  # those sounds are one keyboard's
    building: str | None = None  # the corpus's folder from which one kind of sound goes on
    passing: float = 0  # a sound of the building of any kind, as loud as somebody's
    changing: bool = False  # loud noises, a new one in each window or every two minutes
    meeting_windows: int = 0  # talk at the start
    soft_talk: bool = False
    work_outside: float = 0
    talk_outside: float = 0


STAYS = {
    "working": Stay(True, work=0.35),
    "reading": Stay(True, work=0.12),
    "typing": Stay(True, work=0.8, types=True),
    "working, talk next door": Stay(True, work=0.35, talk_outside=1),
    "working, passing noises": Stay(True, work=0.35, passing=0.15),
    "soft-talk": Stay(True, soft_talk=True),
    "left": Stay(False, building="sounds", meeting_windows=9),
    "empty": Stay(False, building="sounds"),
    "empty, other noises": Stay(False, building="noise"),
    "empty, passing noises": Stay(False, passing=0.15),
    "empty, changing noises": Stay(False, changing=True),
    "corridor": Stay(False, work_outside=0.2, talk_outside=0.05),
    "next-door": Stay(False, talk_outside=1),
}


class StayMixer:
    def __init__(self, corpus: Corpus, split: str) -> None:
        people, building = corpus.sounds(split, "people"), corpus.sounds(split, "building")
        # Nobody applauds alone at a desk.
        self._people = [clips for kind, clips in people.items() if kind != "applause"]
        self._keyboards = people.get("typing") or self._people[0]
        with_noises = people_and_building(corpus, split)[1]
        self._building = {
            "sounds": list(building.values()),
            "noise": [clips for kind, clips in with_noises.items() if kind not in building],
        }
        self._any_noise = list(with_noises.values())
        self._rooms = [signals.spectrum(room[: SCENE // 10]) for room in corpus.rooms(split)]
        speakers = list(corpus.speakers(split).values())[:_VOICES]
        self._voices = [continuous_speech(files) for files in speakers]

    def windows(
        self, rng: Generator, stay: Stay, number: int, place: Generator | None = None
    ) -> Iterator[Floats]:
        """First the room's tone alone, then each window of visit `number`.

        Visits whose `place` has the same seed share their room, its door and its tone.
        """
        place = place or rng
        room, other_room = (self._rooms[pick] for pick in place.integers(len(self._rooms), size=2))
        through_door = room * other_room * signals.low_pass(place.uniform(200, 600), 1)
        kinds = self._building[stay.building or "sounds"]
        machine = kinds[(number if stay.building else number // 2) % len(kinds)]
        keyboard = [self._keyboards[number % len(self._keyboards)]]
        machine_db, near_db, far_db = rng.uniform((5, 12, 0), (25, 25, 10))
        tone_shape = signals.low_pass(signals.log_uniform(place, 25, 270), 1)
        hiss = gain(place.uniform(-35, -20))
        tones = [at_level(signals.filtered(white(rng), tone_shape)) for _ in range(4)]
        tone: Floats = np.concatenate(tones) + np.float32(hiss) * white(rng, 4 * SCENE)

        def heard(clips: list[Floats], path: Spectra, level_db: float) -> Floats:
            clip = clips[rng.integers(len(clips))]
            clip = np.pad(clip, (0, max(SCENE - len(clip), 0)))
            sound = signals.filtered(looped(clip, int(rng.integers(len(clip))), SCENE), path)
            return at_peak(sound, level_db + rng.uniform(-_JITTER_DB, _JITTER_DB))

        def any_of(kinds: list[list[Floats]]) -> list[Floats]:
            return kinds[rng.integers(len(kinds))]

        def somebody() -> list[Floats]:
            return keyboard if stay.types else any_of(self._people)

        yield tone[:SCENE] * np.float32(gain(TONE_DBFS))
        for window in range(WINDOWS):
            sounds = [looped(tone, int(rng.integers(len(tone))), SCENE)]
            if stay.building or (stay.work and number % 2):
                sounds.append(heard(machine, room, machine_db if stay.building else near_db - 10))
            if stay.passing and rng.random() < stay.passing:
                sounds.append(heard(any_of(self._any_noise), room, near_db))
            if stay.changing:
                if window % _NOISE_LASTS[number % 2] == 0:
                    machine, machine_db = any_of(self._any_noise), rng.uniform(10, 45)
                sounds.append(heard(machine, room, machine_db))
            if rng.random() < stay.work:
                sounds.append(heard(somebody(), room, near_db))
            if window < stay.meeting_windows:
                sounds.append(heard(self._voices, room, machine_db + 15))
            if stay.soft_talk:
                sounds.append(heard(self._voices, room, far_db + 6))
            if rng.random() < stay.work_outside:
                sounds.append(heard(somebody(), through_door, far_db))
            if rng.random() < stay.talk_outside:
                sounds.append(heard(self._voices, through_door, far_db))
            yield sum(sounds[1:], sounds[0]) * gain(TONE_DBFS)
