"""hushcount evaluate"""

import json
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from edge_daemon.cli.arguments import add_corpus_and_seed, add_model, number_between
from edge_daemon.cli.terminal import print_columns

_FIGURES = {
    "accuracy": "accuracy",
    "mae": "MAE",
    "mse": "MSE",
    "missed": "missed",
    "false_presence": "false presence",
    "ece": "calibration error",
    "seven_or_more": "7 or more",
    "unheard": "unheard",
    "peer_mae": "pyannote's MAE",
    "peer_false_presence": "its false presence",
    "constant_mae": "best constant's MAE",
}


def add_arguments(parser: ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group()
    what.add_argument(
        "--recordings",
        type=Path,
        metavar="FOLDER",
        help="score your own audio: each file has an RTTM beside it, or a name like 3_lunch.wav",
    )
    what.add_argument(
        "--tracker", action="store_true", help="score the tracker on simulated visits"
    )
    what.add_argument(
        "--presence", action="store_true", help="score `occupied` on quiet work and empty rooms"
    )
    what.add_argument(
        "--paper", action="store_true", help="rebuild Table 1 of Williams et al. (2023)"
    )
    add_corpus_and_seed(parser)
    add_model(parser)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument(
        "--size",
        type=number_between(1, 10**6, int),
        help="plain clips of a kind (1100), visits (30, or 24 for presence) or training clips",
    )
    parser.add_argument(
        "--peer",
        action=BooleanOptionalAction,
        help="score pyannote too, which is downloaded once (default: except with --recordings)",
    )
    parser.add_argument("--plot", type=Path, metavar="PNG", help="write the confusion plot here")
    parser.add_argument("--json", action="store_true", help="one JSON line a result")


def main(arguments: Namespace) -> int:
    if arguments.tracker:
        _tracker(arguments)
    elif arguments.presence:
        _presence(arguments)
    elif arguments.paper:
        _paper(arguments)
    else:
        _counter(arguments)
    return 0


def _counter(arguments: Namespace) -> None:
    from edge_daemon.lab.corpus import Corpus
    from edge_daemon.lab.evaluation.conditions import evaluate_counter
    from edge_daemon.lab.evaluation.confusion import plot_confusion
    from edge_daemon.lab.evaluation.judge import Judge
    from edge_daemon.lab.evaluation.labelled import CHOSEN_ON, labelled_trials
    from edge_daemon.lab.evaluation.metrics import summary

    model, split, peer = arguments.model, arguments.split, arguments.peer
    if arguments.recordings:
        judge = Judge(model, bool(peer))
        results = {("recordings", "all"): labelled_trials(judge, arguments.recordings)}
    else:
        corpus, size = Corpus.find(arguments.corpus), arguments.size or 1100
        results = evaluate_counter(corpus, split, model, size, arguments.seed, peer is not False)
    rows: list[dict[str, Any]] = [
        {
            "table": table,
            "row": row.rpartition(": ")[2].strip(),
            "chosen_on": CHOSEN_ON in row or (split == "validation" and not arguments.recordings),
            **summary(trials),
        }
        for (table, row), trials in results.items()
    ]
    if arguments.json:
        print("\n".join(map(json.dumps, rows)))
    else:
        _print_tables(rows)
    if arguments.plot:
        plot_confusion(results, arguments.plot)
    else:
        print("For the confusion plot, add --plot FILE.png", file=sys.stderr)


def _print_tables(rows: list[dict[str, Any]]) -> None:
    def cell(row: dict[str, Any], figure: str) -> str:
        if row[figure] is None:
            return "-"
        interval = row["intervals"].get(figure)
        return f"{row[figure]:.3f}" + (" ({:.2f}-{:.2f})".format(*interval) if interval else "")

    for table in dict.fromkeys(row["table"] for row in rows):
        lines = [[table, "windows", *_FIGURES.values()]]
        for row in (row for row in rows if row["table"] == table):
            figures = [cell(row, figure) for figure in _FIGURES]
            lines.append([row["row"], row["windows"], *figures])
        print_columns(lines)
        print()
    print("In brackets: 95% bootstrap intervals, by recording.")
    if all(row["chosen_on"] for row in rows):
        print("Models are chosen on all of these sets, so the figures flatter them.")


def _tracker(arguments: Namespace) -> None:
    from edge_daemon.lab.corpus import Corpus
    from edge_daemon.lab.evaluation import tracking

    corpus, visits = Corpus.find(arguments.corpus), arguments.size or 30
    rows, figures = tracking.evaluate_tracker(
        corpus, arguments.split, arguments.model, visits, arguments.seed
    )
    if arguments.json:
        print("\n".join(map(json.dumps, [*rows, figures])))
        return
    _print_rows(rows)
    print()
    print_columns([(name.replace("_", " "), value) for name, value in figures.items()])
    print("The rooms and groups are simulated, except where a line says otherwise.")


def _presence(arguments: Namespace) -> None:
    from edge_daemon.lab.corpus import Corpus
    from edge_daemon.lab.evaluation.presence import evaluate_presence

    corpus, visits = Corpus.find(arguments.corpus), arguments.size or 24
    rows = evaluate_presence(corpus, arguments.split, arguments.model, visits, arguments.seed)
    if arguments.json:
        print("\n".join(map(json.dumps, rows)))
        return
    _print_rows(rows)
    print("\nShares are of the readings from minute 20 of each simulated 45-minute visit.")


def _print_rows(rows: list[dict[str, Any]]) -> None:
    headings = [name.replace("_", " ") for name in rows[0]]
    print_columns([headings, *(list(row.values()) for row in rows)])


def _paper(arguments: Namespace) -> None:
    from tqdm import tqdm

    from edge_daemon.lab.corpus import Corpus
    from edge_daemon.lab.evaluation import paper

    made = paper.paper_table(
        Corpus.find(arguments.corpus), arguments.size or 2000, 40, arguments.seed
    )
    cells = list(tqdm(made, "cells", len(paper.INPUTS) * len(paper.COLUMNS)))
    if arguments.json:
        print("\n".join(json.dumps(asdict(cell)) for cell in cells))
        return
    lines = [["accuracy % / MSE (theirs)", *paper.COLUMNS]]
    for name in paper.INPUTS:
        row = (
            f"{c.accuracy_percent} / {c.mse:.1f} "
            f"({c.published_accuracy_percent} / {c.published_mse})"
            for c in cells
            if c.input == name
        )
        lines.append([name, *row])
    print_columns(lines)
    print("The method is theirs; the corpus and the training budget differ.")
