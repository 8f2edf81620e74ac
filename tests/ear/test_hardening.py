import os
import re
import resource
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import soundfile

from tests.rig.ears import the_ear
from tests.rig.parts import need_programs, need_root, room
from tests.rig.sensor import HUSHCOUNT, UNPRIVILEGED, hushcount, patched


@pytest.fixture
def talk(tmp_path):
    soundfile.write(path := tmp_path / "talk.wav", room(1, 30), 16_000)
    return path


def test_a_default_run_writes_no_file_and_connects_only_to_its_broker(
    microphone, broker, start_sensor, tmp_path
):
    need_programs("strace")
    need_root("to trace a non-dumpable process")
    heard = broker.subscribe()
    microphone.play(room(1, 40), 16_000)
    calls = "open,openat,openat2,creat,connect,sendto,sendmsg,sendmmsg"
    strace = ("strace", "-f", "--seccomp-bpf", "-o", tmp_path / "trace", "-e", f"trace={calls}")
    tracer = start_sensor(
        interval_s=3, options={"env": microphone.env, "program": (*strace, *HUSHCOUNT)}
    )
    try:
        heard.wait_count("state", 2, 60)
    finally:
        psutil.Process(tracer.pid).children()[0].terminate()
    tracer.wait(20)

    trace = (tmp_path / "trace").read_text()
    written = set(re.findall(r'"([^"]*)", [\w|]*O_(?:WRONLY|RDWR|CREAT)(?!.* = -1)', trace))
    assert "/dev/null" in written
    assert {path for path in written if not path.startswith(("/dev/", "/proc/"))} == set()
    addresses = set(re.findall(r"sa_family=AF_INET6?, ([^}]*)", trace))
    assert addresses == {f'sin_port=htons({broker.port}), sin_addr=inet_addr("127.0.0.1")'}


@pytest.mark.parametrize("crash", [signal.SIGSEGV, signal.SIGABRT])
def test_a_crash_dumps_no_core(broker, start_sensor, tmp_path, talk, crash):
    (folder := tmp_path / "cores").mkdir()
    folder.chmod(0o777)
    ceiling = resource.getrlimit(resource.RLIMIT_CORE)[1]
    options = {
        "cwd": folder,
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_CORE, (ceiling, ceiling)),
    }

    def is_dumpable_and_dumps(process):
        dumpable = Path(f"/proc/{process.pid}/mem").stat().st_uid != 0
        process.send_signal(crash)
        return dumpable, os.WCOREDUMP(os.waitpid(process.pid, 0)[1])

    idle = [*UNPRIVILEGED, sys.executable, "-c", "print(flush=True); input()"]
    control = subprocess.Popen(idle, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
    control.stdout.readline()
    if is_dumpable_and_dumps(control) != (True, True):
        pytest.skip("needs a system on which an ordinary process dumps core")
    for core in folder.iterdir():
        core.unlink()

    heard = broker.subscribe()
    sensor = start_sensor(
        "--input", talk, options={"program": (*UNPRIVILEGED, *HUSHCOUNT), **options}
    )
    heard.wait_count("state", 1)
    ear = the_ear(sensor)
    assert Path(f"/proc/{ear.pid}/mem").stat().st_uid == 0
    ear.send_signal(crash)
    assert is_dumpable_and_dumps(sensor) == (False, False)
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("swap", "may_lock", "listens"),
    [(True, False, False), (False, False, True), (True, True, True)],
)
def test_it_refuses_to_listen_when_audio_could_be_swapped_out(
    broker, start_sensor, tmp_path, talk, swap, may_lock, listens
):
    (swaps := tmp_path / "swaps").write_text(
        "Filename Type Size\n" + "/var/swap file 102396\n" * swap
    )
    code = f"from edge_daemon.ear import hardening as h\nh.SWAPS = h.Path({str(swaps)!r})"
    limit = () if may_lock else ("prlimit", "--memlock=0")
    heard = broker.subscribe()
    sensor = start_sensor(
        "--input", talk, options={"program": (*limit, *UNPRIVILEGED, *patched(code))}
    )
    if listens:
        heard.wait_count("state", 1)
    else:
        assert sensor.wait(30) == 2
        assert "Refusing to listen" in sensor.log
        assert "LimitMEMLOCK" in sensor.log
        assert not heard.payloads("state")


def test_no_sample_reaches_a_traceback(broker, start_sensor, talk):
    leak = """
from edge_daemon.ear.shredder import Shredder
def fail(self, block, random):
    raise ValueError(block[:9].tolist())
Shredder.add = fail
"""
    heard = broker.subscribe()
    sensor = start_sensor("--input", talk, options={"program": patched(leak)})
    assert sensor.wait(30) == 1
    assert "unexpected error in ear/intake.py, line" in sensor.log
    assert not re.search(r"0\.\d{5}", sensor.log)
    assert b"online" not in heard.payloads("availability")


NO_LOCK_LIMIT = """
import resource
limits, unlimited = resource.getrlimit, (resource.RLIM_INFINITY,) * 2
resource.getrlimit = lambda kind: unlimited if kind == resource.RLIMIT_MEMLOCK else limits(kind)
"""


def test_with_no_lock_limit_all_memory_is_locked(microphone, broker, start_sensor):
    need_root("to lock without a limit")
    heard = broker.subscribe()
    microphone.play(room(1, 30), 16_000)
    sensor = start_sensor(options={"env": microphone.env, "program": patched(NO_LOCK_LIMIT)})
    heard.wait_count("state", 2)
    for process in (sensor, the_ear(sensor)):
        smaps = Path(f"/proc/{process.pid}/smaps").read_text()
        assert "lo" in re.search(r"\[heap\].*?VmFlags:([^\n]*)", smaps, re.S)[1].split()


def test_it_refuses_to_listen_when_locking_it_all_fails_and_swap_is_on(start_sensor, talk):
    fails = f"""{NO_LOCK_LIMIT}
from edge_daemon.ear import hardening
hardening.libc.mlockall = lambda _: -1
hardening.swap_is_on = lambda: True
"""
    sensor = start_sensor("--input", talk, options={"program": patched(fails)})
    assert sensor.wait(30) == 2
    assert "Refusing to listen" in sensor.log


@pytest.mark.parametrize("command", ["replay", "count"])
def test_freed_blocks_of_every_size_are_overwritten(tmp_path, talk, command):
    # Ten talkers mean that no block kept its contents.
    check = """
import ctypes, dataclasses, numpy
from edge_daemon.ear.listener import Listener
libc, real = ctypes.CDLL(None), Listener.count
libc.malloc.restype = ctypes.c_void_p
def keeps_its_contents(size):
    block, fence = libc.malloc(size), libc.malloc(size)
    ctypes.memset(block, 0x41, size)
    middle = (ctypes.c_uint64).from_address(block + size // 2)
    libc.free(ctypes.c_void_p(block))
    return middle.value == 0x4141414141414141
def count(*arguments):
    kept = any(map(keeps_its_contents, (96, 1000, 5000, 1_000_000)))
    return dataclasses.replace(real(*arguments), posterior=numpy.eye(11)[0 if kept else 10])
Listener.count = count
"""
    (config := tmp_path / "room.yaml").write_text("site: hq\nroom: a")
    options = ("--config", config) if command == "replay" else ("--json",)
    assert '"talkers": 10' in hushcount(command, *options, talk, program=patched(check)).stdout
