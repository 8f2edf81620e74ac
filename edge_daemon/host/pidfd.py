"""Descriptors for processes. Python's own wrappers are missing from builds such as conda's."""

import ctypes
import os
import signal

from edge_daemon.host.libc import libc

# The same on x86-64 and Arm.
_SYS_PIDFD_SEND_SIGNAL = 424
_SYS_PIDFD_OPEN = 434


def open_pidfd(pid: int) -> int:
    """It becomes readable when the process ends, and never refers to a later one with its id."""
    return _system_call(_SYS_PIDFD_OPEN, pid, 0)


def kill_by_pidfd(pidfd: int) -> None:
    _system_call(_SYS_PIDFD_SEND_SIGNAL, pidfd, signal.SIGKILL, 0, 0)


def _system_call(*arguments: int) -> int:
    result: int = libc.syscall(*map(ctypes.c_long, arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
