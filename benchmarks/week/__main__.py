"""Prints the tables of docs/week.md."""

import tempfile
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
from tqdm import tqdm

from benchmarks.week.figures import ALL_NO_SHOWS, air_figures, booking_figures, sense
from benchmarks.week.plan import EPISODES, NO_SHOWS, plan_room
from benchmarks.week.sounds import WeekSounds
from edge_daemon.ear.counter import Counter
from edge_daemon.lab.corpus import Corpus

SEATS = {"oak": 4, "elm": 6, "ash": 10}


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")
    print()


def print_bookings(rows, totals):
    used = [slot.booking for slots in EPISODES for slot in slots if slot.booking and slot.use]
    names = [*(slot.booking for slot in NO_SHOWS), ALL_NO_SHOWS, *dict.fromkeys(used)]

    def cells(name):
        count, *called = rows[name].values()
        return name, count, *(f"{each} ({each / count:.0%})" for each in called)

    print_table(["booking", *rows[ALL_NO_SHOWS]], map(cells, names))
    print_table(["in all", "figure"], ((name, f"{n:.3g}") for name, n in totals.items()))


def print_air(rows):
    header = ["control", "air", "under-ventilated", "air, without CO2", "under-ventilated"]
    print_table(header, ((name, *(f"{share:.1%}" for share in row)) for name, row in rows.items()))


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="default: HUSHCOUNT_CORPUS")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--model", type=Path, help="default: the shipped model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--array", action="store_true", help="hear meetings by an array: slower")
    arguments = parser.parse_args()
    counter = Counter(arguments.model)
    kind = "array" if arguments.array else "one"
    sounds = WeekSounds(Corpus.find(arguments.corpus), arguments.split, counter, kind)
    rooms = []
    for number, (name, capacity) in enumerate(tqdm(SEATS.items(), "rooms")):
        planning, mixing, moving = np.random.default_rng([arguments.seed, number]).spawn(3)
        plan = plan_room(planning, capacity)
        heard = sounds.hear(mixing, plan)
        rooms.append(sense(moving, name, plan, heard, counter.confusion, arguments.array))
    with tempfile.TemporaryDirectory() as folder:
        print_bookings(*booking_figures(Path(folder), rooms))
    print_air(air_figures(rooms))


if __name__ == "__main__":
    main()
