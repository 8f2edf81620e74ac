"""Stretches of time in many rooms, measured with whole arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_daemon.messages.payload import END_OF_TIME

Integers = NDArray[np.int64]


class RoomSpans:
    """Time that several spans of one room share counts once.

    The rooms' times are laid end to end on one line, so that one search serves them all.
    """

    def __init__(self, rooms: Integers | int, begins: Integers, ends: Integers) -> None:
        # An empty span goes first, since `interp` needs at least one.
        begins, ends = (np.append(0, rooms * END_OF_TIME + times) for times in (begins, ends))
        order = begins.argsort(kind="stable")
        begins, ends = begins[order], np.maximum.accumulate(ends[order])
        begins[1:] = np.maximum(begins[1:], ends[:-1])
        self._edges = np.column_stack([begins, ends]).ravel().astype(float)
        lengths = ends - begins
        so_far = lengths.cumsum()
        self._seconds_before = np.column_stack([so_far - lengths, so_far]).ravel().astype(float)

    def seconds_between(self, rooms: Integers | int, begins: Any, ends: Any) -> NDArray[np.float64]:
        """How much of each of these other spans they cover."""
        before, until = (
            np.interp(rooms * END_OF_TIME + times, self._edges, self._seconds_before)
            for times in (begins, ends)
        )
        return np.asarray(until - before)

    def seconds_within(self, hours: "RoomSpans", room_count: int) -> NDArray[Any]:
        """By room id. `hours` are the same for every room, and are given as room 0's."""
        rooms, times = np.divmod(self._edges.astype(np.int64).reshape(-1, 2).T, END_OF_TIME)
        return np.bincount(rooms[0], hours.seconds_between(0, *times), room_count)
