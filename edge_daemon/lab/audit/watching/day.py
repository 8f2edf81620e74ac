"""What the sensor under watch hears: busy and empty periods, in a random order."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from edge_daemon.array_types import Floats, Integers
from edge_daemon.config.geometry import SOUND_MM_PER_S
from edge_daemon.ear.shredder import RATE
from edge_daemon.ear.source import Format
from edge_daemon.lab.audit.material import WINDOW, any_crop
from edge_daemon.lab.audit.watching.sensor import WINDOWS_A_PERIOD, Tape
from edge_daemon.lab.scenes.signals import at_level

REGULARS = 4
# What a period holds, if not one of the regulars alone.
NOBODY, A_GROUP = -1, -2
_MOST_TAKES = 8  # different windows of each kind, in each half of the day


@dataclass(frozen=True)
class Day:
    """The two halves share no audio, so an attacker learns on one and is scored on the other."""

    tape: Tape
    who: Integers  # (period,)


def record_day(
    rng: Generator, voices: list[Floats], periods: int, positions_mm: Floats, path: Path
) -> Day:
    # Each kind has as many windows as its share, so that no window is likelier to be cached.
    kinds = np.array([*range(REGULARS), *[A_GROUP] * REGULARS, *[NOBODY] * 2 * REGULARS])
    takes = min(periods // (2 * len(kinds)), _MOST_TAKES)
    # Some parts of a file are quicker to read than others, so no kind has a part of its own.
    places = rng.permutation(2 * len(kinds) * takes)
    free = iter(places.tolist())
    channels = len(positions_mm)
    window_bytes = 4 * WINDOW * channels
    with path.open("wb") as file:
        for half in (0, 1):
            halves = [np.array_split(voice, 2)[half] for voice in voices]
            for kind in np.repeat(kinds, takes):
                group = rng.choice(len(voices), rng.integers(2, 5), replace=False).tolist()
                talking = {NOBODY: [], A_GROUP: group}.get(kind, [kind])
                file.seek(next(free) * window_bytes)
                _window(rng, [halves[i] for i in talking], positions_mm).tofile(file)
    drawn = np.concatenate([rng.permutation(periods // 2) % len(kinds) for _ in (0, 1)])
    firsts = takes * (drawn + len(kinds) * (np.arange(len(drawn)) >= periods // 2))
    order = firsts[:, None] + rng.integers(takes, size=(len(drawn), WINDOWS_A_PERIOD))
    tape = Tape(path, Format(RATE, channels), window_bytes, places[order].ravel().tolist())
    return Day(tape, kinds[drawn])


def _window(rng: Generator, voices: list[Floats], positions_mm: Floats) -> Floats:
    """(sample, channel): ventilation, each microphone's hiss, and talk from any direction."""
    rumble = lfilter([1], [1, -0.98], rng.standard_normal(WINDOW))
    sounds = [at_level(rumble, -50)]
    sounds += [at_level(any_crop(rng, voice, WINDOW), rng.uniform(-38, -26)) for voice in voices]
    heard = rng.normal(0, 1e-4, (WINDOW, len(positions_mm)))
    hz = np.fft.rfftfreq(WINDOW, 1 / RATE)[:, None]
    for sound in sounds:
        angle = rng.uniform(0, 2 * np.pi)
        sooner_s = positions_mm[:, :2] @ [np.cos(angle), np.sin(angle)] / SOUND_MM_PER_S
        shifted = np.fft.rfft(sound)[:, None] * np.exp(2j * np.pi * hz * sooner_s)
        heard += np.fft.irfft(shifted, axis=0)
    return heard.astype(np.float32)
