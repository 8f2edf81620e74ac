"""The scene mixer: five seconds of a room whose talkers are known."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Floats
from edge_daemon.lab.corpus import Corpus, Turn, merged
from edge_daemon.lab.scenes import signals
from edge_daemon.lab.scenes.delivery import deliver, enliven, recite
from edge_daemon.lab.scenes.noises import Noises, any_part
from edge_daemon.lab.scenes.outbursts import Outbursts
from edge_daemon.lab.scenes.rooms import POSITIONS, Room, headsets, measured_room, simulated_room
from edge_daemon.lab.scenes.scene import Acoustics as Acoustics
from edge_daemon.lab.scenes.scene import Scene, Seat, all_at_once, nobody, somewhere, taking_turns
from edge_daemon.lab.scenes.signals import SCENE, at_level, filtered, gain, log_uniform
from edge_daemon.lab.scenes.synthesis import plant
from edge_daemon.lab.scenes.turns import TurnPatterns, hand_over, question_and_answer
from edge_daemon.lab.scenes.voices import Voices
from edge_daemon.limits import MAX_TALKERS

_PLANT_SHARE = 0.12


class Mixer:
    """Each method draws one kind of scene from the voices, rooms and noises of one split."""

    def __init__(self, corpus: Corpus, split: str, seed: int) -> None:
        rng = np.random.default_rng([seed, *split.encode()])
        self.voices = Voices(corpus, split)
        speeds = (0.7, 1.0, 1.35) if split == "train" else (1.0,)
        self._patterns = TurnPatterns(corpus.meetings(split))
        responses = corpus.rooms(split)
        # Slowing a response down makes a larger room of the same shape.
        self._measured = [
            measured_room(rng, signals.at_speed(response, speed))
            for response in responses
            for speed in speeds
        ]
        self._simulated = [simulated_room(rng) for _ in range(len(responses) * 2)]
        self._headsets = [headsets(rng, self.room(rng)) for _ in range(len(responses) * 2)]
        sounds = merged(
            corpus.noises_by_kind(split),
            corpus.sounds(split, "people"),
            corpus.sounds(split, "building"),
        )
        recordings = [clip for clips in sounds.values() for clip in clips]
        self.noises = Noises(rng, recordings, speeds, self._measured)
        laughs = corpus.laughs(split)
        self.outbursts = Outbursts(rng, merged(sounds, {"laughter": laughs}), self.voices)
        self._laughs = [
            np.pad(signals.at_speed(laugh, speed), (0, SCENE))
            for laugh in laughs
            for speed in self.voices.speeds
        ]

    def room(self, rng: Generator, simulated_share: float = 0.5) -> Room:
        rooms = self._simulated if rng.random() < simulated_share else self._measured
        return rooms[rng.integers(len(rooms))]

    def seats(self, rng: Generator, people: int) -> list[Seat]:
        """People round a table, up to 20 dB apart."""
        spread_db = rng.choice([2, 6, 12, 20])
        positions = rng.permutation(POSITIONS) * (rng.random() < 0.88)
        return [
            Seat(voice, -rng.uniform(0, spread_db), int(positions[i % POSITIONS]))
            for i, voice in enumerate(self.voices.group(rng, people))
        ]

    def meeting(self, rng: Generator) -> Scene:
        """People taking turns; now and then, two conversations at once."""
        turns = self._patterns.draw(rng, 2 if rng.random() < 0.05 else 1)
        room: Room | None = self.room(rng, 0.6)
        if (draw := rng.random()) < 0.35:
            room = self._headsets[rng.integers(len(self._headsets))] if draw < 0.3 else None
        elif room and draw < 0.55:
            # Far off and facing away.
            room = room.through(signals.low_pass(log_uniform(rng, 600, 4000), 1))
        snr_db, whispers = rng.triangular(0, 16, 45), rng.random() < 0.025
        # Nobody could count a talker who is lost in the noise.
        faintest_db = (12 if whispers else 1) - snr_db
        names = sorted({turn.speaker for turn in turns})
        seats = {
            name: Seat(s.voice, max(s.level_db, faintest_db), s.position, whispers, draw > 0.35)
            for name, s in zip(names, self.seats(rng, len(names)), strict=True)
        }
        return self.conversation(rng, turns, seats, Acoustics(room, snr_db))

    def lively(self, rng: Generator) -> Scene:
        """A meeting of animated voices, in which one person often holds the floor."""
        turns = self._patterns.draw(rng)
        if turns and rng.random() < 0.3:
            longest = max(turns, key=lambda turn: turn.end_s - turn.start_s)
            turns = [turn for turn in turns if turn.speaker == longest.speaker]
        return self._animated(rng, turns)

    def busy(self, rng: Generator) -> Scene:
        """A lively meeting at a moment when three or more people get a word in."""
        return self._animated(rng, self._patterns.draw_busy(rng))

    def _animated(self, rng: Generator, turns: list[Turn]) -> Scene:
        close = rng.random() < 0.6
        room = self._headsets[rng.integers(len(self._headsets))] if close else self.room(rng)
        acoustics = Acoustics(room, rng.uniform(12, 38))
        names = sorted({turn.speaker for turn in turns})
        seats = {
            name: replace(
                seat, level_db=max(seat.level_db, 3 - acoustics.snr_db), restless=not close
            )
            for name, seat in zip(names, self.seats(rng, len(names)), strict=True)
        }
        noise = self._background(rng, acoustics, lived_in_share=0.95)
        return taking_turns(rng, self.voices, turns, seats, acoustics, noise, enliven)

    def handover(self, rng: Generator) -> Scene:
        """Turns at one level and from one place: only the voices tell how many people speak."""
        people = int(rng.choice([1, 2, 3], p=[0.46, 0.5, 0.04]))
        restless = people == 1 and rng.random() < 0.25
        seats = {
            str(i): Seat(voice, 0, 0, restless=restless)
            for i, voice in enumerate(self.voices.group(rng, people))
        }
        room = self.room(rng, 0.2) if rng.random() < 0.85 else None
        acoustics = Acoustics(room, rng.uniform(15, 40))
        noise = self._background(rng, acoustics, lived_in_share=0.15)
        return taking_turns(
            rng, self.voices, hand_over(rng, people), seats, acoustics, noise, recite
        )

    def call(self, rng: Generator) -> Scene:
        """Two people asking and answering, each close to a microphone of their own."""
        seats = {
            str(i): Seat(voice, rng.normal(0, 3), i * int(rng.random() < 0.85))
            for i, voice in enumerate(self.voices.group(rng, 2))
        }
        lines = self._headsets[rng.integers(len(self._headsets))]
        acoustics = Acoustics(lines, rng.uniform(20, 65))
        noise = self._background(rng, acoustics, lived_in_share=0.85)
        manner = deliver if rng.random() < 0.6 else recite
        return taking_turns(
            rng, self.voices, question_and_answer(rng), seats, acoustics, noise, manner
        )

    def conversation(
        self, rng: Generator, turns: list[Turn], seats: dict[str, Seat], acoustics: Acoustics
    ) -> Scene:
        noise = self._background(rng, acoustics, lived_in_share=0.85)
        if turns and self._laughs and rng.random() < 0.04:
            # A laugh alone makes nobody a talker.
            laugh = any_part(rng, self._laughs[rng.integers(len(self._laughs))])
            noise += somewhere(rng, at_level(laugh, rng.uniform(-20, -3)), acoustics.room, 1)
        return taking_turns(rng, self.voices, turns, seats, acoustics, noise, deliver)

    def chorus(self, rng: Generator, talkers: int | None = None) -> Scene:
        """One to ten people, all talking throughout."""
        talkers = talkers or int(rng.integers(1, MAX_TALKERS + 1))
        if rng.random() < 0.36:
            acoustics = Acoustics(None, rng.choice([rng.uniform(15, 50), 80, 80, 80]))
            spread_db = rng.choice([0, 0, 0, 0, 3])
        else:
            acoustics = Acoustics(self.room(rng, 0.2), rng.uniform(7, 33))
            spread_db = rng.choice([1, 3, 3, 3, 3, 3, 3, 6])
        return self._all_at_once(rng, talkers, spread_db, acoustics)

    def rumbling(self, rng: Generator) -> Scene:
        scene = self.chorus(rng, int(log_uniform(rng, 1, MAX_TALKERS + 1)))
        return replace(scene, samples=scene.samples + plant(rng) * gain(rng.uniform(0, 28)))

    def crowd(self, rng: Generator, talkers: int | None = None, far: bool | None = None) -> Scene:
        """Eleven to sixty people near by, or five to sixty as a murmur under clatter or music."""
        if not (rng.random() < 0.65 if far is None else far):
            room = self.room(rng) if rng.random() < 0.8 else None
            acoustics, fewest = Acoustics(room, rng.uniform(12, 40)), MAX_TALKERS + 1
        else:
            hall = max((self.room(rng) for _ in range(4)), key=lambda room: room.rt60_s)
            hall = hall.through(signals.low_pass(log_uniform(rng, 800, 8000), 1))
            acoustics, fewest = Acoustics(hall, rng.uniform(0, 18)), 5
        talkers = talkers or int(log_uniform(rng, fewest, 61))
        return self._all_at_once(rng, talkers, rng.uniform(0, 9), acoustics)

    def empty(self, rng: Generator) -> Scene:
        acoustics = Acoustics(self.room(rng), 0)
        samples = self._background(rng, acoustics, lived_in_share=0.35)
        if rng.random() < 0.45:
            novelty = somewhere(rng, self.noises.novelty(rng), acoustics.room, 0.3)
            samples = novelty + self.noises.floor(rng) * gain(rng.uniform(-50, -3))
        if rng.random() < 0.2:
            samples += self.noises.room_tone(rng) * gain(rng.uniform(-30, -5))
        if rng.random() < 0.15:
            samples += self.noises.event(rng) * gain(rng.uniform(-15, 0))
        # A noise that only ever came with talk would be taken for talk.
        if rng.random() < _PLANT_SHARE:
            samples = at_level(samples) + plant(rng) * gain(rng.uniform(10, 60))
        return nobody(samples, acoustics)

    def behind_wall(self, rng: Generator) -> Scene:
        """Talk next door. Nobody is in this room."""
        talkers = int(log_uniform(rng, 1, 7))
        next_door = self._all_at_once(rng, talkers, 3, Acoustics(self.room(rng), 80))
        wall = signals.low_pass(rng.uniform(150, 400), rng.uniform(2, 4))
        return self._played(rng, next_door.samples, wall, rng.uniform(-3, 15))

    def loudspeaker(self, rng: Generator) -> Scene:
        """A call or a radio left on. Nobody is in the room."""
        call = self._all_at_once(rng, 1, 0, Acoustics(None, 40))
        cone = signals.high_pass(rng.uniform(150, 500), 2) * signals.low_pass(4000, 4)
        return self._played(rng, np.tanh(call.samples / 4), cone, rng.uniform(15, 35))

    def _played(self, rng: Generator, talk: Floats, response: Floats, snr_db: float) -> Scene:
        room = self.room(rng)
        acoustics = Acoustics(room, snr_db)
        heard = at_level(filtered(talk, response * room.positions[0]))
        return nobody(heard + self._background(rng, acoustics, lived_in_share=0.7), acoustics)

    def _all_at_once(
        self, rng: Generator, talkers: int, spread_db: float, acoustics: Acoustics
    ) -> Scene:
        positions = 1 if rng.random() < 0.65 else POSITIONS
        restless = positions > 1 and rng.random() < 0.5
        seats = [
            Seat(voice, rng.uniform(-spread_db, spread_db), i % positions, restless=restless)
            for i, voice in enumerate(self.voices.choose(rng, talkers))
        ]
        noise = self._background(rng, acoustics, lived_in_share=0.25)
        return all_at_once(rng, self.voices, seats, acoustics, noise)

    def _background(self, rng: Generator, acoustics: Acoustics, lived_in_share: float) -> Floats:
        """Room tone, often with sounds as loud as talk on top of it; or else one noise."""
        noises, room = self.noises, acoustics.room
        if rng.random() >= lived_in_share:
            event = somewhere(rng, noises.event(rng), room, 0.3)
            sound = at_level(event + noises.floor(rng) * gain(rng.uniform(-50, -3)))
        else:
            sound, loudest_db = noises.room_tone(rng), min(acoustics.snr_db or 25, 25)
            for source, share in ((noises.bustle, 0.45), (noises.event, 0.25)):
                if rng.random() < share:
                    extra = somewhere(rng, source(rng), room, 0.4)
                    sound = sound + extra * gain(rng.uniform(-10, loudest_db))
        return sound * gain(-acoustics.snr_db)
