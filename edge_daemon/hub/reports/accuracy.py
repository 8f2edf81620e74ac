"""How well the sensors agree with headcounts, and what to do where they don't."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

from edge_daemon.hub.history.headcounts import Check
from edge_daemon.hub.history.stored_room import StoredRoom
from edge_daemon.messages.state import Basis

_ENOUGH_CHECKS = 10
# Empty rooms are easy to get right, so they can't make up the number alone.
_ENOUGH_WITH_PEOPLE = 5
# Advice needs this many checks that show a mistake, and this share of those that could have.
_MISTAKES_FOR_ADVICE = 3
_SHARE_FOR_ADVICE = 0.2
# One too few is often just somebody who hasn't spoken yet.
_FAR_TOO_FEW = -2


class _Tally(NamedTuple):
    """What one check adds to each total, or the totals of many."""

    unknown: int = 0
    checks: int = 0
    with_people: int = 0
    error: int = 0
    absolute_error: int = 0
    in_range: int = 0
    open_ranges: int = 0
    false_vacant: int = 0
    false_occupied: int = 0
    empty_in_hold: int = 0
    empty_in_use: int = 0
    too_few_voices: int = 0
    too_few_presence: int = 0
    too_few_seats: int = 0
    too_many: int = 0


@dataclass(frozen=True)
class Accuracy:
    """Of a room, of the site, or of one kind of answer. docs/checking.md defines each field."""

    checks: int
    with_people: int
    unknown: int
    too_few: bool
    mean_error: float | None
    bias: float | None
    range_held: float | None
    open_ranges: int
    false_vacant: int
    false_occupied: int
    empty_in_hold: int


ROOM_FIELDS = "room", "name", "floor", *(field.name for field in fields(Accuracy)), "advice"

# By the total that calls for it. What stands between backticks is a command or a setting.
_ADVICE_WITH_PEOPLE = {
    "false_vacant": "It read free with people in it. Run `hushcount commission` to see whether "
    "it hears the farthest seat. If people sit quietly here, add a motion sensor.",
    "too_few_voices": "One microphone counted too few. Fit an array to size this room's groups.",
    "too_few_presence": "Groups were quiet or on a call, so nobody could be counted. Don't size "
    "this room from its figures. If calls are the cause, fit an array.",
    "too_few_seats": "It counted too few. People who don't talk are never counted. If they did "
    "talk, run `hushcount commission`, and see that it has an array in the middle of the table.",
    "too_many": "It counted too many. Run `hushcount commission` to find out whether it hears a "
    "loudspeaker or talk outside the door.",
}
# An empty room in the hold calls for none, since that is how the hold is meant to work.
_ADVICE_WHEN_EMPTY = {
    "empty_in_use": "It read in use with nobody there. Run `hushcount commission`. If the room "
    "has noisy machines, set `occupancy.quiet_work: false`.",
}

# The kinds of answer that a sensor gives. A count from release 0.3.0 has no basis.
_ANSWERS: dict[str, Callable[[Check], object]] = {
    "seats": lambda check: check.in_use and check.basis == Basis.SEATS,
    "voices": lambda check: check.in_use and check.basis == Basis.VOICES,
    "presence": lambda check: check.in_use and check.basis == Basis.PRESENCE,
    "no_basis": lambda check: check.in_use and check.basis is None,
    "hold": lambda check: check.occupied and not check.in_use,
    "vacant": lambda check: check.occupied is False,
}


def report(checks: Mapping[str, list[Check]], rooms: Mapping[str, StoredRoom]) -> dict[str, Any]:
    """Both are by the room's id."""
    rows = []
    for room in sorted(checks):
        known, total = rooms.get(room, StoredRoom(room)), _add_up(checks[room])
        about = {"room": room, "name": known.name, "floor": known.floor}
        rows.append({**about, **vars(_accuracy(total)), "advice": _advice(total)})
    every = [check for of_room in checks.values() for check in of_room]
    answers = [
        {"answer": answer, **vars(_accuracy(_add_up(found), enough_with_people=0))}
        for answer, gave_it in _ANSWERS.items()
        if (found := list(filter(gave_it, every)))
    ]
    return {"site": vars(_accuracy(_add_up(every))), "answers": answers, "rooms": rows}


def _add_up(checks: Sequence[Check]) -> _Tally:
    return _Tally(*map(sum, zip(*map(_tally, checks), strict=True)))


@lru_cache(maxsize=4096)  # most checks are like many others
def _tally(check: Check) -> _Tally:
    """Every answer is scored as it was published, so that no kind of mistake is excused."""
    if check.occupied is None:
        return _Tally(unknown=1)
    people, is_empty, in_use = check.people, check.people == 0, bool(check.in_use)
    error = (check.participants or 0) - people
    low, high = 0, 0.0
    if check.occupied:
        low, high = check.participants_low or 1, check.participants_high or inf
    too_few = in_use and error <= _FAR_TOO_FEW
    return _Tally(
        checks=1,
        with_people=not is_empty,
        error=error,
        absolute_error=abs(error),
        in_range=low <= people <= high,
        open_ranges=high == inf,
        false_vacant=not check.occupied and not is_empty,
        false_occupied=check.occupied and is_empty,
        empty_in_use=in_use and is_empty,
        empty_in_hold=check.occupied and not in_use and is_empty,
        too_few_voices=too_few and check.basis == Basis.VOICES,
        too_few_presence=too_few and check.basis == Basis.PRESENCE,
        too_few_seats=too_few and check.basis in (Basis.SEATS, None),
        too_many=in_use and 0 < people < low,
    )


def _accuracy(total: _Tally, enough_with_people: int = _ENOUGH_WITH_PEOPLE) -> Accuracy:
    def mean(value: int) -> float | None:
        return round(value / total.checks, 3) if total.checks else None

    return Accuracy(
        checks=total.checks,
        with_people=total.with_people,
        unknown=total.unknown,
        too_few=total.checks < _ENOUGH_CHECKS or total.with_people < enough_with_people,
        mean_error=mean(total.absolute_error),
        bias=mean(total.error),
        range_held=mean(total.in_range),
        open_ranges=total.open_ranges,
        false_vacant=total.false_vacant,
        false_occupied=total.false_occupied,
        empty_in_hold=total.empty_in_hold,
    )


def _advice(total: _Tally) -> list[str]:
    empty = total.checks - total.with_people
    return [
        text
        for texts, chances in (
            (_ADVICE_WITH_PEOPLE, total.with_people),
            (_ADVICE_WHEN_EMPTY, empty),
        )
        for mistake, text in texts.items()
        if getattr(total, mistake) >= max(_MISTAKES_FOR_ADVICE, _SHARE_FOR_ADVICE * chances)
    ]
