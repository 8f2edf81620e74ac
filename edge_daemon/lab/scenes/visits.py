"""A whole meeting in a simulated or a measured room, as the windows that a sensor would sample."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.signal import butter, sosfilt

from edge_daemon.array_types import Doubles, Flags, Floats, Spectra
from edge_daemon.config.schedule import Sampling
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.corpus import Corpus, Turn
from edge_daemon.lab.scenes.groups import group_turns, talked_s
from edge_daemon.lab.scenes.measured_array import MeasuredRoom
from edge_daemon.lab.scenes.meeting_rooms import WINDOW, MeetingRoom, Place, heard_together
from edge_daemon.lab.scenes.real_meeting import RealMeeting
from edge_daemon.lab.scenes.signals import at_level, gain, looped
from edge_daemon.lab.scenes.turns import excerpt
from edge_daemon.lab.scenes.voices import continuous_speech

SAMPLING = Sampling()
WINDOWS = 60
# Whoever has talked this long is a participant, whether or not the sensor was listening.
PARTICIPANT_S = 5
MEASURED = "measured room"
CROSSING_S = 5  # the least time in which a presenter crosses the room
_CLATTER_SHARE = 0.2
TURNING_HAT, _TURNED_SHARE = "respeaker-4-hat", 1 / 3


@dataclass(frozen=True)
class VisitPlan:
    people: int
    mount: str = "table"  # or "ceiling", "wall", "stand" (at head height) or MEASURED
    conversations: int = 1
    pacing: bool = False  # whoever talks most walks to and fro
    microphones: tuple[str, ...] = ("array",)  # to hear it by: "array", "pair" or "one"
    callers: int = 0  # who share the talk, through the screen's loudspeaker
    turning: bool = False  # the array is a HAT, some of whose windows begin on its third channel
    real: bool = False  # the talk is a real meeting's, whose size `people` must be
    dead: bool = False  # the room has next to no echoes, and its fan is faint
    windows: int = WINDOWS
    lean_m: float = 0.1  # each way, between turns
    postures: int = 3

    @property
    def talk(self) -> str:
        if self.real:
            return "real"
        return "pacing" if self.pacing else "split" if self.conversations > 1 else "orderly"


class Material:
    def __init__(self, corpus: Corpus, split: str, most_speakers: int | None = None) -> None:
        speakers = list(corpus.speakers(split).values())
        step = -(-len(speakers) // (most_speakers or len(speakers)))
        voices = map(continuous_speech, speakers[::step])
        self.voices = [voice for voice in voices if len(voice) > WINDOW]
        self.noises = corpus.noises(split)
        self.meetings = corpus.meetings(split)
        self.measured = corpus.root / "arrays" / split  # a corpus need not have one
        self.real_meeting = RealMeeting.find(corpus)

    def noise(self, rng: Generator) -> Floats:
        return at_level(any_window(rng, self.noises[rng.integers(len(self.noises))]))


class Visit:
    def __init__(self, rng: Generator, material: Material, plan: VisitPlan) -> None:
        self._rng, self._material, self._plan = rng, material, plan
        self._mixed = slice(1 if plan.microphones == ("one",) else None)  # of the channels
        self._real = material.real_meeting if plan.real else None
        self._talkers, length_s = plan.people + plan.callers, plan.windows * SAMPLING.interval_s
        self._starts_s = SAMPLING.interval_s * np.arange(plan.windows, dtype=float)
        if self._real:
            self.turns = self._real.turns
            self._starts_s += rng.uniform(0, SAMPLING.interval_s - SAMPLING.window_s)
            self._starts_s = self._starts_s[: int(self._real.length_s / SAMPLING.interval_s)]
        else:
            self.turns = group_turns(
                rng, material.meetings, self._talkers, length_s, plan.conversations
            )
        self.room: MeasuredRoom | MeetingRoom
        self.screen = self._presenter = None
        if plan.mount == MEASURED:
            self.room = MeasuredRoom(rng, material.measured)
            self.seats = self.room.seats(plan.people)
        else:
            array = TURNING_HAT if plan.turning else None
            self.room = MeetingRoom(rng, plan.mount, plan.people, array, plan.dead)
            self.screen = self.room.screen() if plan.callers else None
            self.seats = self.room.seats(plan.people, plan.lean_m, plan.postures, self.screen)
            if plan.pacing:
                self._presenter = int(self._talked_s(0 * self._starts_s)[-1].argmax())
                self.seats[self._presenter] = self.room.stage()
        cast = rng.choice(len(material.voices), self._talkers, replace=False)
        self._voices = [material.voices[voice] * gain(rng.uniform(-5, 5)) for voice in cast]
        if plan.callers:
            band_hz = rng.uniform(100, 300), rng.choice([3400, 7000, 7000])
            cone = butter(4, band_hz, "bandpass", output="sos", fs=RATE).astype(np.float32)
            self._voices[plan.people :] = [sosfilt(cone, v) for v in self._voices[plan.people :]]
        self._fan, self._fan_db = self.room.by_a_wall(), -rng.uniform(12, 30) - 10 * plan.dead
        self._noisy = [self.room.by_a_wall(), self.room.by_a_wall()]
        # A printer or a keyboard, which makes the same noise from the same place again and again.
        self._machine = material.noise(rng) * gain(rng.uniform(-25, -12))
        self._machine_share = rng.choice([0, 0, 0, 0.5])

    def took_part(self) -> Flags:
        """(window, person): the truth at the end of each window."""
        return self._talked_s(0 * self._starts_s) >= PARTICIPANT_S

    def sampled_s(self) -> Doubles:
        """(window, person): how long each talks in each window."""
        return self._talked_s(self._starts_s)

    def windows(self) -> Iterator[Floats]:
        for start_s in self._starts_s:
            turns = excerpt(self.turns, start_s, SAMPLING.window_s)
            spoken = [part for turn in turns for part in self._spoken(turn, start_s)]
            sound = self.over_background(spoken)
            turned = self._plan.turning and self._rng.random() < _TURNED_SHARE
            yield np.roll(sound, 2, axis=1) if turned else sound

    def over_background(self, sounds: list[tuple[Floats, Spectra]]) -> Floats:
        rng = self._rng
        air = np.convolve(rng.standard_normal(WINDOW, np.float32), 0.85 ** np.arange(40), "same")
        sounds = [*sounds, (at_level(air.astype(np.float32), self._fan_db), self._fan.responses[0])]
        if rng.random() < _CLATTER_SHARE:
            clatter = self._material.noise(rng) * gain(rng.uniform(-25, -8))
            sounds.append((clatter, self._noisy[rng.integers(2)].responses[0]))
        if rng.random() < self._machine_share:
            sounds.append((any_window(rng, self._machine), self._noisy[0].responses[0]))
        heard = heard_together([(dry, response[self._mixed]) for dry, response in sounds])
        sound = heard + rng.standard_normal(heard.shape, np.float32) * gain(self._fan_db - 15)
        return np.asarray(0.02 * sound, np.float32)

    def _spoken(self, turn: Turn, start_s: float) -> list[tuple[Floats, Spectra]]:
        person, samples = int(turn.speaker), np.arange(WINDOW)
        speaking = (turn.start_s * RATE <= samples) & (samples < turn.end_s * RATE)
        if self._real:
            dry = self._real.voice(person, round(start_s * RATE), WINDOW) * speaking
        else:
            dry = any_window(self._rng, self._voices[person]) * speaking
        seat = self.screen if self.screen and person >= len(self.seats) else self.seats[person]
        if person == self._presenter:
            return self._walked(dry, seat)
        return [(dry, seat.responses[self._rng.integers(len(seat.responses))])]

    def _walked(self, dry: Floats, stage: Place) -> list[tuple[Floats, Spectra]]:
        """Standing somewhere on the stage, or strolling along it."""
        last, pace = len(stage.responses) - 1, self._rng.choice([0, self._rng.uniform(-1, 1)])
        strolled = (
            self._rng.integers(2 * last) + pace * last * np.arange(WINDOW) / RATE / CROSSING_S
        )
        at = np.abs(strolled % (2 * last) - last).astype(np.float32)
        shares = (np.maximum(1 - np.abs(at - step), 0) for step in range(last + 1))
        pairs = zip(shares, stage.responses, strict=True)
        return [(dry * share, response) for share, response in pairs if share.any()]

    def _talked_s(self, starts_s: Doubles) -> Doubles:
        """(window, person in the room): from each of these times to its window's end."""
        ends_s = self._starts_s + SAMPLING.window_s
        return talked_s(self.turns, self._talkers, starts_s, ends_s)[:, : self._plan.people]


def any_window(rng: Generator, sound: Floats) -> Floats:
    return looped(sound, int(rng.integers(len(sound))), WINDOW)
