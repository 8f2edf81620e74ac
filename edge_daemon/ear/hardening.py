"""Keep the process's memory off every disk: no core dump, no swap, nothing left in the heap."""

import ctypes
import resource
from pathlib import Path

from edge_daemon.ear.memory import Vault, libc
from edge_daemon.errors import UsageError

SWAPS = Path("/proc/swaps")
_PR_SET_DUMPABLE = 4
_M_PERTURB = -6
_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4


def harden() -> None:
    """Call before the first sample is read."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A core that is piped to a handler ignores the limit, but not this.
    if libc.prctl(_PR_SET_DUMPABLE, *[ctypes.c_ulong(0)] * 4) != 0:
        raise UsageError("Can't turn off core dumps. Allow prctl in this process's sandbox.")
    overwrite_freed_memory()
    # Libraries' scratch memory is outside every vault. Under a finite limit, locking it all
    # would make later allocations fail.
    if resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY:
        libc.mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT)


def overwrite_freed_memory() -> None:
    """Have glibc fill each block it frees: numpy's FFT and PortAudio leave audio in theirs."""
    libc.mallopt(_M_PERTURB, 0xFF)


def swap_is_on() -> bool:
    try:
        return len(SWAPS.read_text().splitlines()) > 1
    except FileNotFoundError:  # a kernel built without swap
        return False


def refuse_if_swappable(vault: Vault) -> None:
    if not vault.locked and swap_is_on():
        raise UsageError(
            "Refusing to listen: memory can't be locked and swap is on, so audio could reach the "
            "disk. Raise the lock limit (LimitMEMLOCK=infinity in the unit, or `ulimit -l 8192`), "
            "or turn swap off (`swapoff -a`)."
        )
