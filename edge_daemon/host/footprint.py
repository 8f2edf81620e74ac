"""A process's memory and CPU time: keeping them small, and reading them from another process."""

import ctypes
import mmap
import os
import re
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_daemon.host.libc import libc

MB = 2**20


def shed_start_up_pages() -> None:
    """Give back the heap's gaps, and the libraries' pages: most were needed only for loading.

    Those still in use come back from their files. Locked pages can't go, so lock afterwards.
    """
    with Path("/proc/self/smaps").open("rb") as regions:
        unchanged, span = [], None
        for line in regions:
            if mapped := re.match(rb"(\w+)-(\w+) (\S+) \S+ \S+ (\d+)", line):
                read_only_file = mapped[3] in (b"r--p", b"r-xp") and mapped[4] != b"0"
                span = (int(mapped[1], 16), int(mapped[2], 16)) if read_only_file else None
            # A relocated page differs from its file, and would be lost.
            elif span and line.split() == [b"Anonymous:", b"0", b"kB"]:
                unchanged.append(span)
    libc.malloc_trim(0)
    for start, end in unchanged:
        _advise(start, end, mmap.MADV_DONTNEED)


@contextmanager
def mapping_page_by_page(library: str) -> Iterator[None]:
    """Meanwhile, only the pages of this library that are used come into memory.

    Linux maps 64 kB round each one, but never past the end of a region. Advice for every other
    page makes each page a region of its own.
    """
    maps = Path("/proc/self/maps").read_bytes()
    found = re.findall(rb"(?m)^(\w+)-(\w+) r-.p .*/%b[^/\n]*$" % library.encode(), maps)
    regions = [(int(start, 16), int(end, 16)) for start, end in found]
    for start, end in regions:
        for page in range(start, end, 2 * mmap.PAGESIZE):
            _advise(page, page + mmap.PAGESIZE, mmap.MADV_RANDOM)
    try:
        yield
    finally:
        for start, end in regions:
            _advise(start, end, mmap.MADV_NORMAL)


def _advise(start: int, end: int, advice: int) -> None:
    libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), advice)


def fill_heap_gaps() -> None:
    """Call before forking. A child would use these gaps, and copy a whole page for each."""
    libc.malloc.restype = libc.sbrk.restype = ctypes.c_size_t
    libc.malloc_trim(0)
    end = libc.sbrk(ctypes.c_ssize_t(0))
    while libc.malloc(ctypes.c_size_t(1)) < end:
        pass


def open_usage_files() -> list[int]:
    """Only a non-dumpable process itself may open its /proc files, so it passes them on."""
    return [os.open(f"/proc/self/{file}", os.O_RDONLY) for file in ("status", "smaps_rollup")]


class ProcessUsage:
    """One process's figures. Once it has ended, its memory reads 0 and its CPU time is kept."""

    def __init__(self, pid: int, status: int, rollup: int) -> None:
        self._cpu_clock = ~pid << 3 | 2  # as clock_getcpuclockid makes it
        self._status, self._rollup, self._cpu_s = status, rollup, 0.0
        for descriptor in (status, rollup):
            weakref.finalize(self, os.close, descriptor)

    @classmethod
    def own(cls) -> "ProcessUsage":
        return cls(os.getpid(), *open_usage_files())

    def cpu_s(self) -> float:
        with suppress(OSError):
            self._cpu_s = max(time.clock_gettime(self._cpu_clock), self._cpu_s)
        return self._cpu_s

    def rss_mb(self) -> float:
        return _figure(self._status, b"VmRSS") / 1024

    def peak_rss_mb(self) -> float:
        return _figure(self._status, b"VmHWM") / 1024

    def pss_mb(self) -> float:
        return _figure(self._rollup, b"Pss") / 1024

    def voluntary_switches(self) -> int:
        """How often its main thread has waited for something."""
        return _figure(self._status, b"voluntary_ctxt_switches")


def _figure(descriptor: int, name: bytes) -> int:
    with suppress(ProcessLookupError):
        if found := re.search(rb"\n%b:\s*(\d+)" % name, os.pread(descriptor, 16_384, 0)):
            return int(found[1])
    return 0
