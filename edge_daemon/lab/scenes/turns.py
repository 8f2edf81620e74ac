"""Who speaks when in one window, cut from the turn patterns of real meetings."""

from collections import defaultdict

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles
from edge_daemon.ear.shredder import MAX_FRAMES, STRIDE_S
from edge_daemon.lab.corpus import Turn
from edge_daemon.limits import MAX_WINDOW_S

# Anyone who speaks this long in a window is one of its talkers.
TALKER_S = 0.5
_BUSY = 3


def excerpt(turns: list[Turn], start_s: float, length_s: float) -> list[Turn]:
    """The turns that touch a stretch of time, timed from its start."""
    return [
        Turn(turn.speaker, max(turn.start_s - start_s, 0), min(turn.end_s - start_s, length_s))
        for turn in turns
        if turn.end_s > start_s and turn.start_s < start_s + length_s
    ]


def seconds_in_frames(turn: Turn) -> Doubles:
    """(frame,): how much of each frame of a window, with its gap, the turn covers."""
    edges_s = np.arange(MAX_FRAMES + 1) * STRIDE_S
    return np.diff(edges_s.clip(turn.start_s, turn.end_s))


def count_talkers(turns: list[Turn]) -> int:
    spoken_s: dict[str, float] = defaultdict(float)
    for turn in turns:
        spoken_s[turn.speaker] += turn.end_s - turn.start_s
    return sum(seconds >= TALKER_S for seconds in spoken_s.values())


class TurnPatterns:
    def __init__(self, meetings: list[list[Turn]]) -> None:
        self._windows = [
            excerpt(minute, offset_s, MAX_WINDOW_S)
            for turns in meetings
            for start_s in range(0, int(turns[-1].end_s) - 65, 60)
            if (minute := excerpt(turns, start_s, 65))
            for offset_s in range(0, 60, 2)
        ]
        # Half of all real windows hold one talker. Drawing the rarer counts a little more often
        # than they occur keeps them common enough to learn.
        counts = np.array([count_talkers(window) for window in self._windows])
        odds = np.bincount(counts)[counts] ** -0.25
        # A lone word too short to count is rare here: to miss a longer one is the worse error.
        lone_word = (counts == 0) & np.array([bool(window) for window in self._windows])
        self._odds = np.cumsum(np.where(lone_word, odds / 3, odds))
        self._busy = np.flatnonzero(counts >= min(_BUSY, counts.max()))

    def draw_busy(self, rng: Generator) -> list[Turn]:
        """Three talkers or more, most of whom put in only a word or two."""
        return self._windows[int(rng.choice(self._busy))]

    def draw(self, rng: Generator, conversations: int = 1) -> list[Turn]:
        picks = np.searchsorted(self._odds, rng.random(conversations) * self._odds[-1])
        return [
            Turn(f"{table}/{turn.speaker}", turn.start_s, turn.end_s)
            for table, pick in enumerate(picks)
            for turn in self._windows[pick]
        ]


def hand_over(rng: Generator, people: int) -> list[Turn]:
    """Each turn starts as the last one ends, or after a pause. One person has two turns too."""
    changes_s = np.sort(rng.uniform(0.7, MAX_WINDOW_S - 0.7, max(people - 1, 1))).tolist()
    pause_s = rng.choice([0, 0, rng.uniform(0, 0.4)])
    starts_s, ends_s = [0, *changes_s], [*(s - pause_s for s in changes_s), MAX_WINDOW_S]
    spans = enumerate(zip(starts_s, ends_s, strict=True))
    return [
        Turn(str(i % people), start_s, end_s) for i, (start_s, end_s) in spans if end_s > start_s
    ]


def question_and_answer(rng: Generator) -> list[Turn]:
    """Two people who mostly wait for each other, as on a call."""
    turns, now_s, speaker = [], -8.0, 0
    usual_turn_s, usual_gap_s = rng.uniform(1.1, 2.6), rng.uniform(0.2, 1.1)
    while now_s < MAX_WINDOW_S:
        length_s = max(usual_turn_s * rng.lognormal(0, 0.65), 0.4)
        turns.append(Turn(str(speaker), now_s, now_s + length_s))
        changes = int(rng.random() < 0.8)
        now_s += length_s + rng.gamma(2, usual_gap_s / 2) - 0.25 * changes
        speaker ^= changes
    return excerpt(turns, 0, MAX_WINDOW_S)
