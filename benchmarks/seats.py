"""A live service on a virtual array, four channels at 48 kHz: its cost, and what it counts."""

import json
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.live import INTERVAL_S, measure, start
from edge_daemon.config.arrays import ARRAYS
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.demo.synthetic import synthetic_turns
from tests.rig.broker import Mosquitto
from tests.rig.microphone import VirtualMicrophone
from tests.rig.sensor import write_config

RATE, SECONDS = 48_000, 180
SEATS = list(enumerate([20, 130, 250]))
POSITIONS_MM = MicrophoneSettings(positions_mm=ARRAYS["respeaker-usb"].positions_mm).geometry_mm
# As ALSA names four channels, so that the sound server mixes none of them.
CHANNELS = "front-left,front-right,rear-left,rear-right"


def play_discussion(stack, folder, env):
    sink = ["module-null-sink", "sink_name=array", f"rate={RATE}", f"channel_map={CHANNELS}"]
    subprocess.check_output(["pactl", "load-module", *sink, "channels=4", "norewinds=1"], env=env)
    subprocess.check_call(["pactl", "set-default-source", "array.monitor"], env=env)
    rng = np.random.default_rng(0)
    with (talk := folder / "talk.raw").open("wb") as file:
        for turn in range(SECONDS // 5 + 4):
            turns = [SEATS[turn % 3], SEATS[(turn + 1) % 3]]
            file.write(synthetic_turns(rng, turns, POSITIONS_MM, RATE).tobytes())
    raw = ["--raw", "--format=float32le", f"--rate={RATE}", "--channels=4"]
    command = ["paplay", "-d", "array", *raw, f"--channel-map={CHANNELS}", talk]
    stack.callback(subprocess.Popen(command, env=env).kill)


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((broker := Mosquitto(folder).start()).stop)
        stack.callback((microphone := VirtualMicrophone().start()).kill)
        heard = broker.subscribe()
        play_discussion(stack, folder, microphone.env)
        (folder / "rooms").mkdir()
        array = {"device": "mic00", "positions_mm": [list(place) for place in POSITIONS_MM]}
        config = folder / "rooms/mic00.yaml"
        write_config(config, broker.port, 5, INTERVAL_S, room="mic00", microphone=array)
        sensor, _ = start(stack, folder, microphone.env)
        figures = measure(sensor, heard, 1, SECONDS)
        print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))
        print(f"{len(SEATS)} people:", heard.payloads("mic00/state")[-1])


if __name__ == "__main__":
    main()
