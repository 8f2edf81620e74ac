"""Synthesised sounds of a building without talk: air, machines, things, music and sleep."""

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.scenes.signals import (
    HZ,
    SCENE,
    SECONDS,
    at_level,
    at_speech_band_level,
    colouring,
    filtered,
    gain,
    log_uniform,
    low_pass,
    wander,
    white,
)


def air(rng: Generator) -> Floats:
    """Ducts, rumble and hiss."""
    shape = colouring(rng, rng.uniform(0, 5), rng.triangular(-13, -3, 2))
    return at_level(filtered(white(rng), shape))


def room_tone(rng: Generator) -> Floats:
    """A building's own sound. Its rumble may be far louder than any talk, yet mask little."""
    tone = filtered(white(rng), colouring(rng, rng.uniform(0, 4), rng.triangular(-13, -3, 1)))
    tone = at_speech_band_level(tone)
    if rng.random() < 0.3:
        source = (mains_hum, motor, engine, resonances)[rng.integers(4)]
        tone += at_speech_band_level(source(rng)) * gain(rng.uniform(-22, -2))
    if rng.random() < 0.6:
        tone += at_level(rumble(rng), rng.uniform(5, 38))
    return at_speech_band_level(tone)


def rumble(rng: Generator) -> Floats:
    """Plant, traffic and draughts, mostly below the pitch of any voice."""
    shape = low_pass(log_uniform(rng, 4, 140), rng.uniform(1.2, 6)) * colouring(rng, 3)
    swell = filtered(white(rng), shape)
    return swell * np.exp(wander(rng, SCENE, log_uniform(rng, 0.15, 2), rng.uniform(0, 0.6)))


def plant(rng: Generator) -> Floats:
    """A steady rumble that reaches up among the voices' lowest harmonics."""
    shape = low_pass(log_uniform(rng, 15, 160), rng.uniform(1.3, 3))
    return at_level(filtered(white(rng), shape))


def harmonics(rng: Generator, pitch_hz: Floats, count: int, ripple_db: float) -> Floats:
    phase = np.cumsum(pitch_hz, dtype=float) / RATE
    count = max(1, min(count, int(0.48 * RATE / pitch_hz.max())))
    orders = np.arange(1, count + 1)
    amplitudes = orders ** -rng.uniform(0, 1.8) * 10 ** (rng.normal(0, ripple_db, count) / 20)
    cycle = np.zeros(2049, complex)
    cycle[orders] = amplitudes * np.exp(2j * np.pi * rng.random(count))
    table = np.fft.irfft(cycle)
    return at_level(np.interp(phase % 1, np.arange(4096) / 4096, table).astype(np.float32))


def _wobble(rng: Generator, depth: float, rate_hz: float, samples: int = SCENE) -> Floats:
    angle = 2 * np.pi * (rate_hz * SECONDS[:samples] + rng.random())
    return np.asarray(1 + depth * np.sin(angle), np.float32)


def motor(rng: Generator) -> Floats:
    """Fans, projectors and vacuum cleaners."""
    pitch = log_uniform(rng, 25, 700) * _wobble(rng, log_uniform(rng, 1e-4, 0.04), rng.random())
    whine = harmonics(rng, pitch, int(rng.integers(3, 60)), 7)
    flutter = _wobble(rng, rng.uniform(0, 0.4), log_uniform(rng, 0.3, 25))
    return (air(rng) + whine * gain(rng.uniform(-20, 6))) * flutter


def engine(rng: Generator) -> Floats:
    """Compressors, pumps and traffic: uneven firings that ring in a housing."""
    drift = wander(rng, SCENE, log_uniform(rng, 0.1, 3), log_uniform(rng, 0.002, 0.15))
    firings = np.cumsum(log_uniform(rng, 12, 260) * np.exp(drift), dtype=float) / RATE
    cylinders = np.exp(rng.normal(0, rng.uniform(0, 0.6), rng.integers(1, 9)))
    pulses = np.exp(-(firings % 1) * log_uniform(rng, 3, 80))
    pulses = (pulses * cylinders[firings.astype(int) % len(cylinders)]).astype(np.float32)
    sound = at_level(pulses - pulses.mean()) + at_level(pulses * white(rng), rng.uniform(-30, 6))
    return at_level(filtered(sound, colouring(rng, 7, rng.uniform(-5, 3))))


