"""Search another process's memory. Needs root."""

import re
from pathlib import Path

import numpy as np


def changeable_memory(pid, but="\0"):
    """Every region that the process can write, or shares with another, `but` such files."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for start, end, rest in re.findall(r"(?m)^(\w+)-(\w+) (?:rw|r..s)(.*)", maps):
            if not rest.endswith(but):
                memory.seek(int(start, 16))
                pages = np.frombuffer(memory.read(int(end, 16) - int(start, 16)), np.uint64)
                pages = pages.reshape(-1, 512)
                # Most of a thread's stack and heap was never touched.
                yield pages[pages.any(axis=1)].tobytes()


def where_found(regions, secret):
    """The offsets in `secret`, in words of 4 bytes, whose next 16 bytes are in some region."""
    offsets, wanted = _fingerprints(secret.tobytes())
    order = wanted.argsort()
    offsets, wanted = offsets[order], wanted[order]
    found, possible = set(), np.zeros(2**26, bool)
    possible[wanted >> 38] = True
    for region in regions:
        _, present = _fingerprints(region)
        present = present[possible[present >> 38]]
        nearest = np.searchsorted(wanted[:-1], present)
        found.update(offsets[nearest[wanted[nearest] == present]].tolist())
    return found


def runs_found(regions, secret):
    return len(where_found(regions, secret))


def _fingerprints(data):
    """Runs that repeat a word are left out: any process holds plenty of those."""
    words = np.frombuffer(data, np.uint32, len(data) // 4)
    first, second, third, fourth = words[:-3], words[1:-2], words[2:-1], words[3:]
    at = np.flatnonzero((first != second) & (third != fourth) & (first != third))
    low, high = (
        a[at].astype(np.uint64) << 32 | b[at] for a, b in ((first, second), (third, fourth))
    )
    return at, low * np.uint64(0x9E3779B97F4A7C15) ^ high
