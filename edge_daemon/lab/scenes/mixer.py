"""The scene mixer: five seconds of a room whose talkers are known."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from edge_daemon.arrays import Floats, Spectra
from edge_daemon.ear.shredder import FRAME, MAX_FRAMES, RATE, STRIDE_S
from edge_daemon.lab.corpus import Corpus, Turn
from edge_daemon.lab.scenes import signals
from edge_daemon.lab.scenes.delivery import deliver
from edge_daemon.lab.scenes.noises import Noises
from edge_daemon.lab.scenes.rooms import POSITIONS, Room, measured_room, simulated_room
from edge_daemon.lab.scenes.signals import (
    SCENE,
    STRIDE,
    at_level,
    gain,
    log_uniform,
    spectrum,
    waveform,
)
from edge_daemon.lab.scenes.turns import TALKER_S, TurnPatterns
from edge_daemon.lab.scenes.voices import Voice, Voices
from edge_daemon.limits import MAX_TALKERS, MAX_WINDOW_S

_FRAME_STARTS_S = np.arange(MAX_FRAMES) * STRIDE_S


@dataclass(frozen=True)
class Seat:
    voice: Voice
    level_db: float
    position: int


@dataclass(frozen=True)
class Acoustics:
    room: Room | None  # None is a close microphone
    snr_db: float  # of a talker at 0 dB, or of all together when they talk at once


@dataclass(frozen=True)
class Scene:
    samples: Floats  # 16 kHz, a little over 5 s
    acoustics: Acoustics
    spoken_s: Floats  # (frame, talker): time in a turn, pauses included
    power: Floats  # (frame, talker): before the room, relative to the talker's usual level
    levels_db: Floats  # (talker,)

    def talkers(self, frames: int = MAX_FRAMES) -> int:
        return min(int((self.spoken_s[:frames].sum(axis=0) >= TALKER_S).sum()), MAX_TALKERS)


class Mixer:
    """Each method draws one kind of scene from the voices, rooms and noises of one split."""

    def __init__(self, corpus: Corpus, split: str, seed: int) -> None:
        rng = np.random.default_rng([seed, *split.encode()])
        self.voices = Voices(corpus, split)
        speeds = (0.7, 1.0, 1.35) if split == "train" else (1.0,)
        self.noises = Noises(rng, corpus.noises(split), speeds)
        self._patterns = TurnPatterns(corpus.meetings(split))
        responses = corpus.rooms(split)
        # Slowing a response down makes a larger room of the same shape.
        self._measured = [
            measured_room(rng, signals.at_speed(response, speed))
            for response in responses
            for speed in speeds
        ]
        self._simulated = [simulated_room(rng) for _ in range(len(responses) * 2)]

    def room(self, rng: Generator, simulated_share: float = 0.5) -> Room:
        rooms = self._simulated if rng.random() < simulated_share else self._measured
        return rooms[rng.integers(len(rooms))]

    def seats(self, rng: Generator, people: int) -> list[Seat]:
        """People round a table, up to 20 dB apart."""
        spread_db = rng.choice([4, 8, 12, 20])
        positions = rng.permutation(POSITIONS) * (rng.random() < 0.85)
        return [
            Seat(voice, -rng.uniform(0, spread_db), int(positions[i % POSITIONS]))
            for i, voice in enumerate(self.voices.group(rng, people))
        ]

    def meeting(self, rng: Generator) -> Scene:
        """People taking turns; now and then, two conversations at once."""
        turns = self._patterns.draw(rng, 2 if rng.random() < 0.07 else 1)
        names = sorted({turn.speaker for turn in turns})
        seats = dict(zip(names, self.seats(rng, len(names)), strict=True))
        room = self.room(rng, 0.6) if rng.random() < 0.83 else None
        if room and rng.random() < 0.4:
            # Far off and facing away.
            dull = signals.low_pass(log_uniform(rng, 600, 4000), 1)
            room = Room([seat * dull for seat in room.positions], room.rt60_s)
        snr_db = rng.triangular(3, 17, 45)
        # Nobody could count a talker who is lost in the noise.
        seats = {
            name: replace(s, level_db=max(s.level_db, 3 - snr_db)) for name, s in seats.items()
        }
        return self.conversation(rng, turns, seats, Acoustics(room, snr_db))

    def conversation(
        self, rng: Generator, turns: list[Turn], seats: dict[str, Seat], acoustics: Acoustics
    ) -> Scene:
        names = sorted({turn.speaker for turn in turns})
        tracks = np.zeros((len(names), SCENE), np.float32)
        spoken_s = np.zeros((MAX_FRAMES, len(names)), np.float32)
        for turn in turns:
            talker = names.index(turn.speaker)
            start, end = int(turn.start_s * RATE), int(turn.end_s * RATE)
            whole = turn.start_s > 0 and turn.end_s < MAX_WINDOW_S
            voice = seats[turn.speaker].voice
            tracks[talker, start:end] += deliver(rng, self.voices, voice, end - start, whole)
            overlap_s = np.minimum(turn.end_s, _FRAME_STARTS_S + STRIDE_S)
            spoken_s[:, talker] += (overlap_s - np.maximum(turn.start_s, _FRAME_STARTS_S)).clip(0)
        seated = [seats[name] for name in names]
        heard = _through_room(tracks, seated, acoustics.room)
        samples = heard + self._lived_in(rng, acoustics)
        return Scene(samples, acoustics, spoken_s, _frame_power(tracks), _levels_db(seated))

    def chorus(self, rng: Generator, talkers: int | None = None) -> Scene:
        """One to ten people, all talking throughout."""
        talkers = talkers or int(rng.integers(1, MAX_TALKERS + 1))
        if rng.random() < 0.36:
            acoustics = Acoustics(None, rng.choice([rng.uniform(15, 50), 80, 80]))
            spread_db = rng.choice([0, 0, 0, 3])
        else:
            acoustics = Acoustics(self.room(rng, 0.25), rng.uniform(7, 35))
            spread_db = rng.choice([1, 3, 3, 3, 3, 6])
        return self._all_at_once(rng, talkers, spread_db, acoustics)

    def crowd(self, rng: Generator, talkers: int | None = None, far: bool | None = None) -> Scene:
        """Eleven to sixty people, near by or as a murmur under clatter or music."""
        talkers = talkers or int(rng.integers(MAX_TALKERS + 1, 61))
        if rng.random() < 0.5 if far is None else far:
            room = max((self.room(rng) for _ in range(3)), key=lambda room: room.rt60_s)
            acoustics = Acoustics(room, rng.uniform(2, 18))
        else:
            acoustics = Acoustics(
                self.room(rng) if rng.random() < 0.8 else None, rng.uniform(12, 40)
            )
        return self._all_at_once(rng, talkers, rng.uniform(0, 9), acoustics)

    def empty(self, rng: Generator) -> Scene:
        acoustics = Acoustics(self.room(rng), 0)
        samples = self._background(rng, acoustics, steady_share=0.15)
        if rng.random() < 0.25:
            samples += self.noises.room_tone(rng) * gain(rng.uniform(-30, -5))
        if rng.random() < 0.25:
            samples += self.noises.event(rng) * gain(rng.uniform(-15, 0))
        return _nobody(samples, acoustics)

    def behind_wall(self, rng: Generator) -> Scene:
        """Talk next door. Nobody is in this room."""
        talkers = int(log_uniform(rng, 1, 7))
        next_door = self._all_at_once(rng, talkers, 3, Acoustics(self.room(rng), 80))
        acoustics = Acoustics(self.room(rng), rng.uniform(-3, 15))
        wall = signals.low_pass(rng.uniform(150, 400), rng.uniform(2, 4))
        assert acoustics.room is not None
        muffled = waveform(spectrum(next_door.samples) * wall * acoustics.room.positions[0])
        return _nobody(at_level(muffled) + self._background(rng, acoustics, 0.7), acoustics)

    def loudspeaker(self, rng: Generator) -> Scene:
        """A call or a radio left on. Nobody is in the room."""
        call = self._all_at_once(rng, 1, 0, Acoustics(None, 40))
        acoustics = Acoustics(self.room(rng), rng.uniform(15, 35))
        cone = signals.high_pass(rng.uniform(150, 500), 2) * signals.low_pass(4000, 4)
        assert acoustics.room is not None
        played = waveform(spectrum(np.tanh(call.samples / 4)) * cone * acoustics.room.positions[0])
        return _nobody(at_level(played) + self._background(rng, acoustics, 0.7), acoustics)

    def _all_at_once(
        self, rng: Generator, talkers: int, spread_db: float, acoustics: Acoustics
    ) -> Scene:
        positions = 1 if rng.random() < 0.55 else POSITIONS
        seats = [
            Seat(voice, rng.uniform(-spread_db, spread_db), i % positions)
            for i, voice in enumerate(self.voices.choose(rng, talkers))
        ]
        tracks = np.stack([self.voices.talk(rng, seat.voice, SCENE) for seat in seats])
        heard = at_level(_through_room(tracks, seats, acoustics.room))
        samples = heard + self._background(rng, acoustics, steady_share=0.35)
        spoken_s = np.full((MAX_FRAMES, talkers), STRIDE_S, np.float32)
        return Scene(samples, acoustics, spoken_s, _frame_power(tracks), _levels_db(seats))

    def _lived_in(self, rng: Generator, acoustics: Acoustics) -> Floats:
        """Room tone, and often sounds as loud as talk on top of it."""
        if rng.random() < 0.15:
            return self._background(rng, acoustics, steady_share=0)
        sound = self.noises.room_tone(rng)
        for source, share in ((self.noises.bustle, 0.5), (self.noises.event, 0.3)):
            if rng.random() < share:
                extra = source(rng)
                if acoustics.room and rng.random() < 0.5:
                    extra = _across_the_room(extra, acoustics.room)
                sound = sound + extra * gain(rng.uniform(-10, min(acoustics.snr_db, 25)))
        return sound * gain(-acoustics.snr_db)

    def _background(self, rng: Generator, acoustics: Acoustics, steady_share: float) -> Floats:
        floor = self.noises.floor(rng)
        level = gain(-acoustics.snr_db)
        if rng.random() < steady_share:
            if rng.random() < 0.7:
                return self.noises.room_tone(rng) * level
            if rng.random() < 0.5:
                floor = floor + self.noises.event(rng) * gain(rng.uniform(-12, 4))
            return at_level(floor) * level
        event = self.noises.event(rng)
        if acoustics.room and rng.random() < 0.3:
            event = _across_the_room(event, acoustics.room)
        return at_level(event + floor * gain(rng.uniform(-50, -3))) * level


def _through_room(tracks: Floats, seats: list[Seat], room: Room | None) -> Floats:
    gains = np.array([gain(seat.level_db) for seat in seats], np.float32)
    if room is None or not seats:
        return np.asarray(gains @ tracks, np.float32)
    positions = np.array([seat.position for seat in seats])
    heard: Spectra = np.zeros_like(room.positions[0])
    for position in set(positions):
        heard += spectrum((gains * (positions == position)) @ tracks) * room.positions[position]
    return waveform(heard)


def _across_the_room(noise: Floats, room: Room) -> Floats:
    return at_level(waveform(spectrum(noise) * room.positions[-1]))


def _frame_power(tracks: Floats) -> Floats:
    frames = tracks.reshape(len(tracks), MAX_FRAMES + 1, STRIDE)[:, :MAX_FRAMES, :FRAME]
    return np.asarray(np.vecdot(frames, frames).T / FRAME, np.float32)


def _levels_db(seats: list[Seat]) -> Floats:
    return np.array([seat.level_db for seat in seats], np.float32)


def _nobody(samples: Floats, acoustics: Acoustics) -> Scene:
    nothing = np.zeros((MAX_FRAMES, 0), np.float32)
    return Scene(samples, acoustics, nothing, nothing, np.zeros(0, np.float32))
