"""Run the daemon's shredder over audio that is already in memory."""

from random import Random

from edge_daemon.array_types import Floats, fft
from edge_daemon.ear.memory import Vault
from edge_daemon.ear.shredder import BLOCK_FRAMES, FRAME, GAP, RATE, Shredder, Shreds, Steps

CONDITIONS = {
    "clear": Steps(discard=False, flatten=False, shuffle=False, reverse=False),
    "shuffled": Steps(discard=False, flatten=False, reverse=False),
    "paper": Steps(discard=False, flatten=False),
    "default": Steps(),
}


def shred(shredder: Shredder, samples: Floats, frames: int, random: Random) -> Shreds:
    samples = samples[: frames * shredder.stride]
    block = BLOCK_FRAMES * shredder.stride
    for start in range(0, len(samples), block):
        shredder.add(samples[start : start + block], random)
    return shredder.take()


def shred_whole(samples: Floats, steps: Steps, random: Random) -> Floats:
    """(frame, sample): a 16 kHz recording of any length, shredded as one window."""
    frames = len(samples) // (FRAME + GAP * steps.discard)
    return waveforms(shred(Shredder(RATE, Vault(), steps, frames), samples, frames, random))


def waveforms(shreds: Shreds) -> Floats:
    """(frame, sample): the shreds as sound, at 16 kHz."""
    frames: Floats = fft.irfft(shreds.spectra, FRAME)
    return frames
