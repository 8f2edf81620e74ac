"""Count a recording window by window, in this process, for `hushcount count`."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from random import Random

from edge_daemon.ear.listener import Listener
from edge_daemon.ear.recording import Recording
from edge_daemon.protocol.count import Count
from edge_daemon.protocol.failures import EndOfInput, NoSignal


def count_file(
    listener: Listener, path: Path, window_s: float
) -> Iterator[tuple[float, Count | None]]:
    """Each window's start in seconds, and its count, which is None without a signal."""
    # Seeded, so that a file always gives the same counts. The microphone never is.
    random = Random(0)
    with closing(Recording(path)) as recording:
        while True:
            start_s = recording.played_s
            try:
                yield start_s, listener.count(recording, window_s, random)
            except NoSignal:
                yield start_s, None
            except EndOfInput:
                return
