"""From states and summaries to quarter-hour figures, with no second counted twice."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from edge_daemon.limits import MAX_TALKERS
from edge_daemon.messages.state import Basis, State
from edge_daemon.messages.summary import PERIOD_S, Summary

# The high end of a range that is open, or that was not sent.
OPEN_ENDED = MAX_TALKERS
# A summary gives tenths of a minute, so it can seem this much fuller than the same states.
_ROUNDING_S = 3


class Figures(NamedTuple):
    """Of one room, for a quarter of an hour or a part of one.

    The sums and peaks of group sizes are over `counted_s`, so they leave out `presence` time.
    Use from release 0.3.0 has no basis: it is in `in_use_s`, and in none of the last three.
    """

    heard_s: int = 0
    in_use_s: int = 0
    person_s: int = 0  # participants, times seconds
    high_s: int = 0  # the same for the high end of their range
    peak: int = 0
    peak_high: int = 0
    includes_hold: int = 0  # 1 only in stored rows that came from a 0.2.0 sensor's summaries
    seats_s: int = 0
    voices_s: int = 0
    presence_s: int = 0
    no_sign_s: int = 0  # at least this much of `heard_s` had no hint of anybody

    @property
    def counted_s(self) -> int:
        """The time in use in which people could be counted."""
        return self.in_use_s - self.presence_s


class Account(NamedTuple):
    """Figures, and the seconds of the quarter that they tell of: bit n is second n."""

    covered: int
    figures: Figures

    def coverage(self) -> tuple[int, str | None]:
        """As it is stored: the last second's end, and the gaps before it, such as "0-40,60-90"."""
        until = self.covered.bit_length()
        if self.covered == _seconds(0, until):
            return until, None
        gaps = re.finditer("0+", f"{self.covered:b}"[::-1])
        return until, ",".join(f"{gap.start()}-{gap.end()}" for gap in gaps)

    def to_list(self) -> list[Any]:
        return [*self.coverage(), *self.figures]

    @classmethod
    def from_stored(cls, until: int, gaps: str | None, *figures: int) -> "Account":
        covered = _seconds(0, until)
        for gap in gaps.split(",") if gaps else ():
            begin, end = gap.split("-")
            covered &= ~_seconds(int(begin), int(end))
        return cls(covered, Figures(*figures))


class Part(NamedTuple):
    room: str
    quarter: int
    account: Account
    # Set only if no sensor had yet agreed with the hub's clock: how far ahead this one's was.
    disputed_s: int | None = None


def merged(so_far: Account | None, new: Account) -> Account:
    """Both accounts, less whatever they might share in the seconds that both cover.

    This one rule keeps the fuller of two accounts, and disposes of repeated summaries, of a write
    that is tried again, and of a clock that steps back. It never gives more use than there was.
    """
    if so_far is None:
        return new
    shared_s = (so_far.covered & new.covered).bit_count()
    gained_s = new.figures.heard_s - min(shared_s, so_far.figures.heard_s, new.figures.heard_s)
    if gained_s <= min(shared_s, _ROUNDING_S):
        return so_far
    one, other = so_far.figures, new.figures
    no_sign_s = one.no_sign_s + other.no_sign_s - min(shared_s, one.no_sign_s, other.no_sign_s)
    if shared_s:
        less, other = sorted((one, other), key=lambda f: (f.in_use_s, f.heard_s))
        one = _portion(less, max(less.in_use_s - shared_s, 0))
    figures = Figures(
        so_far.figures.heard_s + gained_s,
        one.in_use_s + other.in_use_s,
        one.person_s + other.person_s,
        one.high_s + other.high_s,
        max(one.peak, other.peak),
        max(one.peak_high, other.peak_high),
        max(one.includes_hold, other.includes_hold),
        one.seats_s + other.seats_s,
        one.voices_s + other.voices_s,
        one.presence_s + other.presence_s,
        no_sign_s,
    )
    return Account(so_far.covered | new.covered, figures)


def spread(figures: Figures, begin: int, end: int) -> Iterator[tuple[int, Account]]:
    """By quarter. A span that crosses into another quarter is shared in proportion."""
    heard_s, in_use_s = figures.heard_s, figures.in_use_s
    while begin < end and heard_s:
        quarter = begin - begin % PERIOD_S
        until = min(end, quarter + PERIOD_S)
        if heard_here := heard_s * (until - begin) // (end - begin):
            in_use_here = in_use_s * heard_here // heard_s
            here = _part(figures, heard_here, in_use_here)
            yield quarter, Account(_seconds(begin - quarter, until - quarter), here)
            heard_s, in_use_s = heard_s - heard_here, in_use_s - in_use_here
        begin = until


