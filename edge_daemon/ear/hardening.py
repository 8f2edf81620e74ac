"""Keep the process's memory off every disk: no core dump, no swap, nothing left in the heap."""

import ctypes
import resource
from pathlib import Path

from edge_daemon.ear.memory import Vault
from edge_daemon.errors import UsageError
from edge_daemon.host.libc import libc
from edge_daemon.protocol.failures import Swappable

SWAPS = Path("/proc/swaps")
_PR_SET_DUMPABLE = 4
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_PERTURB, _M_ARENA_MAX = -1, -4, -6, -8
_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4
_KEPT_HEAP_BYTES = 2 * 2**20


def harden() -> None:
    """Call before the first sample is read."""
    forbid_dumps()
    overwrite_freed_memory()
    lock_all_memory()


def forbid_dumps() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A core that is piped to a handler ignores the limit, but not this.
    if libc.prctl(_PR_SET_DUMPABLE, *[ctypes.c_ulong(0)] * 4) != 0:
        raise UsageError("Can't turn off core dumps. Allow prctl in this process's sandbox.")


def overwrite_freed_memory() -> None:
    """Have glibc fill each block it frees: numpy's FFT and PortAudio leave audio in theirs.

    It skips blocks that it unmaps, so it is to map none. It also skips those that go to its
    thread cache, which cli/main.py turns off, since that can be done only as a program starts.
    """
    libc.mallopt(_M_PERTURB, 0xFF)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_ARENA_MAX, 1)
    # Or else each of the network's layers would fault its scratch memory in again.
    libc.mallopt(_M_TRIM_THRESHOLD, _KEPT_HEAP_BYTES)


def lock_all_memory() -> None:
    """Libraries' scratch memory is outside every vault.

    Under a finite limit, locking it all would make later allocations fail.
    """
    unlimited = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY
    if unlimited and libc.mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT) and swap_is_on():
        raise Swappable


def swap_is_on() -> bool:
    try:
        return len(SWAPS.read_text().splitlines()) > 1
    except FileNotFoundError:  # a kernel built without swap
        return False


def refuse_if_swappable(vault: Vault) -> None:
    if not vault.locked and swap_is_on():
        raise Swappable
