"""hushcount count"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from random import Random
from typing import Any

from edge_daemon.cli.arguments import add_model, number_between
from edge_daemon.cli.main import complain
from edge_daemon.cli.terminal import printable, silence_c_libraries
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.hardening import harden
from edge_daemon.ear.listener import Listener
from edge_daemon.ear.recording import Recording
from edge_daemon.errors import HushcountError
from edge_daemon.limits import MAX_TALKERS, MAX_WINDOW_S, MIN_WINDOW_S
from edge_daemon.protocol.failures import EndOfInput, NoSignal


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="WAV, FLAC, Ogg, MP3 or M4A; - is standard input"
    )
    parser.add_argument("--json", action="store_true", help="one JSON line a window")
    parser.add_argument(
        "--window-s",
        type=number_between(MIN_WINDOW_S, MAX_WINDOW_S),
        default=MAX_WINDOW_S,
        help="2 to 5 (default: 5)",
    )
    add_model(parser)


def main(arguments: Namespace) -> int:
    harden()
    silence_c_libraries()
    listener = Listener(Counter(arguments.model))
    status = 0
    for file in arguments.files:
        try:
            for row in _count_file(listener, file, arguments.window_s):
                print(json.dumps(row) if arguments.json else _describe(row))
        except HushcountError as error:
            complain(error)
            status = 1
    return status


def _count_file(listener: Listener, file: str, window_s: float) -> Iterator[dict[str, Any]]:
    # Seeded, so that a file always gives the same counts. The microphone never is.
    random = Random(0)
    with closing(Recording(Path(file))) as recording:
        while True:
            row = {"file": file, "start_s": round(recording.played_s, 3)}
            try:
                count = listener.count(recording, window_s, random)
            except NoSignal as deaf:
                yield row | {"talkers": None, "confidence": None, "reason": deaf.reason}
            except EndOfInput:
                return
            else:
                yield row | {"talkers": count.talkers, "confidence": round(count.confidence, 3)}


def _describe(row: dict[str, Any]) -> str:
    where = f"{printable(row['file'])}  {row['start_s']:7.1f} s"
    if row["talkers"] is None:
        return f"{where}  no signal"
    or_more = "+" if row["talkers"] == MAX_TALKERS else ""
    return f"{where}  {row['talkers']}{or_more} talking  (confidence {row['confidence']:.2f})"
