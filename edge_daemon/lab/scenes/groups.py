"""Simulated groups of 1 to 10, made by reassigning and overlaying real meetings' turns."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles
from edge_daemon.lab.corpus import Corpus, Turn
from edge_daemon.lab.scenes.turns import TALKER_S, excerpt
from edge_daemon.limits import MAX_TALKERS

_GROUPS_FITTED = 200
_GROUP_S = 600
_TICK_S = 0.05
_ROUND_TURN_S = 12


def group_turns(
    rng: Generator, meetings: list[list[Turn]], people: int, length_s: float, conversations: int = 1
) -> list[Turn]:
    """Speakers are named "0" upwards."""
    turns = []
    for members in np.array_split(np.arange(people), conversations):
        long_enough = [m for m in meetings if m[-1].end_s - m[0].start_s > length_s] or meetings
        meeting = long_enough[rng.integers(len(long_enough))]
        spare_s = max(meeting[-1].end_s - meeting[0].start_s - length_s, 0)
        real = excerpt(meeting, meeting[0].start_s + rng.uniform(0, spare_s), length_s)
        turns += _reassigned(rng, real, members.tolist())
    return sorted(turns, key=lambda turn: turn.start_s)


def turns_in_a_round(rng: Generator, people: int, length_s: float) -> list[Turn]:
    """All speak in order, for about as long as one another, and nobody interrupts."""
    usual_s = _ROUND_TURN_S * rng.lognormal(0, 0.7)
    lengths_s = usual_s * rng.uniform(0.5, 1.5, int(2 * length_s / usual_s) + 1)
    spans_s = pairwise([0, *np.cumsum(lengths_s)])
    return [Turn(str(number % people), *span_s) for number, span_s in enumerate(spans_s)]


def talked_s(turns: list[Turn], people: int, starts_s: Doubles, ends_s: Doubles) -> Doubles:
    """(stretch, person): how long each of a group talks in each stretch of time."""
    spoken = [(int(turn.speaker), turn.start_s, turn.end_s) for turn in turns]
    person, began_s, ended_s = np.reshape(spoken, (-1, 3)).T
    overlaps_s = np.minimum(ended_s, ends_s[:, None]) - np.maximum(began_s, starts_s[:, None])
    return np.asarray(np.maximum(overlaps_s, 0) @ (person[:, None] == np.arange(people)))


def _reassigned(rng: Generator, turns: list[Turn], members: list[int]) -> list[Turn]:
    """A small group's members each play several speakers; a large one's share a speaker's part."""
    speakers = rng.permutation(sorted({turn.speaker for turn in turns})).tolist()
    players = {
        speaker: members[i % len(members) :: len(speakers)] if len(members) > len(speakers)
        else [members[i % len(members)]]
        for i, speaker in enumerate(speakers)
    }  # fmt: skip
    playing: dict[str, int] = {}
    paused_at: dict[str, float] = {}
    free_at = dict.fromkeys(members, 0.0)
    reassigned = []
    for turn in turns:
        if turn.start_s - paused_at.get(turn.speaker, -np.inf) > 2:
            playing[turn.speaker] = int(rng.choice(players[turn.speaker]))
        person, paused_at[turn.speaker] = playing[turn.speaker], turn.end_s
        if turn.end_s > free_at[person]:  # nobody talks over themselves
            reassigned.append(Turn(str(person), max(turn.start_s, free_at[person]), turn.end_s))
            free_at[person] = turn.end_s
    return reassigned


def fit_turn_taking(corpus: Corpus, seed: int, path: Path) -> None:
    """Write P(talkers in a window with talk | size of the group), for each window length."""
    rng, meetings = np.random.default_rng(seed), corpus.meetings("train")
    tables: dict[int, list[list[float]]] = {seconds: [] for seconds in (2, 3, 4, 5)}
    for people in range(1, MAX_TALKERS + 1):
        talking = np.zeros((people, _GROUPS_FITTED, round(_GROUP_S / _TICK_S)), bool)
        for group in range(_GROUPS_FITTED):
            for turn in group_turns(rng, meetings, people, _GROUP_S):
                ticks = slice(round(turn.start_s / _TICK_S), round(turn.end_s / _TICK_S))
                talking[int(turn.speaker), group, ticks] = True
        for seconds, table in tables.items():
            windows = talking.reshape(people, -1, round(seconds / _TICK_S))
            talkers = (windows.sum(axis=2) * _TICK_S >= TALKER_S).sum(axis=0)
            counts = np.bincount(talkers, minlength=MAX_TALKERS + 1)[1:]
            table.append((counts / counts.sum()).round(4).tolist())
    path.write_text(json.dumps({"talkers": tables}, separators=(",", ":")) + "\n")
