"""CSV that a spreadsheet opens as it was meant, and never runs."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"\s*[=+@-]")
# A spreadsheet set to another separator would start a cell here.
_FORMULA_AFTER_SEPARATOR = re.compile(r"(?<=[;\t])(?=[\s\"]*[=+@-])")


def as_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([header, *([_cell(value) for value in row] for row in rows)])
    # Without the byte order mark, Excel takes UTF-8 for the local code page.
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, str) or re.fullmatch(r"-\d+", value):
        return value
    value = _FORMULA_AFTER_SEPARATOR.sub("'", value)
    return f"'{value}" if _FORMULA.match(value) else value
