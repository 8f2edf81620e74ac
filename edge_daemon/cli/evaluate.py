"""hushcount evaluate"""

import json
import sys
from argparse import ArgumentParser, Namespace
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
        "--paper", action="store_true", help="rebuild Table 1 of Williams et al. (2023)"
    )
    add_corpus_and_seed(parser)
    add_model(parser)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument(
        "--size",
        type=number_between(1, 10**6, int),
        help="scenes of each kind (1000), visits (60) or training clips (2000)",
    )
    parser.add_argument("--plot", type=Path, metavar="PNG", help="write the confusion plot here")
    parser.add_argument("--json", action="store_true", help="one JSON line a result")


def main(arguments: Namespace) -> int:
    score = _tracker if arguments.tracker else _paper if arguments.paper else _counter
    score(arguments)
    return 0


def _counter(arguments: Namespace) -> None:
    from edge_daemon.lab.corpus import Corpus
    from edge_daemon.lab.evaluation import conditions as evaluation
    from edge_daemon.lab.evaluation import metrics
    from edge_daemon.lab.evaluation.labelled import labelled_trials
    from edge_daemon.lab.hearing import Ear

    if arguments.recordings:
        results = {
            ("recordings", "all"): labelled_trials(Ear(arguments.model), arguments.recordings)
        }
    else:
        corpus, scenes = Corpus.find(arguments.corpus), arguments.size or 1000
        results = evaluation.evaluate_counter(
            corpus, arguments.split, arguments.model, scenes, arguments.seed
        )
    rows: list[dict[str, Any]] = [
        {
            "table": table,
            "row": row.rpartition(": ")[2].strip(),
            "windows": len(trials),
            **metrics.errors(trials),
            "seven_or_more": round(sum(trial.counted >= 7 for trial in trials) / len(trials), 4),
            "intervals": metrics.intervals(trials),
        }
        for (table, row), trials in results.items()
    ]
    if arguments.json:
        print("\n".join(map(json.dumps, rows)))
    else:
        _print_tables(rows)
    if arguments.plot:
        evaluation.plot_confusion(results, arguments.plot)
    else:
        print("For the confusion plot, add --plot FILE.png", file=sys.stderr)


def _print_tables(rows: list[dict[str, Any]]) -> None:
    def cell(row: dict[str, Any], figure: str) -> str:
        if row[figure] is None:
            return "-"
        interval = row["intervals"][figure]
        return f"{row[figure]:.3f}" + (" ({:.2f}-{:.2f})".format(*interval) if interval else "")

    for table in dict.fromkeys(row["table"] for row in rows):
        lines = [[table, "windows", *_FIGURES.values(), "7 or more"]]
        for row in (row for row in rows if row["table"] == table):
            figures = [cell(row, figure) for figure in _FIGURES]
            lines.append([row["row"], row["windows"], *figures, f"{row['seven_or_more']:.3f}"])
        print_columns(lines)
        print()
    print("In brackets: 95% bootstrap intervals, by recording.")


def _tracker(arguments: Namespace) -> None:
    from edge_daemon.lab.corpus import Corpus
    from edge_daemon.lab.evaluation import tracking

    corpus, visits = Corpus.find(arguments.corpus), arguments.size or 60
    heard = tracking.simulate(corpus, arguments.split, arguments.model, visits, arguments.seed)
    figures = tracking.score(heard)
    if arguments.json:
        print(json.dumps(figures))
    else:
        print_columns([(name.replace("_", " "), value) for name, value in figures.items()])
        print("The groups are simulated.")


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
