"""Put any number of changes into one short message.

It gives no time, since a room that fails while it is paused was last heard as the pause began.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from edge_daemon.hub.alerts.incidents import Change, Problem

_MOST_NAMES = 10
_MOST_PARAGRAPHS = 12


class Alert(NamedTuple):
    title: str  # holds no room's name, because Teams reads a title as Markdown
    body: str
    kind: str  # one of Apprise's types


def word(site: str, changes: Sequence[Change]) -> Alert:
    by_cause: dict[tuple[bool, str], list[Problem]] = defaultdict(list)
    # What is broken comes first, and the hub before the rooms.
    for problem, mended in sorted(changes, key=lambda change: (change.mended, change.problem)):
        by_cause[mended, _cause(problem)].append(problem)
    paragraphs = [_paragraph(problems, mended) for (mended, _), problems in by_cause.items()]
    if len(paragraphs) > _MOST_PARAGRAPHS:
        paragraphs[_MOST_PARAGRAPHS:] = ["There is more. The hub's Health page has every problem."]
    mended_count = sum(change.mended for change in changes)
    new_count = len(changes) - mended_count
    counts = [
        f"{count:,} {'problem' if count == 1 else 'problems'} {what}"
        for count, what in ((new_count, "found"), (mended_count, "mended"))
        if count
    ]
    kind = "failure" if new_count else "success"
    return Alert(_title(site, ", ".join(counts)), "\n\n".join(paragraphs), kind)


def trial(site: str) -> Alert:
    body = "This is a test. The hub's alerts will reach you here."
    return Alert(_title(site, "a test"), body, "info")


def _title(site: str, subject: str) -> str:
    return f"hushcount at {site}: {subject}"


def _paragraph(problems: list[Problem], mended: bool) -> str:
    first = problems[0]
    names = ", ".join(_name(problem) for problem in problems[:_MOST_NAMES])
    if len(problems) > _MOST_NAMES:
        names += f" and {len(problems) - _MOST_NAMES:,} more"
    if mended:
        return f"Mended: {names}. The problem was: {_cause(first)}."
    if len(problems) == 1:
        return f"{names}: {first.text}"
    example = f"{_name(first)}: {first.text}"  # since a fix may hold the room's own paths
    return f"{len(problems):,} rooms have the same problem: {names}.\n\n{example}"


def _name(problem: Problem) -> str:
    if not problem.room:
        return "The hub"
    return problem.room if problem.name == problem.room else f"{problem.name} ({problem.room})"


def _cause(problem: Problem) -> str:
    return problem.text.partition(". ")[0].removesuffix(".")
