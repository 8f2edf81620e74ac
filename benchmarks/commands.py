"""Each command's elapsed time, CPU time and peak memory, on a small input and a large one.

usage: python -m benchmarks.commands [COMMAND...]
It needs GNU time, Mosquitto, PulseAudio, the extras `hub` and `audit`, and the corpus.
The CPU time and the peak leave out an ear's process.

A full run of `train`, `evaluate` or `audit` takes too long for this table, and `train --seating`
has no smaller size. `benchmarks.live` and `benchmarks.hub` time the two services under load.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import command_inputs as inputs
from edge_daemon.cli.main import _COMMANDS
from edge_daemon.demo.synthetic import synthetic_room
from tests.rig.alerts import Webhook
from tests.rig.broker import Mosquitto, free_port, is_open
from tests.rig.microphone import VirtualMicrophone
from tests.rig.sensor import HUSHCOUNT, write_config
from tests.rig.waiting import wait_for

SHORT, HOUR = "5 s at 16 kHz", "an hour of FLAC at 48 kHz"
FILES = {"one file of 5 s": 1, "1,000 such files": 1000}


class Case(NamedTuple):
    command: str  # with the options that choose what it does
    given: str
    words: tuple = ()
    # A command that never ends is stopped once it has printed this text on so many lines.
    until: str | None = None
    lines: int = 1
    typed: str = ""


class Cases:
    """A method for each command. An input is made only if a chosen command needs it."""

    def __init__(self, stack):
        self.stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.broker, self.microphone = Mosquitto(self.folder).start(), VirtualMicrophone().start()
        stack.callback(self.broker.stop)
        stack.callback(self.microphone.kill)
        self.config = "--config", write_config(self.folder / "room.yaml", self.broker.port, 5, 20)
        self.short = inputs.recording(self.folder / "5s.wav", 5, 16_000, 1)

    @cached_property
    def hour(self):
        return inputs.recording(self.folder / "1h.flac", 3600, 48_000, 1)

    def while_talking(self, case):
        self.microphone.play(synthetic_room(np.random.default_rng(7), 1, 130), 16_000)
        yield case
        self.microphone.hush()

    def demo(self):
        yield Case("demo", "")
        yield Case("demo --hub", "to its address", ("--no-browser",), until="http://")

    def count(self):
        yield Case("count", SHORT, (self.short,))
        yield Case("count", "1,000 such files", (self.short,) * 1000)
        yield Case("count", HOUR, (self.hour,))
        array = inputs.recording(self.folder / "8.wav", 600, 48_000, 8)
        yield Case("count", "ten minutes of 8 channels", (array,))

    def replay(self):
        yield Case("replay", SHORT, (*self.config, self.short))
        yield Case("replay", HOUR, (*self.config, self.hour))

    def init(self):
        places = "--config-dir", self.folder, "--unit-dir", self.folder
        yield Case("init", "", ("--site", "hq", "--room", "new", *places))

    def provision(self):
        for suffix in ("csv", "xlsx"):
            yield Case("provision", f"1 room, .{suffix}", inputs.site(self.folder, 1, suffix))
            large = inputs.site(self.folder, 1000, suffix)
            yield Case("provision", f"1,000 rooms, .{suffix}", large)
        yield Case("provision", "the same, again", large)

    def commission(self):
        yield from self.while_talking(Case("commission", "all five steps", self.config))

    def doctor(self):
        yield Case("doctor --config-only", "", self.config)
        yield from self.while_talking(Case("doctor", "a microphone and a broker", self.config))

    def run(self):
        yield Case("run --input", SHORT, (self.short, *self.config))

    def hub(self):
        webhook = self.stack.enter_context(closing(Webhook()))
        sites = {"1 room, a week": (1, 1, 1), "1,000 rooms, four weeks": (1000, 4, 32)}
        for name, (rooms, weeks, urls) in sites.items():
            folder = self.folder / f"hub-{rooms}"
            alert_urls = [f"{webhook.url}/{number}" for number in range(urls)]
            config = "--config", inputs.hub_site(folder, self.broker, rooms, weeks, alert_urls)
            yield Case("hub --backup", name, (folder / "copy.sqlite", *config))
            yield Case("hub", f"{name}, to its address", config, until="The page is at")
            yield Case("hub --test-alert", f"{urls} URL{'s' * (urls > 1)}", config)
        yield Case("hub --set-password", "", ("bob", *config), typed=inputs.PASSWORD)

    def watch(self):
        for name, rooms in (("1 room, to its line", 1), ("1,000 rooms, to the last line", 1000)):
            inputs.retained(self.broker, rooms)
            yield Case("watch", name, self.config, until="unconfirmed", lines=rooms)

    def report(self):
        for name, minutes in (("an hour's log", 60), ("a year's log", 525_600)):
            yield Case("report", name, (inputs.resource_log(self.folder / "room.log", minutes),))

    def benchmark(self):
        yield Case("benchmark", "1,000 windows")

    def corpus(self):
        port = free_port()
        serve = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)]
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        self.stack.callback(subprocess.Popen(serve, cwd=self.folder, **quiet).kill)
        wait_for(lambda: is_open(port))
        for name, files in FILES.items():
            yield Case("corpus", name, inputs.sources(self.folder, self.short, files, port))

    def train(self):
        for scenes, steps in ((1, 1), (200, 24)):
            sizes = f"--scenes {scenes} --validation-scenes {scenes} --steps {steps}"
            yield Case("train", sizes, (*sizes.split(), "--work", f"work-{scenes}"))
        yield Case("train --turn-taking", "", ("turn_taking.json",))

    def evaluate(self):
        for name, files in FILES.items():
            yield Case("evaluate --recordings", name, (inputs.labelled(self.short, files),))
        smallest = {
            "evaluate": "--size 22 --no-peer",
            "evaluate --presence": "--size 1",
            "evaluate --tracker": "--size 2",
            "evaluate --paper": "--size 20",
        }
        for command, size in smallest.items():
            yield Case(command, size, tuple(size.split()))

    def audit(self):
        yield Case("audit --listen", SHORT, (self.short, "short-shreds.wav"))
        yield Case("audit --listen", HOUR, (self.hour, "hour-shreds.wav"))
        yield Case("audit --tiny", "")


def measured(case, folder, env):
    """Elapsed seconds, CPU seconds and peak MB."""
    # GNU time, since a child of this process would start with this one's peak.
    timer = "time", "-qf", "%U %S %M", "-o", folder / "usage"
    command = [*timer, *HUSHCOUNT, *case.command.split(), *case.words]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    began, said, marked = time.perf_counter(), [], 0
    with subprocess.Popen(
        command, cwd=folder, env=env, text=True, start_new_session=True, **pipes
    ) as process:
        with process.stdin:
            process.stdin.write(case.typed)
        for line in process.stdout:
            said.append(line)
            marked += bool(case.until and case.until in line)
            if marked == case.lines:
                os.killpg(process.pid, signal.SIGINT)
                break
        seconds = time.perf_counter() - began
        said += process.stdout
    # The same talk plays through every step of a commissioning, silence included.
    if process.returncode and "The room fails" not in "".join(said):
        sys.exit(f"{case.command} exited with {process.returncode}:\n{''.join(said[-10:])}")
    user_s, system_s, peak_kb = map(float, (folder / "usage").read_text().split())
    return seconds, user_s + system_s, peak_kb / 1024


def chosen_cases(cases, commands):
    # Looked up first, so that a command without cases stops the run at once.
    methods = [getattr(cases, command) for command in commands or _COMMANDS]
    if not commands:
        yield Case("--version", "")
    for method in methods:
        yield from method()


def main():
    if unknown := set(sys.argv[1:]) - set(_COMMANDS):
        sys.exit(f"There is no command {min(unknown)}. Choose from: {', '.join(_COMMANDS)}.")
    print("| command | input | seconds | CPU seconds | peak MB |\n|---|---|---|---|---|")
    with ExitStack() as stack:
        cases = Cases(stack)
        for case in chosen_cases(cases, sys.argv[1:]):
            seconds, cpu_s, peak_mb = measured(case, cases.folder, cases.microphone.env)
            figures = f"{seconds:.2f} | {cpu_s:.2f} | {peak_mb:.0f}"
            print(f"| `{case.command}` | {case.given} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
