"""hushcount audit"""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge_daemon.cli.arguments import add_corpus_and_seed, add_model, number_between
from edge_daemon.errors import UsageError
from edge_daemon.lab.audit.listen import write_shreds
from edge_daemon.lab.audit.plan import GROUPS, SIZES

_SMALLER_SIZES = {
    "quick": "a smaller run of every attack",
    "tiny": "too small to show anything; for CI",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--listen",
        nargs=2,
        type=Path,
        metavar=("IN", "OUT"),
        help="only write a recording's shreds as a WAV",
    )
    size = parser.add_mutually_exclusive_group()
    for name, meaning in _SMALLER_SIZES.items():
        size.add_argument(f"--{name}", dest="size", action="store_const", const=name, help=meaning)
    parser.set_defaults(size="full")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=GROUPS,
        default=list(GROUPS),
        metavar="GROUP",
        help="; ".join(f"{group}: {aim}" for group, aim in GROUPS.items()),
    )
    parser.add_argument("--json", action="store_true", help="one JSON line a result")
    parser.add_argument(
        "--out", type=Path, default=Path("hushcount-audit.html"), help="default: %(default)s"
    )
    parser.add_argument(
        "--encoder",
        type=Path,
        action="append",
        default=[],
        metavar="ONNX",
        help="also attack with this speaker encoder; may be repeated",
    )
    parser.add_argument("--whisper", default="openai/whisper-tiny", help="default: %(default)s")
    parser.add_argument(
        "--jobs",
        type=number_between(1, 5, int),
        default=2,
        help="each takes up to 4 GB (default: 2)",
    )
    add_corpus_and_seed(parser)
    add_model(parser)


def main(arguments: Namespace) -> int:
    if arguments.listen:
        write_shreds(*arguments.listen)
        return 0
    from edge_daemon.lab.audit.report import html_report
    from edge_daemon.lab.audit.running import Audit, run_audit
    from edge_daemon.lab.audit.summary import summary
    from edge_daemon.lab.corpus import Corpus

    corpus, size = Corpus.find(arguments.corpus), SIZES[arguments.size]
    if not os.access(arguments.out.parent, os.W_OK) or arguments.out.is_dir():
        raise UsageError(f"Can't write {arguments.out}. Name another file with --out.")
    audit = Audit(
        corpus,
        size,
        arguments.seed,
        arguments.only,
        arguments.whisper,
        arguments.encoder,
        arguments.model,
    )
    evidence = run_audit(audit, arguments.jobs)
    if arguments.json:
        print("\n".join(json.dumps(finding.as_line()) for finding in evidence.findings))
    else:
        print("\n\n".join(summary(evidence.findings)))
    arguments.out.write_text(html_report(evidence, arguments.size), encoding="utf-8")
    print(f"Wrote {arguments.out}", file=sys.stderr)
    return 0
