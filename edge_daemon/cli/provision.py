"""hushcount provision"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from edge_daemon.cli.terminal import printable
from edge_daemon.rollout.provisioning import plan_site


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("rooms", type=Path, metavar="ROOMS.csv", help="or an .xlsx workbook")
    parser.add_argument(
        "--template",
        type=Path,
        required=True,
        metavar="SITE.yaml",
        help="the settings that all rooms share",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--rotate-passwords",
        nargs="*",
        metavar="ROOM",
        help="give these rooms new passwords; with none named, every room and the hub",
    )


def main(arguments: Namespace) -> int:
    plan = plan_site(arguments.rooms, arguments.template, arguments.out, arguments.rotate_passwords)
    changed = plan.carry_out()
    rooms = sum(map(len, plan.hosts.values()))
    print(f"Rooms: {rooms}. Hosts: {len(plan.hosts)}. Their folders are in {printable(plan.out)}.")
    print(f"Changed: {printable(' '.join(changed))}" if changed else "Nothing changed.")
    for note in plan.notes:
        print(printable(note))
    return 0
