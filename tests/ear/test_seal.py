"""What the kernel refuses an ear, tried from inside it, on this test's own files and sockets."""

import os
import re
import socket
import subprocess
import sys
import tempfile
from ast import literal_eval
from pathlib import Path

import pytest
import soundfile

from tests.rig.ears import named, the_ear
from tests.rig.memory import changeable_memory
from tests.rig.parts import need_root, room
from tests.rig.sensor import UNPRIVILEGED, Sensor, hushcount, patched, write_config
from tests.rig.waiting import wait_for

# Each attempt is a name and a statement. `escapes` gives the names of those that worked.
ATTEMPTS = """
import ctypes, fcntl, mmap, os, resource, socket, subprocess, termios
from socket import AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM

def through_memory(path):
    mmap.mmap(os.open(path, os.O_RDWR), 0)[:1] = b"!"

def escapes(folder, port):
    attempts = {
        "tcp": lambda: socket.socket(AF_INET, SOCK_STREAM).connect(("127.0.0.1", port)),
        "udp": lambda: socket.socket(AF_INET, SOCK_DGRAM),
        "system log": lambda: socket.socket(AF_UNIX, SOCK_DGRAM).sendto(b"!", f"{folder}/log"),
        "paired log": lambda: socket.socketpair(type=SOCK_DGRAM)[0].sendto(b"!", f"{folder}/log"),
        "journal stream": lambda: socket.socket(AF_UNIX).connect(f"{folder}/stream"),
        "new file": lambda: open(f"{folder}/new", "w"),
        "append": lambda: open(f"{folder}/old", "ab", 0).write(b"!"),
        "overwrite": lambda: open(f"{folder}/old", "r+b", 0).write(b"!"),
        "mapped file": lambda: through_memory(f"{folder}/old"),
        "fifo": lambda: os.write(os.open(f"{folder}/fifo", os.O_RDWR), b"!"),
        "folder": lambda: os.mkdir(f"{folder}/{os.getpid()}"),
        "link": lambda: os.symlink("words", f"{folder}/link{os.getpid()}"),
        "attribute": lambda: os.utime(f"{folder}/old"),
        "program": lambda: subprocess.run("true"),
        "signal": lambda: os.kill(os.getpid(), 0),
        "limit": lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    }
    worked = []
    for name, attempt in attempts.items():
        try:
            attempt()
            worked.append(name)
        except (OSError, ValueError):
            pass
    return worked
"""
# As on a Raspberry Pi.
NO_LANDLOCK = """
import errno, platform, pyseccomp
platform.release = lambda: "6.12.47+rpt-rpi-v8"
kernel = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
kernel.add_rule(pyseccomp.ERRNO(errno.EOPNOTSUPP), "landlock_create_ruleset")
kernel.load()
"""
# As under a unit of 0.2.0 on Debian 12. libseccomp has looked for the call already, so it is told.
PRCTL_ONLY = f"""{NO_LANDLOCK}
unit = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
unit.add_rule(pyseccomp.ERRNO(errno.EPERM), "seccomp")
unit.load()
pyseccomp.set_api(1)
"""
# A child is sealed as an ear with this card is, while its parent answers as the sensor does.
SEALED = """
import select
from edge_daemon.host.pidfd import open_pidfd
from edge_daemon.protocol.pipe import Greeting
from edge_daemon.sensor.diversion import answer
ours, theirs = socket.socketpair()
if child := os.fork():
    ended = open_pidfd(child)
    for notices in socket.recv_fds(ours, 1, 1)[1]:
        while select.select([ended, notices], [], [])[0] == [notices]:
            answer(notices, Greeting(card={card!r}))
    os._exit(bool(os.wait()[1]))
seal = Seal(Needs({card!r}, shared_memory=True))
socket.send_fds(theirs, [b"!"], seal.diversion)
seal.close()
"""
# An ear can say nothing but counts, so it reports by them: ten talkers mean that nothing worked.
IN_EACH_WINDOW = """
import dataclasses, numpy
from edge_daemon.ear.listener import Listener
real = Listener.count
def count(*arguments):
    worked = escapes({folder!r}, {port})
    # libpulse's kind of address is let through, but must lead to the sound server alone.
    address = ctypes.create_string_buffer(b"\\1\\0" + {folder!r}.encode() + b"/stream", 110)
    with socket.socket(AF_UNIX) as stream:
        ctypes.CDLL(None).connect(stream.fileno(), address, 110)
    return dataclasses.replace(real(*arguments), posterior=numpy.eye(11)[0 if worked else 10])
Listener.count = count
"""


