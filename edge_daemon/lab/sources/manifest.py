"""The list of every file in the corpus, with where it comes from and under which licence."""

import csv
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from edge_daemon.errors import UsageError

MANIFEST = Path(__file__).with_name("manifest.tsv")
DEBIAN = "Debian:"


@dataclass(frozen=True)
class Source:
    repository: str  # on GitHub, or DEBIAN and a package's name
    commit: str  # or the package's version
    path: str  # "archive.zip:member" reaches into a zip file


@dataclass(frozen=True)
class Entry:
    file: str  # within the corpus
    source: Source
    part: str  # which of the source's recordings, utterances or directions; see `conversion`
    start_s: float
    seconds: float | None  # a longer source is cut to this


def read_manifest(path: Path) -> list[Entry]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        try:
            return [_entry(row) for row in rows]
        except (csv.Error, KeyError, TypeError, ValueError):
            raise UsageError(
                f"{path}, line {rows.line_num}: expected a relative file, repository, commit, "
                "path, part, start_s and seconds, between tabs and under those headings."
            ) from None


def _entry(row: dict[str, str]) -> Entry:
    file = PurePosixPath(row["file"])
    if file.is_absolute() or ".." in file.parts or not file.suffix or None in row.values():
        raise ValueError
    source = Source(row["repository"], row["commit"], row["path"])
    seconds = float(row["seconds"]) if row["seconds"] else None
    return Entry(row["file"], source, row["part"], float(row["start_s"] or 0), seconds)