def resonances(rng: Generator) -> Floats:
    """Wind in a gap, or air in a pipe: narrow bands of noise, as unsteady as a far crowd."""
    count = int(log_uniform(rng, 1, 40))
    peaks_hz = np.exp(rng.uniform(np.log(70), np.log(5000), count))
    if rng.random() < 0.3:
        peaks_hz = log_uniform(rng, 60, 500) * np.arange(1, count + 1)
    hz, widths_hz = HZ[::8], log_uniform(rng, 2, 60) * rng.uniform(0.5, 2, count)
    peaks = np.exp(rng.normal(0, 0.8, count)) / (1 + ((hz[:, None] - peaks_hz) / widths_hz) ** 2)
    shape = np.interp(HZ, hz, peaks.sum(axis=1) + gain(rng.uniform(-35, -5))).astype(np.float32)
    swell = np.exp(wander(rng, SCENE, log_uniform(rng, 0.2, 3), rng.uniform(0, 0.7)))
    return at_level(filtered(white(rng), shape * colouring(rng, 3, rng.uniform(-8, 0))) * swell)


def chirps(rng: Generator) -> Floats:
    """Birds, insects, hinges and squeaking wheels: gliding tones above any talk's pitch."""
    sound = np.zeros(SCENE, np.float32)
    for _ in range(rng.integers(1, 4)):
        glide = wander(rng, SCENE, log_uniform(rng, 0.02, 0.5), log_uniform(rng, 0.003, 0.25))
        pitch = np.asarray(log_uniform(rng, 650, 5000) * np.exp(glide), np.float32).clip(max=7500)
        calls = wander(rng, SCENE, log_uniform(rng, 0.03, 0.8), 1) + rng.uniform(-0.7, 1.5)
        trill = _wobble(rng, rng.choice([0, 1]), log_uniform(rng, 8, 90))
        sound += harmonics(rng, pitch, int(rng.integers(1, 8)), 6) * calls.clip(0.01) * trill
    return sound


def mains_hum(rng: Generator) -> Floats:
    pitch = np.full(SCENE, rng.choice([50, 60, 100, 120]), np.float32)
    return harmonics(rng, pitch, int(rng.integers(2, 70)), 9)


def alarm(rng: Generator) -> Floats:
    """Beeps, ringtones and sirens."""
    sweep = _wobble(rng, rng.choice([0, 0, 0.05, 0.3]), log_uniform(rng, 0.3, 12))
    tone = harmonics(rng, log_uniform(rng, 300, 3200) * sweep, int(rng.integers(1, 9)), 6)
    sounding = (SECONDS * log_uniform(rng, 0.3, 6)) % 1 < rng.uniform(0.15, 1.1)
    return np.asarray(tone * sounding, np.float32)


def clatter(rng: Generator) -> Floats:
    """Keys, cutlery, knocks and raindrops."""
    sound = np.zeros(SCENE, np.float32)
    ring_s, pitch_hz = log_uniform(rng, 0.002, 0.08), log_uniform(rng, 150, 3000)
    time = SECONDS[: int(6 * ring_s * RATE)]
    for _ in range(int(log_uniform(rng, 2, 80))):
        modes = np.minimum(pitch_hz * np.exp(rng.normal(0.3, 0.6, (4, 1))), 7500)
        ring = np.sin(2 * np.pi * modes * time).sum(axis=0) * np.exp(-time / ring_s)
        hit = ring + 2 * white(rng, len(time)) * np.exp(-2 * time / ring_s)
        start = rng.integers(SCENE - len(time))
        sound[start : start + len(time)] += hit * gain(rng.normal(0, 6))
    return sound


