"""A Debian system under qemu, with a real systemd and kernel, no network, and a root shell."""

import shlex
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.rig.parts import ROOT
from tests.rig.waiting import wait_for

_BOOT = "root=/dev/vda rw console=ttyS0 quiet systemd.debug_shell=ttyS1"
_END = "end of command, status "
# On a busy host, a command can be silent for many minutes.
_SILENCE_S = 3600


def add_arguments(parser, suites=True):
    parser.add_argument("package", type=Path)
    if suites:
        parser.add_argument("--suites", nargs="+", default=["bookworm", "trixie"])
    parser.add_argument("--mirror", help="default: this machine's own Debian mirror")
    parser.add_argument("--work", type=Path, default=ROOT / "work", help="keeps the systems")


def bootstrap(suite, architecture, arguments):
    """The system's root folder, which is kept for the next run."""
    if not (root := arguments.work.absolute() / f"{suite}-{architecture}").exists():
        words = filter(None, [suite, architecture, root, arguments.mirror])
        subprocess.run([ROOT / "packaging/bootstrap-debian", *words], check=True)
    return root


def make_disk(folder, disk):
    disk.unlink(missing_ok=True)
    subprocess.run(["mke2fs", "-qF", "-t", "ext4", "-d", folder, disk, "4G"], check=True)


def prepare(suite, arguments):
    """The root folder and disk of a system that holds what the package says it depends on."""
    root = bootstrap(suite, "amd64", arguments)
    disk, installed = root.with_suffix(".img"), root.with_suffix(".depends")
    field = ["dpkg-deb", "--field", arguments.package, "Depends"]
    depends = subprocess.check_output(field, text=True)
    if not installed.exists() or installed.read_text() != depends:
        for words in (["update"], ["satisfy", "--yes", "--no-install-recommends", depends.strip()]):
            apt = ["chroot", root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
            subprocess.run([*apt, *words], check=True)
        # With no lists of packages, apt starts in seconds under emulation.
        for index in (root / "var/lib/apt/lists").glob("*_*"):
            index.unlink()
        make_disk(root, disk)
        installed.write_text(depends)
    return root, disk


@contextmanager
def booted(root, disk, files, scratch, landlock):
    """The folder `files` is the shell's own. Nothing that the machine writes is kept."""
    make_disk(files, home := scratch / "files.img")
    qemu = subprocess.Popen(
        [
            *shlex.split("qemu-system-x86_64 -accel tcg -cpu Westmere -m 2G -nic none"),
            *("-display", "none", "-monitor", "none"),
            # Its clock follows its own work, so a busy host does not make it miss audio.
            *("-icount", "shift=0,sleep=on"),
            *("-kernel", next(root.glob("boot/vmlinuz-*"))),
            *("-initrd", next(root.glob("boot/initrd.img-*"))),
            *("-append", f"{_BOOT} lsm={'landlock,' * landlock}yama"),
            *("-drive", f"file={disk},format=raw,if=virtio,snapshot=on"),
            *("-drive", f"file={home},format=raw,if=virtio,snapshot=on"),
            *("-serial", f"file:{scratch / 'console.log'}"),
            *("-serial", f"unix:{scratch / 'shell'},server=on,wait=off"),
        ]
    )
    try:
        with socket.socket(socket.AF_UNIX) as line:
            wait_for(lambda: line.connect_ex(str(scratch / "shell")) == 0)
            line.settimeout(_SILENCE_S)
            while (received := line.recv(1)) != b"#":
                assert received, "qemu stopped before the shell's prompt"
            line.sendall(b"stty -echo; mount /dev/vdb /root; cd /root\n")
            line.sendall(b"PS1= PS2= TERM=dumb PAGER= exec sh\n")
            shell = Shell(line)
            shell("systemctl is-system-running --wait", check=False)
            yield shell
    finally:
        qemu.kill()
        qemu.wait()


class Shell:
    def __init__(self, line):
        self._line = line
        self._answers = line.makefile(errors="replace")

    def __call__(self, command, check=True):
        """The command's output, errors included."""
        script = f"sh -c {shlex.quote(command)} </dev/null 2>&1; printf '\\n{_END}%s\\n' $?\n"
        self._line.sendall(script.encode())
        output = ""
        while not (text := self._answers.readline()).startswith(_END):
            assert text, "the machine stopped"
            output += text
        assert not check or text.strip() == f"{_END}0", f"{command} failed:\n{output}"
        return output.strip()
