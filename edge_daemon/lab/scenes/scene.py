"""A scene, and its rendering from seated voices, a room and a noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import FRAME, MAX_FRAMES, RATE, STRIDE_S
from edge_daemon.lab.corpus import Turn
from edge_daemon.lab.scenes import signals
from edge_daemon.lab.scenes.delivery import whispered
from edge_daemon.lab.scenes.rooms import POSITIONS, Room
from edge_daemon.lab.scenes.signals import SCENE, STRIDE, at_level, filtered, gain
from edge_daemon.lab.scenes.turns import TALKER_S, seconds_in_frames
from edge_daemon.lab.scenes.voices import Reader, Voice, Voices
from edge_daemon.limits import MAX_TALKERS, MAX_WINDOW_S


@dataclass(frozen=True)
class Seat:
    voice: Voice
    level_db: float
    position: int
    whispers: bool = False
    restless: bool = False  # leans and turns, so that the room's echoes change within a window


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
    seats: list[Seat]
    hidden: Floats | float = 0  # (frame,): 1 where an outburst drowns the talk

    def talkers(self, frames: int = MAX_FRAMES) -> int:
        return min(int((self.spoken_s[:frames].sum(axis=0) >= TALKER_S).sum()), MAX_TALKERS)


def taking_turns(
    rng: Generator,
    voices: Voices,
    turns: list[Turn],
    seats: dict[str, Seat],
    acoustics: Acoustics,
    noise: Floats,
    manner: Callable[[Generator, Reader, int, bool], Floats],
) -> Scene:
    names = sorted({turn.speaker for turn in turns})
    tracks = np.zeros((len(names), SCENE), np.float32)
    spoken_s = np.zeros((MAX_FRAMES, len(names)), np.float32)
    for talker, name in enumerate(names):
        reader = Reader(rng, voices, seats[name].voice)
        for turn in (turn for turn in turns if turn.speaker == name):
            start, end = int(turn.start_s * RATE), int(turn.end_s * RATE)
            whole = turn.start_s > 0 and turn.end_s < MAX_WINDOW_S
            tracks[talker, start:end] += manner(rng, reader, end - start, whole)
            spoken_s[:, talker] += seconds_in_frames(turn)
        if seats[name].whispers:
            tracks[talker] = whispered(rng, tracks[talker])
    seated = [seats[name] for name in names]
    samples = _through_room(rng, tracks, seated, acoustics.room) + noise
    return Scene(samples, acoustics, spoken_s, frame_power(tracks), seated)


def all_at_once(
    rng: Generator, voices: Voices, seats: list[Seat], acoustics: Acoustics, noise: Floats
) -> Scene:
    tracks = np.stack([voices.talk(rng, seat.voice, SCENE) for seat in seats])
    samples = at_level(_through_room(rng, tracks, seats, acoustics.room)) + noise
    spoken_s = np.full((MAX_FRAMES, len(seats)), STRIDE_S, np.float32)
    return Scene(samples, acoustics, spoken_s, frame_power(tracks), seats)


def _through_room(rng: Generator, tracks: Floats, seats: list[Seat], room: Room | None) -> Floats:
    sources: dict[int, Floats] = {}

    def add(position: int, sound: Floats) -> None:
        sources[position] = sources[position] + sound if position in sources else sound

    for track, seat in zip(tracks, seats, strict=True):
        track = track * gain(seat.level_db)
        if seat.restless and rng.random() < 0.65:
            lean = signals.wander(rng, SCENE, 1.2, rng.uniform(0.2, 0.9))
            add((seat.position + 1) % POSITIONS, track * np.sin(lean))
            track *= np.cos(lean)
        add(seat.position, track)
    if room is None or not sources:
        return sum(sources.values(), np.zeros(SCENE, np.float32))
    spectra = [signals.spectrum(sound) * room.positions[at] for at, sound in sources.items()]
    return signals.waveform(sum(spectra[1:], spectra[0]))


def somewhere(rng: Generator, noise: Floats, room: Room | None, far_share: float) -> Floats:
    """Beside the microphone, or across the room at the same level."""
    if room is None or rng.random() >= far_share:
        return noise
    return at_level(filtered(noise, room.positions[-1])) * signals.rms(noise)


def frame_power(tracks: Floats) -> Floats:
    frames = tracks.reshape(len(tracks), MAX_FRAMES + 1, STRIDE)[:, :MAX_FRAMES, :FRAME]
    return np.asarray(np.vecdot(frames, frames).T / FRAME, np.float32)


def nobody(samples: Floats, acoustics: Acoustics) -> Scene:
    nothing = np.zeros((MAX_FRAMES, 0), np.float32)
    return Scene(samples, acoustics, nothing, nothing, [])