def spread_surely(figures: Figures, begin: int, end: int) -> Iterator[tuple[int, Account]]:
    """The same, but each quarter gets only the use and the vacancy that can lie in no other."""
    vacant_s = figures.heard_s - figures.in_use_s
    for quarter in range(begin - begin % PERIOD_S, end, PERIOD_S):
        first, until = max(begin - quarter, 0), min(end - quarter, PERIOD_S)
        elsewhere_s = (end - begin) - (until - first)
        in_use_s = max(figures.in_use_s - elsewhere_s, 0)
        if heard_s := in_use_s + max(vacant_s - elsewhere_s, 0):
            yield quarter, Account(_seconds(first, until), _part(figures, heard_s, in_use_s))


def moved(quarter: int, account: Account, by_s: int) -> Iterator[tuple[int, Account]]:
    first = (account.covered & -account.covered).bit_length() - 1
    shifted = quarter + by_s
    return spread(account.figures, shifted + first, shifted + account.covered.bit_length())


def figures_of_state(state: State, seconds: int) -> Figures:
    occupancy = state.occupancy
    if occupancy.in_use is None or not state.heard:
        return Figures()
    if not occupancy.in_use:
        return Figures(seconds, no_sign_s=seconds * state.no_sign)
    if occupancy.basis == Basis.PRESENCE:
        return Figures(seconds, seconds, presence_s=seconds)
    people = occupancy.participants or 1
    high = max(occupancy.participants_high or OPEN_ENDED, people)
    return Figures(
        heard_s=seconds,
        in_use_s=seconds,
        person_s=seconds * people,
        high_s=seconds * high,
        peak=people,
        peak_high=high,
        seats_s=seconds * (occupancy.basis == Basis.SEATS),
        voices_s=seconds * (occupancy.basis == Basis.VOICES),
    )


def figures_of_summary(summary: Summary) -> Figures:
    if summary.minutes_in_use is None:
        return Figures()
    known = summary.minutes_known
    heard_s = min(round(60 * known), int(summary.end) - int(summary.start))
    in_use_s = min(round(60 * summary.minutes_in_use), heard_s)
    if not in_use_s:
        return Figures(heard_s, no_sign_s=heard_s * summary.no_sign)
    # Each was rounded by itself, so they are scaled to add up.
    seats, voices = summary.minutes_seats or 0, summary.minutes_voices or 0
    total = seats + voices + (summary.minutes_presence or 0)
    counted_s = round(in_use_s * ((seats + voices) / total)) if total else in_use_s
    if not counted_s:
        return Figures(heard_s, in_use_s, presence_s=in_use_s)
    seats_s = round(in_use_s * (seats / total)) if total else 0
    peak = summary.peak or 1
    peak_high = max(summary.peak_high or OPEN_ENDED, peak)
    # Release 0.3.0 sends only `mean`, which takes in the vacant minutes, and `peak_high`.
    group = summary.mean_group or (summary.mean or 0) * known / (summary.minutes_occupied or known)
    group = min(max(group, 1), peak)
    high = min(max(summary.mean_high or peak_high, group), peak_high)
    return Figures(
        heard_s=heard_s,
        in_use_s=in_use_s,
        person_s=round(counted_s * group),
        high_s=round(counted_s * high),
        peak=peak,
        peak_high=peak_high,
        seats_s=seats_s,
        voices_s=counted_s - seats_s if total else 0,
        presence_s=in_use_s - counted_s,
    )


def _part(whole: Figures, heard_s: int, in_use_s: int) -> Figures:
    part = _portion(whole, in_use_s)
    if heard_s == whole.heard_s:
        return part
    # Any hint may lie in this part.
    no_sign_s = max(whole.no_sign_s - (whole.heard_s - heard_s), 0)
    return part._replace(heard_s=heard_s, no_sign_s=no_sign_s)


def _portion(whole: Figures, in_use_s: int) -> Figures:
    """So much of its use, with the same means and bases."""
    if in_use_s == whole.in_use_s:
        return whole
    presence_s = whole.presence_s * in_use_s // whole.in_use_s
    if not (counted_s := in_use_s - presence_s):
        return Figures(whole.heard_s, in_use_s, presence_s=presence_s)

    def share(value: int) -> int:
        return value * counted_s // whole.counted_s

    return whole._replace(
        in_use_s=in_use_s,
        person_s=share(whole.person_s),
        high_s=share(whole.high_s),
        seats_s=share(whole.seats_s),
        voices_s=share(whole.seats_s + whole.voices_s) - share(whole.seats_s),
        presence_s=presence_s,
    )


def _seconds(begin: int, end: int) -> int:
    return (1 << end) - (1 << begin)
