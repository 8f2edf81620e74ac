"""Which topics send too much to stay subscribed to.

A broker keeps one queue for a connection, and drops whatever comes once that is full. So a flood
on one topic would lose the messages on the others, and hold up the broker's answers.
"""

from collections import deque
from collections.abc import Callable, Iterable
from math import inf

MAX_MESSAGES_A_SECOND = 100
# Once a dropped topic has brought nothing for this long, the broker's queue is free of it.
_REST_S = 1.0


class Floods:
    """Its times are on the monotonic clock."""

    def __init__(
        self, topics: Iterable[str] = (), on_flood: Callable[[str], None] = lambda _: None
    ) -> None:
        self._on_flood = on_flood
        self._arrivals = {topic: deque[float](maxlen=MAX_MESSAGES_A_SECOND + 1) for topic in topics}
        self._dropped: set[str] = set()

    def begins_with(self, topic: str, now: float) -> bool:
        """Takes note of a message. True if it is one too many, and the topic is to be dropped."""
        if (arrivals := self._arrivals.get(topic)) is None:
            return False
        arrivals.append(now)
        too_many = len(arrivals) > MAX_MESSAGES_A_SECOND and now - arrivals[0] < 1
        if not too_many or topic in self._dropped:
            return False
        self._dropped.add(topic)
        self._on_flood(topic)
        return True

    @property
    def next_retry_at(self) -> float:
        return min(map(self._retry_at, self._dropped), default=inf)

    def take_rested(self, now: float) -> set[str]:
        """The dropped topics that are due to be subscribed to again."""
        rested = {topic for topic in self._dropped if now >= self._retry_at(topic)}
        self._dropped -= rested
        return rested

    def _retry_at(self, topic: str) -> float:
        return self._arrivals[topic][-1] + _REST_S
