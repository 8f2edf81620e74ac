"""Buffers that stay out of swap and core dumps, and are wiped together."""

import ctypes
import mmap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_daemon.array_types import Floats, Scalar
from edge_daemon.host.libc import libc

# Linux before 5.18 refuses this, and the pages stay.
_MADV_DONTNEED_LOCKED = 24


def wiper(*arrays: NDArray[Any]) -> Callable[[], None]:
    """Each call zeroes these contiguous arrays; as bytes, which is several times quicker."""
    regions = [array.view(np.uint8) for array in arrays]

    def wipe() -> None:
        for region in regions:
            region.fill(0)

    return wipe


@contextmanager
def unbuffered_arithmetic() -> Iterator[None]:
    """numpy otherwise copies rows into a buffer of its own to join them: slower, and not locked."""
    before = np.setbufsize(128)
    try:
        yield
    finally:
        np.setbufsize(before)


class Vault:
    """Hands out locked arrays, and zeroes them all at once."""

    def __init__(self) -> None:
        self.locked = True
        self._regions: list[NDArray[np.uint8]] = []
        self._scratch: dict[object, NDArray[Any]] = {}

    def array(self, dtype: type[Scalar], *shape: int) -> NDArray[Scalar]:
        size = prod(shape) * np.dtype(dtype).itemsize
        pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        pages.madvise(mmap.MADV_DONTDUMP)
        region = np.frombuffer(pages, np.uint8)
        if libc.mlock(*_span(region)) != 0:
            self.locked = False
        self._regions.append(region)
        return region.view(dtype).reshape(shape)

    def floats(self, *shape: int) -> Floats:
        return self.array(np.float32, *shape)

    def scratch(self, use: str, dtype: type[Scalar], *shape: int) -> NDArray[Scalar]:
        """Every channel gets the same array for one use, so it must keep nothing there."""
        if (key := (use, dtype, shape)) not in self._scratch:
            self._scratch[key] = self.array(dtype, *shape)
        return self._scratch[key]

    def wipe(self) -> None:
        for region in self._regions:
            region.fill(0)

    def give_back(self) -> None:
        """Call after `wipe`. The pages return, locked and zeroed, when they are next used."""
        for region in self._regions:
            libc.madvise(*_span(region), _MADV_DONTNEED_LOCKED)


def _span(region: NDArray[np.uint8]) -> tuple[ctypes.c_void_p, ctypes.c_size_t]:
    return ctypes.c_void_p(region.ctypes.data), ctypes.c_size_t(region.size)
