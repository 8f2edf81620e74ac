"""Our whole path beside pyannote and Silero: CPU time for the same 5 s, on one thread.

Needs the extra `lab`, and `pip install --no-deps silero-vad`.
"""

import time
from importlib.util import find_spec
from pathlib import Path
from random import SystemRandom

import numpy as np
import soxr

from edge_daemon.bundled import MODEL
from edge_daemon.cli.terminal import print_columns
from edge_daemon.demo.synthetic import synthetic_room
from edge_daemon.ear.counter import Counter, float_path, one_thread_session
from edge_daemon.ear.hardening import overwrite_freed_memory
from edge_daemon.ear.in_memory import InMemorySource
from edge_daemon.ear.listener import Listener
from edge_daemon.lab.evaluation.peer import Pyannote

ROUNDS, RUNS = 20, 10


def resampled(audio, rate):
    """In the same blocks as ours. We resample inside the shredder, which the peers can't use."""
    if rate == 16_000:
        return audio
    stream, blocks = soxr.ResampleStream(rate, 16_000, 1), np.array_split(audio, 8)
    return np.concatenate([stream.resample_chunk(b, last=b is blocks[-1]) for b in blocks])


def silero():
    path = Path(find_spec("silero_vad").origin).with_name("data") / "silero_vad.onnx"
    session, rate = one_thread_session(path.read_bytes()), np.array(16_000)

    def run(audio):
        samples, state = np.pad(audio, (64, 0)), np.zeros((2, 1, 128), np.float32)
        for start in range(0, len(samples) - 575, 512):
            chunk = samples[None, start : start + 576]
            _, state = session.run(None, {"input": chunk, "state": state, "sr": rate})

    return run


def compare(rate, pyannote, detector):
    audio = synthetic_room(np.random.default_rng(0), 2, 5, rate)
    source, random = InMemorySource(audio, rate), SystemRandom()
    int8, exact = (Listener(Counter(model)) for model in (MODEL, float_path(MODEL.resolve())))
    runners = {
        "int8": lambda: int8.count(source, 5, random),
        "float": lambda: exact.count(source, 5, random),
        "pyannote": lambda: pyannote.scores(resampled(audio, rate)),
        "Silero": lambda: detector(resampled(audio, rate)),
    }
    times = {name: [] for name in runners}
    # In turns, so that all meet the same neighbours and temperatures.
    for _ in range(ROUNDS):
        for name, run in runners.items():
            for _ in range(RUNS):
                started = time.thread_time()
                run()
                times[name].append(1000 * (time.thread_time() - started))
    ms = {name: np.median(some) for name, some in times.items()}
    rows = [[f"{rate} Hz", "median ms", "pyannote / this", "Silero / this"]]
    for name, spent in ms.items():
        ratios = ms["pyannote"] / spent, ms["Silero"] / spent
        rows.append([name, *(f"{value:.2f}" for value in (spent, *ratios))])
    print_columns(rows)
    stages = {name: round(1000 * s / ROUNDS / RUNS, 2) for name, s in int8.stopwatch.cpu_s.items()}
    print("int8 stages, mean ms:", stages, end="\n\n")


def main():
    overwrite_freed_memory()
    peers = Pyannote(), silero()
    for rate in (16_000, 48_000):
        compare(rate, *peers)


if __name__ == "__main__":
    main()
