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

# Only the chosen command's module is imported, which keeps the daemon small.
COMMANDS = {
    "demo": "show the whole path on bundled audio and an embedded broker",
    "run": "the daemon: listen, count and publish",
    "count": "count the talkers in recordings",
    "replay": "put a recording through the ear and the tracker, at full speed",
    "init": "write a config and a systemd unit",
    "provision": "write every room's config, password and ACL from a spreadsheet",
    "commission": "test one room, guided, and say whether it passes",
    "doctor": "check the microphone, model, broker, hardening and power meter",
    "watch": "a live table of the site's rooms",
    "hub": "the site's history, web page and BACnet/IP device (hub)",
    "benchmark": "measure what counting costs on this machine",
    "report": "summarise and plot a resource log",
    "corpus": "fetch the public corpus and lay it out (lab)",
    "train": "train a counter (lab)",
    "evaluate": "score a counter or the tracker (lab)",
    "audit": "attack the shreds, the counter and a running sensor (audit)",
}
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
        "hushcount", description="Count the people talking in a room without keeping a word."
    )
    parser.add_argument("--version", action="version", version=f"hushcount {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    try:
        for name, summary in COMMANDS.items():
            subparser = commands.add_parser(name, help=summary, description=summary)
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
