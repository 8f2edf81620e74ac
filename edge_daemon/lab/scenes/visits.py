"""A whole meeting in a simulated or a measured room, as the windows that a sensor would sample."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Flags, Floats, Spectra
from edge_daemon.config.schedule import Sampling
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.corpus import Corpus, Turn
from edge_daemon.lab.scenes.groups import group_turns
from edge_daemon.lab.scenes.measured_array import MeasuredRoom
from edge_daemon.lab.scenes.meeting_rooms import WINDOW, MeetingRoom, Place, heard_together
from edge_daemon.lab.scenes.signals import at_level, gain, looped
from edge_daemon.lab.scenes.turns import excerpt
from edge_daemon.lab.scenes.voices import continuous_speech

SAMPLING = Sampling()
WINDOWS = 60
# Whoever has talked this long is a participant, whether or not the sensor was listening.
PARTICIPANT_S = 5
MEASURED = "measured room"
_CROSSING_S = 5  # the least time in which a presenter crosses the room
_CLATTER_SHARE = 0.2


@dataclass(frozen=True)
class VisitPlan:
    people: int
    mount: str = "table"  # or "ceiling", "wall" or MEASURED
    conversations: int = 1
    pacing: bool = False  # whoever talks most walks to and fro
    microphones: tuple[str, ...] = ("array",)  # to hear it by: "array", "pair" or "one"
    windows: int = WINDOWS


class Material:
    def __init__(self, corpus: Corpus, split: str) -> None:
        voices = map(continuous_speech, corpus.speakers(split).values())
        self.voices = [voice for voice in voices if len(voice) > WINDOW]
        self.noises = corpus.noises(split)
        self.meetings = corpus.meetings(split)
        self.measured = corpus.root / "arrays" / split  # a corpus need not have one

    def noise(self, rng: Generator) -> Floats:
        return at_level(any_window(rng, self.noises[rng.integers(len(self.noises))]))


class Visit:
    def __init__(self, rng: Generator, material: Material, plan: VisitPlan) -> None:
        self._rng, self._material, self._windows = rng, material, plan.windows
        self._mixed = slice(1 if plan.microphones == ("one",) else None)  # of the channels
        length_s = plan.windows * SAMPLING.interval_s
        self.turns = group_turns(rng, material.meetings, plan.people, length_s, plan.conversations)
        self.room = (
            MeasuredRoom(rng, material.measured)
            if plan.mount == MEASURED
            else MeetingRoom(rng, plan.mount, plan.people)
        )
        self.seats = self.room.seats(plan.people)
        self._presenter = int(self._talked_s(length_s).argmax()) if plan.pacing else None
        if self._presenter is not None:
            assert isinstance(self.room, MeetingRoom), "nobody measured a presenter's path"
            self.seats[self._presenter] = self.room.stage()
        cast = rng.choice(len(material.voices), plan.people, replace=False)
        self._voices = [material.voices[voice] * gain(rng.uniform(-5, 5)) for voice in cast]
        self._fan, self._fan_db = self.room.by_a_wall(), -rng.uniform(12, 30)
        self._noisy = [self.room.by_a_wall(), self.room.by_a_wall()]
        # A printer or a keyboard, which makes the same noise from the same place again and again.
        self._machine = material.noise(rng) * gain(rng.uniform(-25, -12))
        self._machine_share = rng.choice([0, 0, 0, 0.5])

    def took_part(self) -> Flags:
        """(window, person): the truth at the end of each window."""
        ends_s = SAMPLING.interval_s * np.arange(self._windows) + SAMPLING.window_s
        return np.array([self._talked_s(end_s) >= PARTICIPANT_S for end_s in ends_s])

    def windows(self) -> Iterator[Floats]:
        for window in range(self._windows):
            turns = excerpt(self.turns, window * SAMPLING.interval_s, SAMPLING.window_s)
            yield self.over_background([part for turn in turns for part in self._spoken(turn)])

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

    def _spoken(self, turn: Turn) -> list[tuple[Floats, Spectra]]:
        person, samples = int(turn.speaker), np.arange(WINDOW)
        speaking = (turn.start_s * RATE <= samples) & (samples < turn.end_s * RATE)
        dry = any_window(self._rng, self._voices[person]) * speaking
        seat = self.seats[person]
        if person == self._presenter:
            return self._walked(dry, seat)
        return [(dry, seat.responses[self._rng.integers(len(seat.responses))])]

    def _walked(self, dry: Floats, stage: Place) -> list[tuple[Floats, Spectra]]:
        """Standing somewhere on the stage, or strolling along it."""
        last, pace = len(stage.responses) - 1, self._rng.choice([0, self._rng.uniform(-1, 1)])
        strolled = (
            self._rng.integers(2 * last) + pace * last * np.arange(WINDOW) / RATE / _CROSSING_S
        )
        at = np.abs(strolled % (2 * last) - last).astype(np.float32)
        shares = (np.maximum(1 - np.abs(at - step), 0) for step in range(last + 1))
        pairs = zip(shares, stage.responses, strict=True)
        return [(dry * share, response) for share, response in pairs if share.any()]

    def _talked_s(self, until_s: float) -> Floats:
        talked_s = np.zeros(len(self.seats), np.float32)
        for turn in excerpt(self.turns, 0, until_s):
            talked_s[int(turn.speaker)] += turn.end_s - turn.start_s
        return talked_s


def any_window(rng: Generator, sound: Floats) -> Floats:
    return looped(sound, int(rng.integers(len(sound))), WINDOW)
