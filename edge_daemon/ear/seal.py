"""Have the kernel refuse this process the network, every file write, and all other processes."""

import ctypes
import errno
import os
import re
import resource
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import landlock

from edge_daemon.protocol.failures import NoMicrophone, Unsealed

try:
    import pyseccomp as seccomp
except RuntimeError:  # no libseccomp
    seccomp = None

# Any call that is not named in this file fails. None of these names a file to change, an
# address or another process.
_HARMLESS = """
    brk madvise mlock mlock2 mmap mprotect mremap munlock munmap membarrier
    read readv pread64 write writev lseek close dup dup2 dup3 pipe pipe2 eventfd2 signalfd4
    access faccessat faccessat2 fstat fstatfs lstat newfstatat stat statfs statx
    getcwd getdents64 readlink readlinkat umask
    epoll_create1 epoll_ctl epoll_pwait epoll_wait poll ppoll pselect6 select
    clock_getres clock_gettime clock_nanosleep gettimeofday nanosleep times
    timerfd_create timerfd_gettime timerfd_settime
    futex rseq set_robust_list sched_getaffinity sched_yield getcpu exit exit_group
    restart_syscall rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack
    getegid geteuid getgid getpid getppid getresgid getresuid gettid getuid
    getrandom getrusage sysinfo uname
"""
_FOR_A_SERVER = "getpeername getsockname getsockopt recvfrom recvmsg sendmsg sendto setsockopt"
_FOR_A_SHARED_CARD = "semctl semget semop semtimedop shmat shmctl shmdt shmget"
_CHANGES_A_FILE = os.O_CREAT | os.O_TRUNC | os.O_TMPFILE & ~os.O_DIRECTORY
_CLONE_THREAD, _PR_SET_NAME, _SOCKADDR_UN_BYTES = 0x10000, 15, 110
# F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC, F_ADD_SEALS and F_GET_SEALS.
_FCNTLS = (0, 1, 2, 3, 4, 1030, 1033, 1034)
# (mask, value): ALSA's streams, controls and timers, without a terminal's, which share "T".
_IOCTLS = (
    *((0xFF00, ord(kind) << 8) for kind in "AU"),
    *((0xFF00 | bit, ord("T") << 8 | bit) for bit in (1 << 31, 1 << 30, 0x80)),
    *((0xFFFFFFFF, number) for number in (0x541B, 0x5421, 0x5451)),  # FIONREAD, FIONBIO, FIOCLEX
)


@dataclass(frozen=True)
class Needs:
    """What the sound device was seen to use, when it was opened but not yet started."""

    card: str = ""  # the path of its stream
    shared_memory: bool = False  # ALSA's dsnoop
    server: str = ""  # the path of a sound server's socket
    memory_files: bool = False  # PipeWire's buffers


def present_needs(own_socket: int) -> Needs:
    peers = {peer for _, peer in _connections(own_socket)}
    # PipeWire also asks D-Bus for a higher priority, and does without.
    servers = {peer for peer in peers if not re.search(r"dbus|/bus$", str(peer))} or peers
    if not all(isinstance(path, str) for path in servers) or len(servers) > 1:
        raise NoMicrophone(
            "The microphone is reached over a network or through several servers, which the "
            "sealed process that listens may not use. Name a device on this machine."
        )
    maps = Path("/proc/self/maps").read_bytes()
    return Needs(
        next((path for path in _descriptors().values() if path.startswith("/dev/snd/pcm")), ""),
        b" /SYSV" in maps,
        servers.pop() if servers else "",
        b" /memfd:pipewire" in maps,
    )


def drop_sockets(own_socket: int) -> None:
    with open(os.devnull) as nowhere:
        for descriptor, _ in _connections(own_socket):
            os.dup2(nowhere.fileno(), descriptor)


class Seal:
    """Made before the greeting, which must carry `diversion`, and closed after it for good.

    seccomp can't read a path or an address. So it diverts to the sensor each `connect` and,
    without Landlock, each opening for writing. The sensor answers with the sound device.
    """

    def __init__(self, needs: Needs) -> None:
        self._confined = _confine_writes_to_sound_devices()
        self._needs = needs
        self.diversion: list[int] = []
        if needs.server or (needs.card and not self._confined):
            with _filter(allow_the_rest=True) as calls:
                if needs.server:
                    calls.add_rule(seccomp.NOTIFY, "connect")
                else:
                    for_writing = seccomp.Arg(2, seccomp.MASKED_EQ, os.O_ACCMODE, os.O_RDWR)
                    calls.add_rule(seccomp.NOTIFY, "openat", for_writing)
            handle = ctypes.c_void_p(calls._filter)
            self.diversion = [seccomp._libseccomp.seccomp_notify_fd(handle)]

    def close(self) -> None:
        if not self._needs.memory_files:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        with _filter(allow_the_rest=False) as calls:
            _add_rules(calls, self._needs, self._confined)


