"""Each command's elapsed time and peak memory, on a small input and a large one.

usage: python -m benchmarks.commands [COMMAND...]
It needs GNU time, Mosquitto, PulseAudio, the extra `lab` and the corpus.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile

from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.host.clock import iso_time
from edge_daemon.host.footprint import ProcessUsage
from edge_daemon.monitor.activity import Activity
from edge_daemon.monitor.recorder import ResourceRecorder, Shared, Subject
from tests.rig.broker import Mosquitto, free_port, is_open
from tests.rig.microphone import VirtualMicrophone
from tests.rig.sensor import HUSHCOUNT, write_config
from tests.rig.waiting import wait_for

_SMALL_RUNS = {
    "evaluate": "--size 22 --no-peer",
    "train": "--scenes 200 --validation-scenes 200 --steps 24",
}


def recording(path, seconds, rate, channels):
    minute = synthetic_room(np.random.default_rng(7), 2, min(seconds, 60), rate)
    block = np.column_stack([np.roll(minute, channel) for channel in range(channels)])
    with soundfile.SoundFile(path, "w", rate, channels) as file:
        for _ in range(max(seconds // 60, 1)):
            file.write(block)
    return path


def labelled(path, copies):
    (folder := path.with_name(f"labelled-{copies}")).mkdir()
    for copy in range(copies):
        (folder / f"2_{copy}.wav").hardlink_to(path)
    return folder


def resource_log(path, minutes):
    labels, activity = {"site": "hq", "room": "a", "model_kb": 1}, Activity()
    shared = Shared(lambda: [ProcessUsage.own()], [activity])
    record = ResourceRecorder([Subject(labels, activity)], shared).records()[0] | {"period_s": 60}
    with path.open("w") as file:
        for minute in range(minutes):
            print(json.dumps(record | {"time": iso_time(1.8e9 + 60 * minute)}), file=file)
    return path


def site(folder, rooms):
    lines = [f"r{n},gw{n // 8},1-{n % 8 + 1}" for n in range(rooms)]
    (sheet := folder / f"{rooms}.csv").write_text("\n".join(["room,host,usb_port", *lines]))
    (template := folder / "site.yaml").write_text("site: hq\nmqtt: {host: broker.example.org}")
    return sheet, "--template", template, "--out", folder / f"site-{rooms}"


def retained(broker, rooms):
    observer = broker.subscribe("nothing")
    for room in range(rooms):
        observer.client.publish(f"hushcount/hq/r{room}/availability", "online", retain=True)
    observer.settle()
    return rooms


def sources(folder, clip, files, port):
    (served := folder / f"owner/name/raw/{files}").mkdir(parents=True)
    lines = ["file\trepository\tcommit\tpath\tpart\tstart_s\tseconds"]
    for number in range(files):
        (served / f"{number}.wav").hardlink_to(clip)
        lines.append(f"noise/train/{number}.opus\towner/name\t{files}\t{number}.wav\t\t\t")
    (listed := folder / f"{files}.tsv").write_text("\n".join(lines))
    return f"corpus-{files}", "--manifest", listed, "--mirror", f"http://127.0.0.1:{port}"


def cases(folder, broker, web_port):
    """The command, its input, its words and, if it never ends, the lines to wait for."""
    config = ("--config", write_config(folder / "room.yaml", broker.port, 5, 20))
    short, hour = (
        recording(folder / "5s.wav", 5, 16_000, 1),
        recording(folder / "1h.flac", 3600, 48_000, 1),
    )
    places = ("--config-dir", folder, "--unit-dir", folder)
    yield "--version", "", ["--version"]
    yield "demo", "", ["demo"]
    yield "count", "5 s at 16 kHz", ["count", short]
    yield "count", "1,000 such files", ["count", *[short] * 1000]
    yield "count", "an hour of FLAC at 48 kHz", ["count", hour]
    yield (
        "count",
        "ten minutes of 8 channels",
        ["count", recording(folder / "8.wav", 600, 48_000, 8)],
    )
    yield "replay", "5 s at 16 kHz", ["replay", *config, short]
    yield "replay", "an hour of FLAC at 48 kHz", ["replay", *config, hour]
    yield "doctor", "--config-only", ["doctor", *config, "--config-only"]
    yield "doctor", "a microphone and a broker", ["doctor", *config]
    yield "commission", "all five steps", ["commission", *config]
    for name, rooms in (("1 room, to its line", 1), ("1,000 rooms, to the last line", 1000)):
        yield "watch", name, ["watch", *config], retained(broker, rooms)
    yield "init", "", ["init", "--site", "hq", "--room", "new", *places]
    yield "provision", "1 room", ["provision", *site(folder, 1)]
    yield "provision", "1,000 rooms", ["provision", *site(folder, 1000)]
    yield "provision", "the same, again", ["provision", *site(folder, 1000)]
    yield "report", "an hour's log", ["report", resource_log(folder / "hour.log", 60)]
    yield "report", "a year's log", ["report", resource_log(folder / "year.log", 525_600)]
    yield "benchmark", "1,000 windows", ["benchmark"]
    for name, files in (("one file of 5 s", 1), ("1,000 such files", 1000)):
        yield "corpus", name, ["corpus", *sources(folder, short, files, web_port)]
    for name, files in (("one file of 5 s", 1), ("1,000 such files", 1000)):
        yield "evaluate --recordings", name, ["evaluate", "--recordings", labelled(short, files)]
    for command, options in _SMALL_RUNS.items():
        yield command, options, [command, *options.split()]


def measured(folder, env, words, lines=None):
    """Seconds, and peak MB."""
    # GNU time, since a child of this process would start with this one's peak.
    timed = ["time", "-qf", "%M", "-o", folder / "peak", *HUSHCOUNT, *words]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    began = time.perf_counter()
    with subprocess.Popen(timed, cwd=folder, env=env, start_new_session=True, **pipes) as process:
        said = b"".join(islice(process.stdout, lines))
        seconds = time.perf_counter() - began
        if lines:
            os.killpg(process.pid, signal.SIGINT)
    # The same talk plays through every step of a commissioning, silence included.
    if process.returncode and b"The room fails" not in said:
        sys.exit(f"{words[0]} exited with {process.returncode}")
    return seconds, int((folder / "peak").read_text()) / 1024


def main():
    print("| command | input | seconds | its own process's peak, MB |\n|---|---|---|---|")
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        stack.callback((broker := Mosquitto(folder).start()).stop)
        stack.callback((microphone := VirtualMicrophone().start()).kill)
        serve = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)]
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        stack.callback(subprocess.Popen(serve, cwd=folder, **quiet).kill)
        wait_for(lambda: is_open(port))
        talk = synthetic_room(np.random.default_rng(7), 1, 130)
        for command, given, words, *lines in cases(folder, broker, port):
            if words[0] not in (sys.argv[1:] or words):
                continue
            if command in ("doctor", "commission"):
                microphone.play(talk, 16_000)
            seconds, peak_mb = measured(folder, microphone.env, words, *lines)
            microphone.hush()
            print(f"| `{command}` | {given} | {seconds:.2f} | {peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main()
