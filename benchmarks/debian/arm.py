"""Compare the arm64 package's counts, on an emulated Pi 4 core, with this machine's. Run as root.

usage: python -m benchmarks.debian.arm PACKAGE.deb FILE... [--suites bookworm trixie] [--mirror URL]
Needs debootstrap and qemu-user-static.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.debian.machine import add_arguments, bootstrap

# onnxruntime reads this, and crashes on an x86 machine's.
CPUINFO = """\
processor\t: 0
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3
"""


def counts(program, files):
    lines = subprocess.check_output([*program, "count", "--json", *files]).splitlines()
    return [json.loads(line) for line in lines]


def emulated(root, package, files):
    """The package's command in that system, and the files' names there."""
    shutil.rmtree(root / "usr/lib/hushcount", ignore_errors=True)
    archive = subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE)
    subprocess.run(["tar", "-xC", root, "./usr"], stdin=archive.stdout, check=True)
    shutil.copy(shutil.which("qemu-aarch64-static"), root / "qemu")
    (root / "proc/cpuinfo").write_text(CPUINFO)
    (cpus := root / "sys/devices/system/cpu").mkdir(parents=True, exist_ok=True)
    for name in ("possible", "present"):
        (cpus / name).write_text("0\n")
    names = [Path(shutil.copy(file, root)).name for file in files]
    # Without this setting the command would execute itself again, outside the emulator.
    qemu = ["/qemu", "-cpu", "cortex-a72", "-E", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"]
    return ["chroot", root, *qemu, "/usr/lib/hushcount/bin/python3", "/usr/bin/hushcount"], names


def main():
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    native = counts([sys.executable, "-m", "edge_daemon"], arguments.files)
    for suite in arguments.suites:
        root = bootstrap(suite, "arm64", arguments)
        on_arm = counts(*emulated(root, arguments.package, arguments.files))
        pairs = list(zip(native, on_arm, strict=True))
        same = [(here, arm) for here, arm in pairs if here["talkers"] == arm["talkers"]]
        gap = max(abs((here["confidence"] or 0) - (arm["confidence"] or 0)) for here, arm in same)
        print(f"{suite}: {len(same)} of {len(pairs)} counts agree; confidences within {gap:.3f}")
        assert len(same) >= 0.95 * len(pairs)


if __name__ == "__main__":
    main()
