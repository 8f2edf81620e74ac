"""Find the command, run it, and turn its failures into messages."""

import argparse
import io
import logging
import os
import signal
import sys
from importlib import import_module

from edge_daemon import __version__
from edge_daemon.cli.terminal import printable
from edge_daemon.errors import HushcountError, UsageError

_COMMANDS_BY_USER = {
    "to try it out": {
        "demo": "show a meeting being counted, with no microphone or broker",
        "count": "count the talkers in recordings",
        "replay": "show what a room would publish if it heard a recording",
    },
    "for installers": {
        "init": "set up one room, or change its settings",
        "provision": "write every room's config, password and ACL from a spreadsheet",
        "commission": "guide you through a test of one room",
        "doctor": "check a room's microphone, model, broker and machine",
    },
    "for those who run a site": {
        "run": "the daemon: listen, count and publish",
        "hub": "serve the site's web page, history and BACnet/IP (extra: hub)",
        "watch": "show a live table of the site's rooms",
        "report": "sum up a sensor's log of memory, CPU time and energy",
        "benchmark": "measure what counting costs on this machine",
    },
    "for researchers (the lab)": {
        "corpus": "fetch the public recordings for training (extra: lab)",
        "train": "train a model (extra: lab)",
        "evaluate": "measure the accuracy of the counts (extra: lab)",
        "audit": "attack the product's privacy (extra: audit)",
    },
}
_COMMANDS = {name: text for group in _COMMANDS_BY_USER.values() for name, text in group.items()}
_HEAR_AUDIO = ("run", "count", "replay", "commission", "doctor", "benchmark")
_NO_THREAD_CACHE = "glibc.malloc.tcache_count=0"
# A shell's exit status for a signal is this plus the signal's number.
_KILLED_BY = 128
# The extra that holds every library that a command may load.
_EXTRAS = {
    "demo": "hub",
    "hub": "hub",
    "report": "plots",
    "corpus": "lab",
    "train": "lab",
    "evaluate": "lab",
    "audit": "audit",
}


def main(argv: list[str] | None = None) -> int:
    if argv is None:
        argv = sys.argv[1:]
        if argv[:1] and argv[0] in _HEAR_AUDIO:
            _restart_without_thread_cache()
    sys.dont_write_bytecode = True
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge_daemon").setLevel(logging.INFO)
    parser = argparse.ArgumentParser(
        "hushcount",
        description="Tell whether a room is in use, and by how many, without keeping a word.",
        epilog=_list_of_commands(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"hushcount {__version__}")
    commands = parser.add_subparsers(
        metavar="COMMAND", required=True, help="one of those below; each has its own --help"
    )
    try:
        # Only the chosen command's module is imported, which keeps the daemon small.
        for name, summary in _COMMANDS.items():
            subparser = commands.add_parser(name, description=summary)
            if argv[:1] == [name]:
                command = import_module(f"edge_daemon.cli.{name}")
                command.add_arguments(subparser)
                subparser.set_defaults(command=command.main)
        arguments = parser.parse_args(argv)
        status: int = arguments.command(arguments)
        sys.stdout.flush()
        return status
    except HushcountError as error:
        complain(error)
        return error.exit_status
    except ModuleNotFoundError as error:
        if not (extra := _EXTRAS.get(argv[0])):
            raise
        complain(f"This needs {error.name}. From the source folder: pip install '.[{extra}]'")
        return UsageError.exit_status
    except KeyboardInterrupt:
        return _KILLED_BY + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _KILLED_BY + signal.SIGPIPE
    except OSError as error:
        complain(f"{error.filename or 'System error'}: {error.strerror or error}.")
        return 1


def _list_of_commands() -> str:
    """argparse can't put commands under headings."""
    lines = []
    for heading, group in _COMMANDS_BY_USER.items():
        lines += [f"{heading}:", *(f"  {name:<12}{text}" for name, text in group.items()), ""]
    return "\n".join(lines)


def _restart_without_thread_cache() -> None:
    """Freed memory could hold audio, and glibc doesn't overwrite the blocks in its thread cache.

    That cache can only be turned off before a process starts.
    """
    tunables = os.environ.get("GLIBC_TUNABLES", "")
    if not tunables.endswith(_NO_THREAD_CACHE) and sys.orig_argv[1:2] not in ([], ["-"]):
        os.environ["GLIBC_TUNABLES"] = f"{tunables}:{_NO_THREAD_CACHE}".lstrip(":")
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def complain(problem: object) -> None:
    print(f"hushcount: {printable(problem)}", file=sys.stderr)
