"""hushcount train"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge_daemon.cli.arguments import add_corpus_and_seed, number_between

_SIZES = {
    "scenes": (
        600_000,
        "scenes to mix, and a sixth more for presence; each takes 46 kB in --work",
    ),
    "validation-scenes": (8000, "scenes that choose and calibrate the model"),
    "steps": (30_000, "steps of 200 scenes to train for"),
    "rounds": (30, "times to validate and write a checkpoint"),
    "patience": (12, "stop after this many rounds without a gain"),
    "jobs": (1, "cores to use"),
}


def add_arguments(parser: ArgumentParser) -> None:
    add_corpus_and_seed(parser)
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("work"),
        metavar="FOLDER",
        help="for scenes and the checkpoint, from which a run resumes (default: work)",
    )
    parser.add_argument("--out", type=Path, metavar="ONNX", help="default: counter.onnx in --work")
    parser.add_argument(
        "--turn-taking",
        type=Path,
        metavar="JSON",
        help="fit the tracker's turn-taking table instead, and write it here",
    )
    parser.add_argument(
        "--seating",
        type=Path,
        metavar="JSON",
        help="fit the model that counts an array's seats instead, and write it here",
    )
    parser.add_argument(
        "--recordings",
        metavar="FOLDER",
        help="also learn from real audio: each file has an RTTM file beside it",
    )
    parser.add_argument(
        "--start-from", type=Path, metavar="CHECKPOINT", help="fine-tune another run's best weights"
    )
    parser.add_argument("--learning-rate", type=number_between(0, 1), default=0.003)
    for name, (default, meaning) in _SIZES.items():
        parser.add_argument(
            f"--{name}",
            type=number_between(1, 10**8, int),
            default=default,
            help=f"{meaning} (default: {default})",
        )


def main(arguments: Namespace) -> int:
    from edge_daemon.lab.corpus import Corpus
    from edge_daemon.lab.scenes.groups import fit_turn_taking
    from edge_daemon.lab.training.run import TrainingPlan, train
    from edge_daemon.lab.training.seating import train_seating

    corpus = Corpus.find(arguments.corpus)
    if arguments.turn_taking:
        fit_turn_taking(corpus, arguments.seed, arguments.turn_taking)
        return 0
    if arguments.seating:
        train_seating(corpus, arguments.seed, arguments.seating)
        return 0
    plan = TrainingPlan(
        **{name: getattr(arguments, name) for name in TrainingPlan.__dataclass_fields__}
    )
    out = arguments.out or arguments.work / "counter.onnx"
    train(corpus, plan, arguments.work, out, arguments.jobs, arguments.start_from)
    return 0
