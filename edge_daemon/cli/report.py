"""hushcount report"""

import sys
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from edge_daemon.cli.terminal import print_columns, printable
from edge_daemon.errors import HushcountError
from edge_daemon.monitor.comparison import LogComparison


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG", help="a log or journal output")
    parser.add_argument(
        "--plot", type=Path, metavar="PNG", help="default: the log's name plus .png, in this folder"
    )


def main(arguments: Namespace) -> int:
    logs = LogComparison()
    empty = [path for path in arguments.logs if not logs.read(path)]
    if logs.reader.damaged:
        print(f"Skipped {logs.reader.damaged} cut or damaged records.", file=sys.stderr)
    if logs.repeated:
        print(f"{logs.repeated} records were repeats, and count once.", file=sys.stderr)
    if not logs.series:
        raise HushcountError(
            f"{arguments.logs[0]} holds no resource records. Give monitor.log_file, or the output "
            "of `journalctl -u hushcount@ROOM`, as UTF-8 text or .gz, with one record a line."
        )
    for path in empty:
        print(f"{printable(path)} holds no resource records.", file=sys.stderr)
    for sensor in logs.series:
        print(printable(sensor))
        print_columns(logs.table(sensor))
        print()
    usages = [usage for builds in logs.usages.values() for usage in builds.values()]
    if len(logs.series) > 1 and any(usage.metered_s for usage in usages):
        print("Sensors on one host read the same meter: don't add their energy up.")
    if arguments.plot or find_spec("matplotlib"):
        from edge_daemon.monitor.plot import plot

        path = arguments.plot or _unused(Path(f"{arguments.logs[0].name}.png"))
        plot({printable(sensor): points for sensor, points in logs.series.items()}, path)
        print(f"Wrote {printable(path)}", file=sys.stderr)
    else:
        print("For plots, from the source folder: pip install '.[plots]'", file=sys.stderr)
    return 0


def _unused(path: Path) -> Path:
    candidates = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(candidate for candidate in candidates if not candidate.exists())
