"""hushcount count"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge_daemon.cli.arguments import add_model, number_between
from edge_daemon.cli.main import complain
from edge_daemon.cli.terminal import printable, silence_c_libraries
from edge_daemon.ear.counter import Counter
from edge_daemon.ear.file_counts import count_file
from edge_daemon.ear.hardening import harden
from edge_daemon.ear.listener import Listener
from edge_daemon.errors import HushcountError
from edge_daemon.limits import MAX_TALKERS, MAX_WINDOW_S, MIN_WINDOW_S
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import NoSignal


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
            for start_s, count in count_file(listener, Path(file), arguments.window_s):
                print((_as_json if arguments.json else _as_text)(file, start_s, count))
        except HushcountError as error:
            complain(error)
            status = 1
    return status


def _as_json(file: str, start_s: float, count: Count | None) -> str:
    row = {"file": file, "start_s": round(start_s, 3)}
    if not count:
        return json.dumps(row | {"talkers": None, "confidence": None, "reason": NoSignal.reason})
    return json.dumps(row | {"talkers": count.talkers, "confidence": round(count.confidence, 3)})


def _as_text(file: str, start_s: float, count: Count | None) -> str:
    where = f"{printable(file)}  {start_s:7.1f} s"
    if not count:
        return f"{where}  no signal"
    or_more = "+" if count.talkers == MAX_TALKERS else ""
    return f"{where}  {count.talkers}{or_more} talking  (confidence {count.confidence:.2f})"