@contextmanager
def _filter(allow_the_rest: bool) -> Iterator[Any]:
    if seccomp is None:
        raise Unsealed
    try:
        calls = seccomp.SyscallFilter(
            seccomp.ALLOW if allow_the_rest else seccomp.ERRNO(errno.EPERM)
        )
        calls.set_attr(seccomp.Attr.CTL_TSYNC, 1)  # for every thread
        yield calls
        calls.load()
    except OSError:
        raise Unsealed from None


def _add_rules(calls: Any, needs: Needs, confined: bool) -> None:
    def allow(name: str, *conditions: tuple[int, int, int]) -> None:
        """Each condition is an argument's place, a mask, and the value under that mask."""
        arguments = (seccomp.Arg(at, seccomp.MASKED_EQ, *rest) for at, *rest in conditions)
        calls.add_rule(seccomp.ALLOW, name, *arguments)

    def exactly(place: int, value: int) -> tuple[int, int, int]:
        return place, 2**32 - 1, value

    names = _HARMLESS.split()
    if needs.server:
        names += _FOR_A_SERVER.split()
    if needs.shared_memory:
        names += _FOR_A_SHARED_CARD.split()
    if needs.memory_files:
        names += ["memfd_create", "ftruncate"]
    for name in names:
        allow(name)
    allow("openat", (2, os.O_ACCMODE | _CHANGES_A_FILE, os.O_RDONLY))
    if confined:
        allow("openat", (2, os.O_ACCMODE, os.O_WRONLY))
    if needs.card and (confined or not needs.server):
        allow("openat", (2, os.O_ACCMODE | _CHANGES_A_FILE, os.O_RDWR))
    for mask, value in _IOCTLS:
        allow("ioctl", (1, mask, value))
    for command in _FCNTLS:
        allow("fcntl", exactly(1, command))
    allow("clone", (0, _CLONE_THREAD, _CLONE_THREAD))
    allow("tgkill", exactly(0, os.getpid()))
    allow("prctl", exactly(0, _PR_SET_NAME))
    allow("prlimit64", (2, 2**64 - 1, 0))
    # Given these errors, libraries carry on in another way.
    for name, answer in (
        ("clone3", errno.ENOSYS),
        ("mkdir", errno.EEXIST),
        ("mkdirat", errno.EEXIST),
    ):
        calls.add_rule(seccomp.ERRNO(answer), name)
    if needs.server:
        # A datagram needs no `connect`, so only streams may be made.
        for name in ("socket", "socketpair"):
            allow(name, exactly(0, socket.AF_UNIX), (1, 0xF, socket.SOCK_STREAM))
        # Its client passes the whole structure, or the family, the path and a zero.
        for length in {_SOCKADDR_UN_BYTES, len(os.fsencode(needs.server)) + 3}:
            allow("connect", exactly(2, length))


def _confine_writes_to_sound_devices() -> bool:
    """By Landlock, which unlike seccomp knows paths. False on a kernel without it."""
    access = landlock.FSAccess
    # While it words its error, the library trips over a release such as 6.12.47+rpt-rpi-v8.
    with suppress(landlock.LandlockError, ValueError):
        rules = landlock.Ruleset(access.WRITE_FILE | access.MAKE_REG)
        devices = [path for path in ("/dev/snd", os.devnull) if Path(path).exists()]
        rules.allow(*devices, rules=access.WRITE_FILE)
        rules.apply()
        os.close(rules._fd)
        return True
    return False


def _descriptors() -> dict[int, str]:
    links = list(Path("/proc/self/fd").iterdir())
    # One of them was the listing's own.
    return {int(link.name): str(link.readlink()) for link in links if link.is_symlink()}


def _connections(but: int) -> Iterator[tuple[int, Any]]:
    """Each connected socket, and its peer's address."""
    for descriptor, target in _descriptors().items():
        if target.startswith("socket:") and descriptor != but:
            with socket.socket(fileno=os.dup(descriptor)) as connection, suppress(OSError):
                if peer := connection.getpeername():
                    yield descriptor, os.fsdecode(peer) if isinstance(peer, bytes) else peer
