"""Buffers that stay out of swap and core dumps, and are wiped together."""

import ctypes
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_daemon.arrays import Floats, Scalar

libc = ctypes.CDLL(None)


def wipe(*arrays: NDArray[Any]) -> None:
    """Zero contiguous arrays; as bytes, which is several times quicker."""
    for array in arrays:
        array.view(np.uint8).fill(0)


@contextmanager
def unbuffered_arithmetic() -> Iterator[None]:
    """numpy otherwise copies rows into a buffer of its own to join them: slower, and not locked."""
    before = np.setbufsize(128)
    try:
        yield
    finally:
        np.setbufsize(before)


class Vault:
    """Hands out locked arrays. Leaving its `with` block zeroes them, on an error too."""

    def __init__(self) -> None:
        self.locked = True
        self._regions: list[NDArray[np.uint8]] = []

    def array(self, dtype: type[Scalar], *shape: int) -> NDArray[Scalar]:
        size = prod(shape) * np.dtype(dtype).itemsize
        pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        pages.madvise(mmap.MADV_DONTDUMP)
        region = np.frombuffer(pages, np.uint8)
        if libc.mlock(ctypes.c_void_p(region.ctypes.data), ctypes.c_size_t(size)) != 0:
            self.locked = False
        self._regions.append(region)
        return region.view(dtype).reshape(shape)

    def floats(self, *shape: int) -> Floats:
        return self.array(np.float32, *shape)

    def wipe(self) -> None:
        wipe(*self._regions)

    def __enter__(self) -> "Vault":
        return self

    def __exit__(self, *_: object) -> None:
        self.wipe()
