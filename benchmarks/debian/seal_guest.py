"""The part of `benchmarks.debian.seal` that runs in the emulated machine, as root."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

RATE = 48_000
TALKERS_BY_CHANNELS = {2: 1, 6: 3, 8: 1}
WINDOWS = 5
CONFIG = """\
site: hq
room: lab
microphone: {device: "hw:0,1"}
sampling: {interval_s: 8}
mqtt: {host: 127.0.0.1}
"""
# With the unit's limit on locked memory, and no privilege.
AS_A_SERVICE = "prlimit --memlock=unlimited setpriv --reuid=65534 --regid=65534 --clear-groups"
# Debian's pytest, beside the package's own libraries.
WITH_PYTEST = {"PYTHONPATH": "/check:/usr/lib/python3/dist-packages"}


@contextmanager
def running(command):
    """With all its children."""
    with subprocess.Popen(command, shell=True, start_new_session=True) as process:
        try:
            yield
        finally:
            subprocess.run(["pkill", "-KILL", "--session", str(process.pid)])


def is_like_a_pi():
    assert os.uname().machine == "aarch64"
    assert os.sysconf("SC_PAGE_SIZE") == 16_384
    assert "landlock" not in Path("/sys/kernel/security/lsm").read_text()
    assert "zram" in Path("/proc/swaps").read_text()
    return f"Linux {os.uname().release}, 16 kB pages, swap, no Landlock"


def try_to_escape():
    """The suite's own attempts, with this kernel and these system call numbers."""
    pytest = [sys.executable, "-m", "pytest", "-q", "--noconftest", "--import-mode=importlib"]
    chosen = ["tests/ear/test_seal.py", "-k", "attempt_works or without_landlock"]
    subprocess.run([*pytest, *chosen], env=os.environ | WITH_PYTEST, check=True)
    return "every attempt works without the seal, and none with it"


def inspect_the_ear():
    ear = Path("/proc", subprocess.check_output(["pgrep", "hushcount-ear"], text=True).strip())
    status = dict(re.findall(r"(?m)^(\w+):\s+(\S+)", (ear / "status").read_text()))
    assert (status["Uid"], status["Seccomp"]) == ("65534", "2"), status
    # Without Landlock, a second filter sends the opening of the card to the sensor.
    assert status["Seccomp_filters"] == "2", status
    assert int(status["VmLck"]) > 0 and status["VmSwap"] == "0", status
    assert re.search(r"Max file size +0 +0", (ear / "limits").read_text())
    held = subprocess.run(["ls", "-l", ear / "fd"], capture_output=True, text=True).stdout
    assert "pipe:" in held and "socket:" not in held, held


def count_through_the_seal(channels, talkers):
    # The card takes its format from the side that opens first.
    aplay = f"aplay -q -B 2000000 -D hw:0,0 -t raw -f S16_LE -r {RATE} -c {channels}"
    with running(f"while cat {channels}.raw; do :; done | {aplay}"):
        time.sleep(3)
        with running(f"{AS_A_SERVICE} hushcount run --config lab.yaml"):
            listen = f"mosquitto_sub -h 127.0.0.1 -t hushcount/hq/lab/state -C {WINDOWS} -W 240"
            states = subprocess.check_output(listen.split()).splitlines()
            inspect_the_ear()
    time.sleep(1)  # for the card to be let go
    counts = [json.loads(state)["talkers"] for state in states]
    assert statistics.median(counts) == talkers, counts
    return f"{channels} channels, {talkers} talking: sealed, and counted {counts}"


def main():
    print(is_like_a_pi())
    print(try_to_escape())
    Path("lab.yaml").write_text(CONFIG)
    Path("broker.conf").write_text("user root\nlistener 1883 127.0.0.1\nallow_anonymous true\n")
    with running("mosquitto -c broker.conf 2>/dev/null"):
        for channels, talkers in TALKERS_BY_CHANNELS.items():
            print(count_through_the_seal(channels, talkers))


if __name__ == "__main__":
    main()