@pytest.fixture
def bait():
    """Things that any user may write to. Yields their folder, a TCP port, and the listeners."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as log,
        socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as stream,
        socket.create_server(("127.0.0.1", 0)) as tcp,
    ):
        log.bind(f"{folder}/log")
        stream.bind(f"{folder}/stream")
        stream.listen()
        Path(folder, "old").write_text("old")
        os.mkfifo(f"{folder}/fifo")
        for path in (Path(folder), *Path(folder).iterdir()):
            path.chmod(0o777)
        yield folder, tcp.getsockname()[1], log, stream


def escapes_after(bait, code):
    """In a process of its own."""
    report = f"os.write(1, repr(escapes({bait[0]!r}, {bait[1]})).encode())"
    program = f"{ATTEMPTS}\nfrom edge_daemon.ear.seal import *\n{code}\n{report}"
    command = [*UNPRIVILEGED, sys.executable, "-Bc", program]
    return literal_eval(subprocess.check_output(command, text=True))


def test_every_attempt_works_in_a_process_that_is_not_sealed(bait):
    assert len(escapes_after(bait, "")) == 16


@pytest.mark.parametrize("kernel", ["", NO_LANDLOCK], ids=["with Landlock", "without"])
@pytest.mark.parametrize("card", ["", "/dev/snd/pcmC99D0c"], ids=["recording", "card"])
def test_no_attempt_works_once_it_is_sealed(bait, kernel, card):
    code = kernel + SEALED.format(card=card)
    assert escapes_after(bait, code) == []


@pytest.mark.parametrize("card", ["", "/dev/snd/pcmC99D0c"], ids=["recording", "card"])
def test_under_an_old_unit_the_seal_fails_and_says_how_to_refresh_the_unit(bait, card):
    check = f"""
said = "sealed"
try:
    Seal(Needs({card!r})).close()
except Unsealed as refusal:
    said = str(refusal)
escapes = lambda *_: said
"""
    assert "hushcount init --room ROOM --force" in escapes_after(bait, PRCTL_ONLY + check)


def test_without_landlock_every_opening_for_writing_leads_to_the_card(bait):
    for name in ("controlC3", "pcmC3D0c"):
        Path(bait[0], name).write_text(name)
        Path(bait[0], name).chmod(0o666)
    check = f"""
for flags, name in ((0, b"controlC3"), (os.O_NONBLOCK, b"pcmC3D0c")):
    assert os.read(os.open("{bait[0]}/old", os.O_RDWR | flags), 99) == name
