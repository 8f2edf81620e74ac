"""Text for a terminal: other people's words made harmless, and aligned columns."""

import logging
import os
import sys
import unicodedata
from collections.abc import Sequence


def printable(text: object) -> str:
    """Control characters could move the cursor or forge a line, so they are spelt out."""
    return "".join(
        character.encode("unicode_escape").decode()
        if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") or _is_bidi(character)
        else character
        for character in str(text)
    )


def columns(rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (w - _width(cell)) for cell, w in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def print_columns(rows: Sequence[Sequence[object]]) -> None:
    print("\n".join(columns(rows)))


def print_finding(verdict: str, part: str, finding: object) -> None:
    print(f"{verdict:<5} {part:<11} {printable(finding)}", flush=True)


def silence_c_libraries() -> None:
    """ALSA and PortAudio complain on descriptor 2 at every retry. Keep it for Python alone."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    logging.basicConfig(format="%(message)s", force=True)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)


def _is_bidi(character: str) -> bool:
    return "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )
