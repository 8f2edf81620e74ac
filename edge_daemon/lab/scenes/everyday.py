"""Synthesised sounds that the corpus is short of, for telling people from their building."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.scenes.signals import (
    HZ,
    SCENE,
    SECONDS,
    at_level,
    colouring,
    filtered,
    gain,
    high_pass,
    log_uniform,
    low_pass,
    spectrum,
    wander,
    white,
)
from edge_daemon.lab.scenes.synthesis import air, engine, harmonics, motor

_HIGHEST_HZ = 7500


def typing(rng: Generator) -> Floats:
    """Runs of keys or a few clicks of a mouse: uneven, and each a little different."""
    sound = np.zeros(SCENE, np.float32)
    pitch_hz, ring_s = log_uniform(rng, 400, 4000), log_uniform(rng, 0.001, 0.012)
    gaps_s = rng.lognormal(np.log(log_uniform(rng, 0.1, 0.6)), 0.7, int(log_uniform(rng, 2, 45)))
    for pressed_s in rng.uniform(0, 3) + np.cumsum(gaps_s):
        level_db = rng.normal(0, 5)
        for at_s, db in (
            (pressed_s, 0),
            (pressed_s + rng.uniform(0.05, 0.14), -rng.uniform(0, 12)),
        ):
            place(sound, knock(rng, pitch_hz, ring_s) * gain(level_db + db), at_s)
    return sound


def handling(rng: Generator) -> Floats:
    """Paper, cloth or a wrapper: a few crackling swishes."""
    crackle = np.exp(wander(rng, SCENE, log_uniform(rng, 0.003, 0.06), rng.uniform(0.6, 1.6)))
    noise = filtered(white(rng), colouring(rng, 5, rng.uniform(-3, 3))) * crackle
    return noise * _swells(rng, int(rng.integers(1, 5)), 0.15, 1.3)


def setting_down(rng: Generator) -> Floats:
    """A cup, a pen or a foot: a few knocks, some of which bounce."""
    sound = np.zeros(SCENE, np.float32)
    pitch_hz, ring_s = log_uniform(rng, 150, 3000), log_uniform(rng, 0.004, 0.05)
    for at_s in rng.uniform(0, 5, int(log_uniform(rng, 1, 10))):
        level_db = rng.normal(0, 5)
        for bounce in range(rng.integers(1, 5)):
            sounded = knock(rng, pitch_hz, ring_s) * gain(level_db - bounce * rng.uniform(0, 8))
            place(sound, sounded, at_s + bounce * rng.uniform(0.02, 0.12))
    return sound


def breathing(rng: Generator) -> Floats:
    """Sighs and sniffs: breaths through the resonances of a mouth or a nose."""
    formants_hz = np.array([[650], [1400], [2500], [3700]]) * np.exp(rng.normal(0, 0.2, (4, 1)))
    peaks = np.exp(rng.normal(0, 0.6, (4, 1))) / (1 + ((HZ - formants_hz) / 160) ** 2)
    breath = filtered(white(rng), (peaks.sum(axis=0) + 0.05).astype(np.float32))
    return breath * _swells(rng, int(rng.integers(2, 7)), 0.25, 1.2)


def pouring(rng: Generator) -> Floats:
    """Into a cup, or down a throat: a second or three of uneven bubbles."""
    sound = np.zeros(SCENE, np.float32)
    pitch_hz, lasts_s = log_uniform(rng, 250, 1800), rng.uniform(0.8, 3.5)
    for at_s in rng.uniform(0, lasts_s, int(log_uniform(rng, 8, 150))):
        # The pitch rises as the cup fills.
        hz = pitch_hz * rng.lognormal(0.15 * at_s, 0.4)
        place(sound, _bubble(rng, min(hz, 4000), log_uniform(rng, 0.003, 0.02)), at_s)
        place(sound, knock(rng, 2500, 0.001) * gain(rng.uniform(-30, -8)), at_s)
    return sound


def unfastening(rng: Generator) -> Floats:
    """A can, a lid or a latch: a snap or two, and then a short hiss or scrape."""
    sound = np.zeros(SCENE, np.float32)
    for at_s in rng.uniform(0, 0.8, rng.integers(1, 5)):
        snap = knock(rng, log_uniform(rng, 700, 4000), log_uniform(rng, 0.002, 0.02))
        place(sound, snap * gain(rng.normal(0, 5)), at_s)
    hiss = at_level(filtered(white(rng), colouring(rng, 5, rng.uniform(0, 3))), rng.uniform(-15, 6))
    fading = np.exp(-np.minimum(SECONDS / log_uniform(rng, 0.04, 0.4), 30))
    place(sound, hiss * fading, rng.uniform(0, 0.8))
    return sound


def ticking(rng: Generator) -> Floats:
    """A clock, or a part that turns: the same tick and tock at an even pace."""
    sound = np.zeros(SCENE, np.float32)
    pitch_hz, ring_s = log_uniform(rng, 500, 4500), log_uniform(rng, 0.001, 0.03)
    tick, tock = (knock(rng, pitch_hz, ring_s) for _ in range(2))
    tock = tick if rng.random() < 0.5 else tock * gain(rng.uniform(-5, 0))
    period_s = rng.choice([1, 1, 0.5, 0.5, 0.25, 0.2, log_uniform(rng, 0.1, 1.1)])
    for beat, at_s in enumerate(np.arange(rng.uniform(0, period_s), SECONDS[-1], period_s)):
        place(sound, (tock if beat % 2 else tick) * gain(rng.normal(0, 0.5)), at_s)
    return sound


def dripping(rng: Generator) -> Floats:
    sound = np.zeros(SCENE, np.float32)
    pitch_hz, period_s = log_uniform(rng, 500, 2800), log_uniform(rng, 0.25, 4)
    for at_s in np.arange(rng.uniform(0, period_s), SECONDS[-1], period_s):
        bubble = _bubble(rng, pitch_hz * rng.lognormal(0, 0.15), log_uniform(rng, 0.008, 0.04))
        place(sound, bubble, at_s + 0.03)
        place(sound, knock(rng, 3000, 0.001) * gain(rng.uniform(-30, -6)), at_s)
    return sound


def rain(rng: Generator) -> Floats:
    drops = np.zeros(SCENE, np.float32)
    count = int(log_uniform(rng, 150, 8000))
    drops[rng.integers(SCENE, size=count)] = rng.lognormal(0, 0.7, count) * rng.choice(
        [-1, 1], count
    )
    roof = spectrum(knock(rng, log_uniform(rng, 300, 4000), log_uniform(rng, 0.0005, 0.005)))
    return at_level(filtered(drops, roof)) + air(rng) * gain(rng.uniform(-15, 8))


def thunder(rng: Generator) -> Floats:
    """A crack that rolls away, and loses its treble as it goes."""
    age = np.roll(SECONDS, rng.integers(SCENE))
    roll = np.exp(wander(rng, SCENE, log_uniform(rng, 0.03, 0.4), rng.uniform(0.2, 0.8)))
    roll *= np.minimum(age / log_uniform(rng, 0.01, 1), 1)
    bass = at_level(filtered(white(rng), low_pass(log_uniform(rng, 60, 400), rng.uniform(1, 3))))
    crack = air(rng) * np.exp(-age / log_uniform(rng, 0.2, 1.5)) * gain(rng.uniform(-25, 6))
    return np.asarray((bass * np.exp(-age / log_uniform(rng, 0.8, 6)) + crack) * roll, np.float32)


def bells(rng: Generator) -> Floats:
    sound = np.zeros(SCENE, np.float32)
    ratios = np.array([0.5, 1, 1.2, 1.5, 2, 2.5, 2.7, 3, 4, 5.4, 6.8])
    for _ in range(rng.integers(1, 4)):
        modes_hz = log_uniform(rng, 180, 1500) * ratios * rng.normal(1, 0.02, len(ratios))
        rings_s = log_uniform(rng, 0.3, 3) / np.sqrt(ratios)
        widths_hz, hz = 1 / (2 * np.pi * rings_s), HZ[:, None]
        modes = rng.lognormal(0, 0.8, len(ratios)) / (widths_hz + 1j * (hz - modes_hz))
        strokes = np.zeros(SCENE, np.float32)
        strokes[rng.integers(SCENE, size=int(log_uniform(rng, 1, 8)))] = 1
        sound += at_level(filtered(strokes, modes.sum(axis=1).astype(np.complex64)))
    return sound


def horns(rng: Generator) -> Floats:
    """Cars, trains and crows: harsh held notes, in blasts."""
    pitch_hz, waver = log_uniform(rng, 220, 750), log_uniform(rng, 0.0005, 0.03)
    sound = np.zeros(SCENE, np.float32)
    for ratio in (1, rng.uniform(1.15, 1.35), 1.5)[: rng.integers(1, 4)]:
        note_hz = pitch_hz * ratio * np.exp(wander(rng, SCENE, 0.1, waver))
        sound += harmonics(rng, np.asarray(note_hz, np.float32), 30, 5)
    blasts = (_swells(rng, int(rng.integers(1, 6)), 0.15, 2.5) * log_uniform(rng, 1, 20)).clip(0, 1)
    return filtered(sound * blasts, colouring(rng, 5) * high_pass(rng.uniform(200, 1200), 1))


def machinery(rng: Generator) -> Floats:
    """A washer, a printer, a lift or a passing train: a drone that surges and rattles."""
    drone = at_level(motor(rng) if rng.random() < 0.6 else engine(rng))
    cycle = (SECONDS * log_uniform(rng, 0.3, 6) + rng.random()) % 1
    surge = air(rng) * np.exp(-cycle * log_uniform(rng, 1, 15))
    surge *= np.exp(wander(rng, SCENE, log_uniform(rng, 0.02, 0.5), rng.uniform(0, 0.6)))
    rattle = at_level(ticking(rng), rng.uniform(-30, 0))
    return drone + at_level(np.asarray(surge, np.float32), rng.uniform(-10, 8)) + rattle


def knock(rng: Generator, pitch_hz: float, ring_s: float) -> Floats:
    time = SECONDS[: int(6 * ring_s * RATE)]
    modes_hz = np.minimum(pitch_hz * np.exp(rng.normal(0.2, 0.5, (5, 1))), _HIGHEST_HZ)
    ring = np.sin(2 * np.pi * modes_hz * time).sum(axis=0) * np.exp(-time / ring_s)
    impact = white(rng, len(time)) * np.exp(-2 * time / ring_s) * rng.uniform(0.5, 4)
    return np.asarray(ring + impact, np.float32)


def _bubble(rng: Generator, pitch_hz: float, ring_s: float) -> Floats:
    """Its pitch rises as it nears the surface."""
    time = SECONDS[: int(6 * ring_s * RATE)]
    turns = pitch_hz * time * (1 + rng.uniform(0, 0.1) * time / ring_s)
    return np.asarray(np.sin(2 * np.pi * turns) * np.exp(-time / ring_s), np.float32)


def _swells(rng: Generator, count: int, shortest_s: float, longest_s: float) -> Floats:
    envelope = np.zeros(SCENE, np.float32)
    for at_s in rng.uniform(0, 5, count):
        rise = np.linspace(0, 1, int(log_uniform(rng, shortest_s, longest_s) * RATE))
        swell = np.sin(np.pi * rise ** rng.uniform(0.4, 1.3)).clip(0)
        place(envelope, swell * gain(rng.normal(0, 4)), at_s)
    return envelope


def place(track: Floats, sound: NDArray[np.floating], at_s: float) -> None:
    """Scenes loop, so a late time comes round again."""
    start = int(at_s * RATE) % SCENE
    track[start:][: len(sound)] += sound[: SCENE - start]
