"""hushcount commission"""

import json
import time
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from edge_daemon.cli.arguments import number_between
from edge_daemon.cli.terminal import print_finding
from edge_daemon.config.room import load_config
from edge_daemon.protocol.count import Count
from edge_daemon.rollout.commissioning import STEPS, CountsByStep, judge
from edge_daemon.rollout.editing import change_config
from edge_daemon.rollout.findings import FAIL
from edge_daemon.rollout.listening import temporary_ear, windows
from edge_daemon.sensor.fork_server import ForkServer

_METER_RANGE_DB = 90
_METER_WIDTH = 30


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, metavar="FILE")
    parser.add_argument(
        "--walk-s",
        type=number_between(0, 120),
        default=3,
        help="time to take your place before each step listens (default: 3)",
    )


def main(arguments: Namespace) -> int:
    fork_server = ForkServer()
    config = load_config(arguments.config)
    continuous = replace(config.sampling, interval_s=config.sampling.window_s)
    heard: CountsByStep = {}
    with temporary_ear(replace(config, sampling=continuous), fork_server) as ear:
        ear.start()
        print(f"Testing {config.room!r}. Nothing is recorded or published.")
        for number, step in enumerate(STEPS, 1):
            seconds = step.windows * continuous.window_s
            print(f"\n{number} of {len(STEPS)}, {step.name} ({seconds:g} s). {step.instruction}")
            if _ask(f"Enter starts{', s skips' * step.optional}: ") == "s" and step.optional:
                continue
            time.sleep(arguments.walk_s)
            print("Listening.", flush=True)
            heard[step] = [_shown(count) for count in windows(ear, step.windows)]

    print()
    findings = judge(heard, config.microphone, config.occupancy)
    for finding in findings:
        print_finding(finding.verdict, finding.part, finding.text)
    passed = all(finding.verdict != FAIL for finding in findings)
    print("\nThe room passes." if passed else "\nThe room fails. Mend that, and run this again.")
    offers = {key: value for finding in findings for key, value in finding.offer.items()}
    for key, value in offers.items():
        if _ask(f"Set {key}: {json.dumps(value)} in the config? y/n [n]: ") in ("y", "yes"):
            change_config(arguments.config, {key: value})
            print("Saved. It takes effect when the room's service starts.")
    return 0 if passed else 1


def _ask(question: str) -> str:
    try:
        return input(question).strip().lower()
    except EOFError:
        print()
        return ""


def _shown(count: Count | None) -> Count | None:
    if count:
        meter = "#" * round(_METER_WIDTH * min(1 + count.level_db / _METER_RANGE_DB, 1))
        line = f"[{meter:<{_METER_WIDTH}}] {count.level_db:4.0f} dBFS, {count.talkers} talking"
    print(f"  {line if count else 'no signal'}", flush=True)
    return count
