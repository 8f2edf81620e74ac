"""Who speaks when in one window, cut from the turn patterns of real meetings."""

from collections import defaultdict

import numpy as np
from numpy.random import Generator

from edge_daemon.lab.corpus import Turn
from edge_daemon.limits import MAX_WINDOW_S

# Anyone who speaks this long in a window is one of its talkers.
TALKER_S = 0.5


def excerpt(turns: list[Turn], start_s: float, length_s: float) -> list[Turn]:
    """The turns that touch a stretch of time, timed from its start."""
    return [
        Turn(turn.speaker, max(turn.start_s - start_s, 0), min(turn.end_s - start_s, length_s))
        for turn in turns
        if turn.end_s > start_s and turn.start_s < start_s + length_s
    ]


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
        # Half of all real windows hold one talker. Drawing each count by the square root of its
        # share keeps the rarer ones common enough to learn.
        counts = np.array([count_talkers(window) for window in self._windows])
        self._odds = np.cumsum(np.bincount(counts)[counts] ** -0.5)

    def draw(self, rng: Generator, conversations: int = 1) -> list[Turn]:
        picks = np.searchsorted(self._odds, rng.random(conversations) * self._odds[-1])
        return [
            Turn(f"{table}/{turn.speaker}", turn.start_s, turn.end_s)
            for table, pick in enumerate(picks)
            for turn in self._windows[pick]
        ]
