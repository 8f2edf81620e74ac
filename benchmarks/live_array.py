"""A virtual array, four channels at 48 kHz, with three people in discussion round it."""

import subprocess

import numpy as np

from edge_daemon.config.arrays import ARRAYS
from edge_daemon.demo.synthetic import synthetic_turns

RATE, TURN_S = 48_000, 5
SEATS = list(enumerate([20, 130, 250]))
POSITIONS_MM = [[x, y, 0] for x, y in ARRAYS["respeaker-usb"].positions_mm]
# As ALSA names four channels, so that the sound server mixes none of them.
CHANNELS = "front-left,front-right,rear-left,rear-right"


def play_discussion(stack, folder, env, seconds):
    sink = ["module-null-sink", "sink_name=array", f"rate={RATE}", f"channel_map={CHANNELS}"]
    subprocess.check_output(["pactl", "load-module", *sink, "channels=4", "norewinds=1"], env=env)
    subprocess.check_call(["pactl", "set-default-source", "array.monitor"], env=env)
    rng = np.random.default_rng(0)
    pairs = zip(SEATS, SEATS[1:] + SEATS[:1], strict=True)
    turns = [synthetic_turns(rng, pair, POSITIONS_MM, RATE) for pair in pairs]
    with (talk := folder / "talk.raw").open("wb") as file:
        for turn in range(seconds // TURN_S):
            file.write(turns[turn % len(turns)].tobytes())
    raw = ["--raw", "--format=float32le", f"--rate={RATE}", "--channels=4"]
    command = ["paplay", "-d", "array", *raw, f"--channel-map={CHANNELS}", talk]
    stack.callback(subprocess.Popen(command, env=env).kill)
