"""Decide when a problem is worth an alert, and when it counts as mended."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

# A problem that has stayed away for this long starts afresh when it returns.
_FORGOTTEN_AFTER_S = 86_400
# Each time that a problem returns, it must stay away this many times longer to count as mended.
_RELAPSE_FACTOR = 4


class Problem(NamedTuple):
    room: str  # empty for a problem of the hub's
    code: str
    name: str  # the room's
    text: str  # a sentence that gives the cause, and then the fix

    @property
    def key(self) -> tuple[str, str]:
        return self.room, self.code


class Change(NamedTuple):
    problem: Problem
    mended: bool


@dataclass(slots=True)
class Incident:
    problem: Problem
    raised: bool = False
    mendings: int = 0
    # Short spells add up, or a sensor that keeps restarting would never be reported.
    present_s: float = 0
    absent_s: float = 0


class Incidents:
    def __init__(self, after_s: float, known: Iterable[Incident] = ()) -> None:
        self._after_s = after_s
        self._all = {incident.problem.key: incident for incident in known}
        self._held_s = 0.0

    def reported(self) -> list[Incident]:
        """Those that have had an alert, and so must outlast a restart."""
        return [each for each in self._all.values() if each.raised or each.mendings]

    def keep_only(self, rooms: set[str]) -> None:
        """A retired room is not mended, and is no longer a problem."""
        self._all = {
            (room, code): incident
            for (room, code), incident in self._all.items()
            if not room or room in rooms
        }

    def update(
        self, elapsed_s: float, present: Iterable[Problem], is_gone: Callable[[Problem], bool]
    ) -> list[Change]:
        """What to tell now. Time stands still for a problem that is neither present nor gone."""
        found = {problem.key: problem for problem in present}
        waits: list[tuple[float, Incident]] = []
        for key, incident in list(self._all.items()):
            if problem := found.pop(key, None):
                incident.problem, incident.absent_s = problem, 0
                incident.present_s += elapsed_s
                if not incident.raised:
                    waits.append((self._after_s - incident.present_s, incident))
            elif is_gone(incident.problem):
                incident.absent_s += elapsed_s
                if incident.raised:
                    waits.append((self._mended_after_s(incident) - incident.absent_s, incident))
                else:
                    self._let_lapse(incident)
        self._all |= {key: Incident(problem) for key, problem in found.items()}
        return [_turn(incident) for incident in self._due(waits, elapsed_s)]

    def _mended_after_s(self, incident: Incident) -> float:
        return float(min(self._after_s * _RELAPSE_FACTOR**incident.mendings, _FORGOTTEN_AFTER_S))

    def _let_lapse(self, incident: Incident) -> None:
        if incident.absent_s >= self._after_s:
            incident.present_s = 0
            if not incident.mendings or incident.absent_s >= _FORGOTTEN_AFTER_S:
                del self._all[incident.problem.key]

    def _due(self, waits: list[tuple[float, Incident]], elapsed_s: float) -> list[Incident]:
        """Rooms that fail together are noticed one by one, so the first waits for the rest."""
        gather_s = self._after_s / 2
        due = [incident for wait_s, incident in waits if wait_s <= 0]
        more_are_near = any(0 < wait_s <= gather_s for wait_s, _ in waits)
        if due and more_are_near and self._held_s < gather_s:
            self._held_s += elapsed_s
            return []
        self._held_s = 0
        return due


def _turn(incident: Incident) -> Change:
    mended = incident.raised
    incident.raised, incident.present_s = not mended, 0
    incident.mendings += mended
    return Change(incident.problem, mended)
