"""Our whole path beside pyannote and Silero: CPU time for the same 5 s, on one thread.

Needs the extra `lab`, huggingface_hub, and `pip install --no-deps silero-vad`.
"""

import time
from importlib.util import find_spec
from pathlib import Path
from random import SystemRandom

import numpy as np
import soxr
from huggingface_hub import hf_hub_download

from edge_daemon.bundled import MODEL
from edge_daemon.cli.terminal import print_columns
from edge_daemon.demo.held import HeldAudio
from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.ear.counter import Counter, float_path, one_thread_session
from edge_daemon.ear.hardening import harden
from edge_daemon.ear.listener import Listener
from edge_daemon.monitor.activity import Activity

RATE, ROUNDS, RUNS = 48_000, 20, 10
AUDIO = synthetic_room(np.random.default_rng(0), 2, 5, RATE)


def ours(model):
    activity = Activity()
    listener, source = Listener(Counter(model)), HeldAudio(AUDIO, RATE)
    return lambda: listener.count(source, 5, SystemRandom()), activity


def resampled():
    """In the same blocks as ours. We resample inside the shredder, which the peers can't use."""
    stream = soxr.ResampleStream(RATE, 16_000, 1)
    blocks = np.array_split(AUDIO, 8)
    return np.concatenate([stream.resample_chunk(b, last=b is blocks[-1]) for b in blocks])


def pyannote():
    path = hf_hub_download("onnx-community/pyannote-segmentation-3.0", "onnx/model.onnx")
    session = one_thread_session(Path(path).read_bytes())
    return lambda: session.run(None, {"input_values": resampled()[None, None]})


def silero():
    path = Path(find_spec("silero_vad").origin).with_name("data") / "silero_vad.onnx"
    session, rate = one_thread_session(path.read_bytes()), np.array(16_000)

    def run():
        samples, state = np.pad(resampled(), (64, 0)), np.zeros((2, 1, 128), np.float32)
        for start in range(0, len(samples) - 575, 512):
            chunk = samples[None, start : start + 576]
            _, state = session.run(None, {"input": chunk, "state": state, "sr": rate})

    return run


def main():
    harden()
    int8, int8_work = ours(None)
    exact, float_work = ours(float_path(MODEL.resolve()))
    runners = {"int8": int8, "float": exact, "pyannote": pyannote(), "Silero": silero()}
    times = {name: [] for name in runners}
    # In turns, so that all meet the same neighbours and temperatures.
    for _ in range(ROUNDS):
        for name, run in runners.items():
            for _ in range(RUNS):
                started = time.thread_time()
                run()
                times[name].append(1000 * (time.thread_time() - started))
    ms = {name: np.median(some) for name, some in times.items()}
    stages = [
        {s: 1000 * t / ROUNDS / RUNS for s, t in w.stage_cpu_s.items()}
        for w in (int8_work, float_work)
    ]
    to_count = ms["int8"] - stages[0]["wipe"]
    rows = [["path", "median ms", "pyannote / this", "Silero / this"]]
    for name, spent in {"int8, up to the count": to_count, **ms}.items():
        rows.append(
            [name, *(f"{v:.2f}" for v in (spent, ms["pyannote"] / spent, ms["Silero"] / spent))]
        )
    print_columns(rows)
    print("int8 stages, mean ms:", {stage: round(spent, 2) for stage, spent in stages[0].items()})
    print(f"float graph / int8 graph: {stages[1]['network'] / stages[0]['network']:.2f}")


if __name__ == "__main__":
    main()
