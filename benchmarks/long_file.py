"""Peak memory of `hushcount count` on a one-minute file and on a ten-hour one (1.2 GB)."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from edge_daemon.demo.synthetic import synthetic_room
from tests.rig.sensor import patched

# The process reports its own peak: what `wait` returns would include this parent's.
REPORT_PEAK = """
import atexit, re
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
"""


def main():
    minute = synthetic_room(np.random.default_rng(0), 2, 60)
    with tempfile.TemporaryDirectory() as folder:
        for minutes in (1, 600):
            with soundfile.SoundFile(path := Path(folder, "talk.wav"), "w", 16_000, 1) as file:
                for _ in range(minutes):
                    file.write(minute)
            started = time.perf_counter()
            *rows, peak_kb = subprocess.check_output(
                [*patched(REPORT_PEAK), "count", path]
            ).splitlines()
            seconds = time.perf_counter() - started
            print(
                f"{minutes} min: {len(rows)} windows, {seconds:.1f} s, {int(peak_kb) / 1024:.1f} MB"
            )


if __name__ == "__main__":
    main()
