"""The validation set's real meeting, cut by its turns so that each speaker can have a seat."""

from pathlib import Path

import numpy as np

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.corpus import Corpus, Turn, read_mono, read_turns
from edge_daemon.lab.scenes.signals import rms


class RealMeeting:
    @classmethod
    def find(cls, corpus: Corpus) -> "RealMeeting | None":
        """A corpus need not have one."""
        parts = sorted(corpus.root.glob("meetings-validation/ES*.flac"))
        return cls(parts) if parts else None

    def __init__(self, parts: list[Path]) -> None:
        sounds, named, self.length_s = [], [], 0.0
        for part in parts:
            named += [
                Turn(turn.speaker, self.length_s + turn.start_s, self.length_s + turn.end_s)
                for turn in read_turns(part.with_suffix(".rttm"))
            ]
            sounds.append(read_mono(part))
            self.length_s += len(sounds[-1]) / RATE
        names = sorted({turn.speaker for turn in named})
        self.people = len(names)
        self.turns = [Turn(str(names.index(t.speaker)), t.start_s, t.end_s) for t in named]
        self.sound = np.concatenate(sounds)
        # The voices are mixed, so where they overlap all the sound goes to whoever began last.
        self._speaker = np.full(len(self.sound), -1, np.int8)
        for turn in self.turns:
            self._speaker[round(turn.start_s * RATE) : round(turn.end_s * RATE)] = int(turn.speaker)
        self._talk_rms = rms(self.sound[self._speaker >= 0])

    def voice(self, person: int, start: int, samples: int) -> Floats:
        """One person's share of a stretch. All the talk together has an RMS of 1."""
        stretch = slice(start, start + samples)
        return np.asarray(self.sound[stretch] * (self._speaker[stretch] == person) / self._talk_rms)
