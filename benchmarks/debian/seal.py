"""Check the arm64 package's seal on an emulated machine that is like a Pi 5. Run as root.

usage: python -m benchmarks.debian.seal PACKAGE.deb [--mirror URL]
Needs debootstrap, cpio and qemu-system-arm. The machine has Debian 13, a Cortex-A76, 16 kB pages,
swap and no Landlock. It lives in memory, and has no network.
"""

import argparse
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.debian import seal_guest
from benchmarks.debian.machine import add_arguments, bootstrap
from edge_daemon.demo.synthetic import synthetic_room
from tests.rig.parts import ROOT

PASSED = "seal check ended with status 0"
TALK_S = 15
SELF_NOISE_RMS = 1e-4
INIT = """\
#!/bin/sh
export PATH=/usr/sbin:/usr/bin HOME=/root
mount -t devtmpfs dev /dev
exec </dev/null >/dev/console 2>&1
(
    set -e
    mount -t proc proc /proc
    mount -t sysfs sys /sys
    mount -t securityfs security /sys/kernel/security
    ldconfig
    depmod
    ip link set lo up
    modprobe zram
    echo 512M >/sys/block/zram0/disksize
    mkswap /dev/zram0
    swapon /dev/zram0
    modprobe snd-aloop pcm_substreams=1
    chmod 666 /dev/snd/*
    cd /check
    /usr/lib/hushcount/bin/python3 -u seal_guest.py
)
echo "seal check ended with status $?"
sleep 1
"""
# The packages are only unpacked, so nothing has made these.
FILES = {
    "init": INIT,
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "etc/group": "root:x:0:\nnogroup:x:65534:\n",
    "etc/hosts": "127.0.0.1 localhost\n",
}


def talk(talkers, channels):
    """Raw 16-bit samples, in which each channel has its own faint noise."""
    rng = np.random.default_rng(talkers)
    room = synthetic_room(rng, talkers, TALK_S, seal_guest.RATE)
    samples = room[:, None] + rng.normal(0, SELF_NOISE_RMS, (len(room), channels))
    return (samples * 2**15).astype("<i2").tobytes()


def make_initramfs(root, package, scratch):
    """The system, the package, this check and its sound."""
    subprocess.run(["cp", "-a", root, tree := scratch / "tree"], check=True)
    subprocess.run(["dpkg-deb", "--extract", package, unpacked := scratch / "deb"], check=True)
    for part in ("usr/lib/hushcount", "usr/bin/hushcount"):
        (unpacked / part).rename(tree / part)
    for unused in ("boot", "usr/lib/hushcount/lib/python3.11", "usr/share/doc", "usr/share/locale"):
        shutil.rmtree(tree / unused)
    for name, text in FILES.items():
        (tree / name).write_text(text)
    (tree / "init").chmod(0o755)
    for folder in ("tests/rig", "tests/ear"):
        shutil.copytree(ROOT / folder, tree / "check" / folder)
    shutil.copy(seal_guest.__file__, tree / "check")
    for channels, talkers in seal_guest.TALKERS_BY_CHANNELS.items():
        (tree / f"check/{channels}.raw").write_bytes(talk(talkers, channels))
    with (initramfs := scratch / "initramfs").open("wb") as archive:
        pack = "find . -print0 | cpio --quiet --null --create --format=newc"
        subprocess.run(pack, shell=True, cwd=tree, stdout=archive, check=True)
    return initramfs


def main():
    parser = argparse.ArgumentParser()
    add_arguments(parser, suites=False)
    arguments = parser.parse_args()
    root = bootstrap("trixie", "arm64-16k", arguments)
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            *shlex.split("qemu-system-aarch64 -M virt -cpu cortex-a76 -m 4G -nic none"),
            *shlex.split("-display none -monitor none -serial stdio -no-reboot"),
            # Its clock follows its own work, and jumps over the time that it would spend idle.
            *("-icount", "shift=0,sleep=off"),
            *("-kernel", next(root.glob("boot/vmlinuz-*"))),
            *("-initrd", make_initramfs(root, arguments.package, Path(scratch))),
            # When `init` ends, the kernel panics, which stops qemu.
            *("-append", "console=ttyAMA0 quiet panic=-1 lsm=yama"),
        ]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
            try:
                for line in qemu.stdout:
                    print(text := line.decode(errors="replace").rstrip(), flush=True)
                    if text == PASSED:
                        return
            finally:
                qemu.kill()
    sys.exit("The check failed.")


if __name__ == "__main__":
    main()
