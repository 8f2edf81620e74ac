"""From states and summaries to quarter-hour figures, with no second counted twice."""

import logging
import threading
from collections.abc import Iterator
from typing import NamedTuple

from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import State
from edge_daemon.messages.summary import PERIOD_S, Summary

log = logging.getLogger(__name__)

# The high end of a range that is open, or that was not sent.
OPEN_ENDED = MAX_TALKERS
MAX_UNWRITTEN = 200_000


class Figures(NamedTuple):
    """Of one room, for a quarter of an hour or a part of one that ends at `counted_until`."""

    heard_s: int
    in_use_s: int
    person_s: int  # participants, times seconds in use
    high_s: int  # the same for the high end of their range
    peak: int
    peak_high: int
    includes_hold: int  # 1 only in stored rows that came from a 0.2.0 sensor's summaries
    counted_until: int


class Part(NamedTuple):
    room: str
    begin: int
    figures: Figures

    @property
    def quarter(self) -> int:
        return self.begin - self.begin % PERIOD_S


def extended(so_far: Figures | None, part: Part) -> Figures:
    """Only time after `counted_until` is added.

    This one rule disposes of repeated summaries, of a summary of what the states already told,
    of a write that is tried again, and of a clock that steps back.
    """
    new = part.figures
    if so_far is None:
        return new
    if part.begin < so_far.counted_until:
        return so_far
    return Figures(
        so_far.heard_s + new.heard_s,
        so_far.in_use_s + new.in_use_s,
        so_far.person_s + new.person_s,
        so_far.high_s + new.high_s,
        max(so_far.peak, new.peak),
        max(so_far.peak_high, new.peak_high),
        max(so_far.includes_hold, new.includes_hold),
        new.counted_until,
    )


def parts_of_state(room: str, state: State, begin: int, end: int) -> Iterator[Part]:
    """The state stands for this span, which may cross into another quarter."""
    if (in_use := state.occupancy.in_use) is None:
        return
    people = high = 0
    if in_use:
        people = state.occupancy.participants or 1
        high = max(state.occupancy.participants_high or OPEN_ENDED, people)
    while begin < end:
        until = min(end, begin - begin % PERIOD_S + PERIOD_S)
        seconds = until - begin
        sums = seconds, seconds * in_use, seconds * people, seconds * high
        yield Part(room, begin, Figures(*sums, people, high, 0, until))
        begin = until


def parts_of_summary(room: str, summary: Summary, clock_error_s: float) -> Iterator[Part]:
    """Nothing if the room was never known."""
    if summary.minutes_in_use is None:
        return
    shift = PERIOD_S * round(clock_error_s / PERIOD_S)
    begin, end = int(summary.start) - shift, int(summary.end) - shift
    known = summary.minutes_known
    heard_s = min(round(60 * known), end - begin)
    in_use_s = min(round(60 * summary.minutes_in_use), heard_s)
    peak = high = person_s = 0
    if in_use_s:
        peak = summary.peak or 1
        high = max(summary.peak_high or OPEN_ENDED, peak)
        # `mean` takes in the vacant minutes, in which it is 0.
        group = (summary.mean or 0) * known / (summary.minutes_occupied or known)
        person_s = round(in_use_s * min(max(group, 1), peak))
    if heard_s:
        sums = heard_s, in_use_s, person_s, in_use_s * high
        yield Part(room, begin, Figures(*sums, peak, high, 0, end))


class HistoryBuffer:
    """What is not yet in the database. The feed's thread adds, and the recorder's drains."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._states: dict[tuple[str, int], Part] = {}
        self._summaries: dict[tuple[str, int], Part] = {}
        self._overflowed = False

    @property
    def holds_summaries(self) -> bool:
        return bool(self._summaries)

    def add_state(self, room: str, state: State, begin: int, end: int) -> None:
        with self._lock:
            for part in parts_of_state(room, state, begin, end):
                key = room, part.quarter
                if earlier := self._states.get(key):
                    self._states[key] = Part(room, earlier.begin, extended(earlier.figures, part))
                elif self._has_space():
                    self._states[key] = part

    def add_summary(self, room: str, summary: Summary, clock_error_s: float) -> None:
        with self._lock:
            for part in parts_of_summary(room, summary, clock_error_s):
                if self._has_space():
                    self._summaries.setdefault((room, part.begin), part)

    def drain(self) -> list[Part]:
        """States come first, so that a summary only fills time that they left."""
        with self._lock:
            states, summaries = self._states, self._summaries
            self._states, self._summaries, self._overflowed = {}, {}, False
        return [*states.values(), *sorted(summaries.values())]

    def _has_space(self) -> bool:
        full = len(self._states) + len(self._summaries) >= MAX_UNWRITTEN
        if full and not self._overflowed:
            self._overflowed = True
            log.warning("Too much history is waiting for the database; newer time stays unknown.")
        return not full