def thumps(rng: Generator) -> Floats:
    """Elbows, cups and feet, carried to the microphone by a table or a floor."""
    blows = np.zeros(SCENE, np.float32)
    time = SECONDS[: RATE // 2]
    for start in rng.integers(SCENE - len(time), size=int(log_uniform(rng, 1, 12))):
        decay = np.exp(-time / log_uniform(rng, 0.01, 0.1)) * gain(rng.normal(0, 6))
        blows[start : start + len(time)] += white(rng, len(time)) * decay
    shape = low_pass(log_uniform(rng, 40, 400), rng.uniform(1, 3)) * colouring(rng, 6)
    return filtered(blows, shape)


def rustle(rng: Generator) -> Floats:
    """Paper, chairs, breath and gusts."""
    swell = np.exp(wander(rng, SCENE, log_uniform(rng, 0.035, 1.2), rng.uniform(0.3, 2)))
    return filtered(white(rng), colouring(rng, 7, rng.uniform(-5, 3))) * swell


def music(rng: Generator) -> Floats:
    sound = np.zeros(SCENE, np.float32)
    beat = int(RATE * rng.uniform(0.25, 0.7))
    for _ in range(rng.integers(1, 6)):
        root_hz, length = log_uniform(rng, 55, 600), int(beat * rng.choice([0.5, 1, 2, 4]))
        vibrato, level = rng.choice([0, 0, 0.004, 0.012]), gain(rng.uniform(-10, 0))
        time = SECONDS[:length]
        envelope = np.minimum(time / log_uniform(rng, 0.003, 0.08), 1)
        envelope *= np.exp(-time / log_uniform(rng, 0.1, 3)) * np.minimum(time[::-1] / 0.02, 1)
        for start in range(0, SCENE - length, length):
            note_hz = root_hz * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 12]) / 12)
            note = harmonics(rng, note_hz * _wobble(rng, vibrato, 5.5, length), 25, 3)
            sound[start : start + length] += level * note * envelope
    return at_level(sound) + at_level(clatter(rng), rng.uniform(-40, -5))


def solo(rng: Generator) -> Floats:
    """A guitar, horn or synthesiser at a voice's pitch: like a hum, but it goes on and on."""
    beat = int(RATE * log_uniform(rng, 0.12, 1.3))
    notes = rng.choice([0, 0, 2, 3, 5, 7, 10, 12], SCENE // beat + 1).repeat(beat)[:SCENE]
    bend = wander(rng, SCENE, log_uniform(rng, 0.03, 0.5), log_uniform(rng, 0.0005, 0.02))
    pitch = np.asarray(log_uniform(rng, 50, 300) * 2 ** (notes / 12) * np.exp(bend), np.float32)
    sound = harmonics(rng, pitch, 70, 5)
    if rng.random() < 0.4:
        sound += harmonics(rng, pitch * rng.choice([1.005, 1.02, 1.498, 2.004]), 70, 5)
    sound += white(rng) * gain(rng.uniform(-45, -10))
    sound *= np.exp(-(SECONDS % (beat / RATE)) / log_uniform(rng, 0.12, 5))
    sound = np.tanh(sound * log_uniform(rng, 0.1, 10))
    body = colouring(rng, 7) * low_pass(log_uniform(rng, 300, 6000), 2)
    return at_level(filtered(sound, body)) + at_level(clatter(rng), rng.uniform(-50, -5))


def snore(rng: Generator) -> Floats:
    """A rattle at or below a voice's pitch on each breath in, and a sigh on each breath out."""
    cycle = (SECONDS / rng.uniform(2.5, 5) + rng.random()) % 1
    share = rng.uniform(0.2, 0.45)
    breath_in, breath_out = (
        np.sin(np.pi * ((cycle - start) / share).clip(0, 1)).clip(0) for start in (0, 0.5)
    )
    drift = wander(rng, SCENE, 0.4, rng.uniform(0.02, 0.15))
    jitter = wander(rng, SCENE, 0.02, log_uniform(rng, 0.005, 0.12))
    phase = np.cumsum(log_uniform(rng, 25, 170) * np.exp(drift + jitter), dtype=float) / RATE % 1
    flaps = np.exp(-phase * log_uniform(rng, 4, 60)).astype(np.float32)
    rattle = at_level(flaps - flaps.mean()) + at_level(flaps * white(rng), rng.uniform(-25, 3))
    throat = colouring(rng, 7) * low_pass(log_uniform(rng, 300, 3000), 1)
    sigh = at_level(air(rng) * breath_out, rng.uniform(-30, -5))
    return at_level(filtered(rattle * breath_in, throat)) + sigh