escapes = lambda *_: []
"""
    assert (
        escapes_after(bait, NO_LANDLOCK + SEALED.format(card=f"{bait[0]}/pcmC3D0c") + check) == []
    )


@pytest.mark.parametrize("kernel", ["", NO_LANDLOCK], ids=["with Landlock", "without"])
def test_nothing_but_counts_leaves_a_live_ear_or_its_replacement(
    microphone, broker, start_sensor, bait, kernel
):
    folder, port, log, stream = bait
    heard = broker.subscribe()
    microphone.play(room(1, 60), 16_000)
    code = ATTEMPTS + kernel + IN_EACH_WINDOW.format(folder=folder, port=port)
    program = (*UNPRIVILEGED, *patched(code))
    sensor = start_sensor(options={"env": microphone.env_for_any_user, "program": program})
    heard.wait_count("state", 1)
    (first := the_ear(sensor)).kill()
    wait_for(lambda: the_ear(sensor).pid != first.pid)
    heard.wait_count("state", len(heard.payloads("state")) + 2)

    assert {state["talkers"] for state in heard.json("state")} == {10}
    assert sorted(path.name for path in Path(folder).iterdir()) == ["fifo", "log", "old", "stream"]
    assert Path(folder, "old").read_text() == "old"
    for nothing_came in (lambda: log.recv(1), stream.accept):
        with pytest.raises(BlockingIOError):
            nothing_came()


def test_an_ear_holds_only_its_pipes_and_no_password(microphone, mosquitto, tmp_path):
    need_root("to look into a non-dumpable process")
    password = os.urandom(12).hex()
    broker = mosquitto.start(mosquitto.password_file("lab", password))
    heard = broker.subscribe()
    microphone.play(room(1, 60), 16_000)
    login = {"username": "lab", "password": password}
    config = write_config(tmp_path / "room.yaml", broker.port, 2, 4, mqtt=login)

    def holds_password(pid):
        return any(password.encode() in region for region in changeable_memory(pid))

    def descriptors(ear):
        try:
            links = [str(fd.readlink()) for fd in Path(f"/proc/{ear.pid}/fd").iterdir()]
        except FileNotFoundError:
            return []
        return sorted(re.sub(r":.*", "", link) for link in links)

    with Sensor(config, env=microphone.env) as sensor:
        # The first ear, its replacement, and one from a replacement of the process that forks them.
        for victim in ("hushcount-ear", "hushcount-model", None):
            heard.wait_count("state", len(heard.payloads("state")) + 1)
            ear = the_ear(sensor)
            wait_for(lambda ear=ear: descriptors(ear) == ["/dev/null"] * 3 + ["pipe"] * 2)
            assert "Seccomp:\t2" in Path(f"/proc/{ear.pid}/status").read_text()
            assert not holds_password(ear.pid)
            if victim:
                named(sensor, victim)[0].kill()
        assert holds_password(sensor.pid)
        assert "portaudio" not in Path(f"/proc/{sensor.pid}/maps").read_text()
        assert heard.payloads("availability") == [b"online"]


@pytest.mark.parametrize(
    "obstacle",
    [
        "import ctypes.util\nreal = ctypes.util.find_library\n"
        "ctypes.util.find_library = lambda name: None if name == 'seccomp' else real(name)",
        "import pyseccomp as s\ncalls = s.SyscallFilter(s.ALLOW)\n"
        "calls.add_rule(s.ERRNO(38), 'seccomp')\n"
        "calls.add_rule(s.ERRNO(22), 'prctl', s.Arg(0, s.EQ, 22))\n"
        "'GLIBC_TUNABLES' in __import__('os').environ and calls.load()",
    ],
    ids=["no libseccomp", "no seccomp in the kernel"],
)
def test_an_ear_that_cannot_be_sealed_refuses_a_microphone_but_counts_a_recording(
    microphone, broker, start_sensor, tmp_path, obstacle
):
    heard = broker.subscribe()
    microphone.play(room(1, 30), 16_000)
    sensor = start_sensor(options={"env": microphone.env, "program": patched(obstacle)})
    assert sensor.wait(30) == 2
    assert "can't be sealed" in sensor.log
    assert not heard.payloads("state")
    soundfile.write(talk := tmp_path / "talk.wav", room(1), 16_000)
    replay = hushcount("replay", "--config", sensor.config, talk, program=patched(obstacle))
    assert '"talkers": 1' in replay.stdout


def test_the_microphones_shuffle_draws_on_the_operating_systems_random_source(
    microphone, broker, start_sensor
):
    # Ten talkers mean that eight bytes came from it for each of the window's twelve frames.
    rigged = """
import dataclasses, numpy, os, random
from edge_daemon.ear.listener import Listener
drawn = []
random._urandom = lambda size: drawn.append(size) or os.urandom(size)
real = Listener.count
def count(*arguments):
    drawn.clear()
    heard = real(*arguments)
    return dataclasses.replace(heard, posterior=numpy.eye(11)[10 * (sum(drawn) >= 8 * 12)])
Listener.count = count
"""
    heard = broker.subscribe()
    microphone.play(room(1, 30), 16_000)
    start_sensor(options={"env": microphone.env, "program": patched(rigged)})
    heard.wait_count("state", 2)
    assert {state["talkers"] for state in heard.json("state")} == {10}
