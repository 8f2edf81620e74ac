"""hushcount corpus"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge_daemon.cli.terminal import printable
from edge_daemon.errors import HushcountError

_FAILURES_SHOWN = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="files that it already holds are kept")
    parser.add_argument("--manifest", type=Path, metavar="TSV", help="default: the shipped list")
    parser.add_argument(
        "--mirror",
        default="https://github.com",
        metavar="URL",
        help="serves OWNER/NAME/raw/COMMIT/PATH (default: %(default)s)",
    )


def main(arguments: Namespace) -> int:
    from edge_daemon.lab.sources.fetching import lay_out
    from edge_daemon.lab.sources.manifest import MANIFEST, read_manifest

    entries = read_manifest(arguments.manifest or MANIFEST)
    failed = lay_out(entries, arguments.folder, arguments.mirror.rstrip("/"))
    for file, reason in list(failed.items())[:_FAILURES_SHOWN]:
        print(printable(f"Missing {file} ({reason})"))
    if failed:
        raise HushcountError(
            f"{len(failed)} of {len(entries)} files are missing. Run this again to retry them."
        )
    print(f"All {len(entries)} files are there. Pass --corpus {arguments.folder} to train.")
    return 0
