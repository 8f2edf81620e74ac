"""Discard, flatten, shuffle and reverse audio, one block at a time."""

from dataclasses import dataclass
from hashlib import shake_128
from itertools import pairwise
from random import Random

import numpy as np

from edge_daemon.arrays import Floats, Spectra, fft
from edge_daemon.ear.echo import EchoFinder
from edge_daemon.ear.memory import Vault, wipe
from edge_daemon.limits import MAX_WINDOW_S

RATE = 16_000
FRAME = 2048
GAP = 512
STRIDE_S = (FRAME + GAP) / RATE
# numpy transforms four frames in little more than the time of one.
BLOCK_FRAMES = 4
# A frame's level is taken from this band, so rumble and the sample rate don't move it.
LEVEL_BAND_HZ = (200, 3800)

_BINS = FRAME // 2 + 1
_BIN_HZ = RATE / FRAME
LEVEL_BINS = slice(*(round(hz / _BIN_HZ) for hz in LEVEL_BAND_HZ))
# Adding a spectrum to itself at each of these offsets sums it under a trapezoid 40 bins wide.
SMOOTHING_SHIFTS = (1, 2, 4, 8, 16, 5, 10, 20)
_MARGIN = sum(SMOOTHING_SHIFTS) // 2
ENVELOPE_HZ = 40 * _BIN_HZ
# Flattening would otherwise raise the rounding errors in an empty band to full level.
ENVELOPE_FLOOR = 2e-3
# Without a secret ripple on the gain, the envelope could be solved for from a flat spectrum.
RIPPLE = 0.06
_RIPPLE_STEPS = 25
_FADE_SHARE = 1 / 16
_TINY = 1e-30
# Both undo the transform's scaling. Conjugating a spectrum reverses its frame about the first
# sample, and the second also moves that sample to the end.
_FORWARDS = np.full(_BINS, FRAME, np.complex64)
_BACKWARDS = _FORWARDS * np.exp(2j * np.pi * np.arange(_BINS) / FRAME).astype(np.complex64)


def frames_in(seconds: float) -> int:
    return int(seconds / STRIDE_S + 1e-9)


def stride_samples(rate: int) -> int:
    return rate * (FRAME + GAP) // RATE


MAX_FRAMES = frames_in(MAX_WINDOW_S)


@dataclass(frozen=True)
class Steps:
    """No daemon leaves a step out."""

    discard: bool = True
    flatten: bool = True
    shuffle: bool = True
    reverse: bool = True
    ripple: bool = True  # part of flattening


ALL_STEPS = Steps()


@dataclass(frozen=True, repr=False)
class Shreds:
    """Views of the vault, valid until its wipe or the next window."""

    frames: Floats  # (frame, sample) at 16 kHz
    spectra: Spectra  # (frame, bin): the same shreds, transformed
    echo: bool = False

    def __len__(self) -> int:
        return len(self.frames)


class Shredder:
    """Turns blocks at any sample rate into 128 ms shreds at 16 kHz.

    Each frame is resampled inside the FFT that flattens it. So no filter carries audio from
    one block to the next, and the discarded samples never touch a shred.
    """

    def __init__(
        self, rate: int, vault: Vault, steps: Steps = ALL_STEPS, capacity: int = MAX_FRAMES
    ) -> None:
        # Multiples of 64 transform quickly; at 44.1 kHz this shifts pitch by 0.2%.
        self._frame_samples = round(FRAME * rate / RATE / 64) * 64
        self.stride = stride_samples(rate) if steps.discard else self._frame_samples
        self._steps = steps
        self._fade = _fade(self._frame_samples)
        self._averaging = np.full(self._frame_samples, 1 / self._frame_samples, np.float32)
        self._native_bins = self._frame_samples // 2 + 1
        self._frames = vault.floats(BLOCK_FRAMES, self._frame_samples)
        self._spectra = vault.array(np.complex64, BLOCK_FRAMES, max(self._native_bins, _BINS))
        self._magnitudes = vault.floats(3, BLOCK_FRAMES, _BINS + 2 * _MARGIN)
        # Each pass adds one scratch array to its shifted self, into the other.
        padded, odd, even = self._magnitudes.reshape(3, -1)
        chain = [padded, *[odd, even] * (len(SMOOTHING_SHIFTS) // 2)]
        self._smoothing = [
            (source[:-shift], source[shift:], target[:-shift])
            for shift, (source, target) in zip(SMOOTHING_SHIFTS, pairwise(chain), strict=True)
        ]
        # Shreds wait as spectra, since one inverse transform of them all is much quicker.
        self._shuffled = vault.array(np.complex64, capacity, _BINS)
        self._shreds = vault.floats(capacity, FRAME)
        self._filled = 0
        self._echo = EchoFinder(BLOCK_FRAMES, vault)

    def add(self, block: Floats, random: Random) -> None:
        """Shred a mono block of 1 to BLOCK_FRAMES whole strides."""
        kept = block.reshape(-1, self.stride)[:, : self._frame_samples]
        frames, spectra = self._frames, self._spectra[:, :_BINS]
        if self._steps.flatten:
            np.subtract(kept, np.vecdot(kept, self._averaging)[:, None], out=frames[: len(kept)])
            frames *= self._fade
        else:
            frames[: len(kept)] = kept
        fft.rfft(frames, norm="forward", out=self._spectra[:, : self._native_bins])
        # Every other block is enough to find an echo, which the shuffle will hide.
        if len(kept) == BLOCK_FRAMES and self._filled % (2 * BLOCK_FRAMES) == 0:
            self._echo.add(spectra)
        dice = random.getrandbits(64 * len(kept))
        if self._steps.flatten:
            spectra *= self._flattening_gain(spectra, dice)

        for spectrum in spectra[: len(kept)]:
            dice, throw = divmod(dice, 2**64)
            backwards = self._steps.reverse and throw & 1
            if backwards:
                np.conjugate(spectrum, out=spectrum)
            # An inside-out shuffle: the window never stands in order, and no permutation is kept.
            place = (throw >> 1) % (self._filled + 1) if self._steps.shuffle else self._filled
            self._shuffled[self._filled] = self._shuffled[place]
            np.multiply(spectrum, _BACKWARDS if backwards else _FORWARDS, self._shuffled[place])
            self._filled += 1
        wipe(frames, self._spectra, self._magnitudes)

    def take(self) -> Shreds:
        """Hand over the window so far, and start the next."""
        filled, self._filled = self._filled, 0
        fft.irfft(self._shuffled[:filled], FRAME, out=self._shreds[:filled])
        return Shreds(self._shreds[:filled], self._shuffled[:filled], self._echo.take())

    def _flattening_gain(self, spectra: Spectra, dice: int) -> Floats:
        """(frame, bin): the inverse of each frame's envelope, scaled to keep its level."""
        padded, _, summed = self._magnitudes
        magnitudes = np.abs(spectra, out=padded[:, _MARGIN:-_MARGIN])
        band = magnitudes[:, LEVEL_BINS]
        level = np.sqrt(np.vecdot(band, band))[:, None]

        for operands in self._smoothing:
            np.add(*operands)
        gain: Floats = summed[:, :_BINS]
        gain += ENVELOPE_FLOOR * level + _TINY
        np.divide(level, gain, out=gain)
        if self._steps.ripple:
            secret = shake_128(dice.to_bytes(8 * BLOCK_FRAMES)).digest(BLOCK_FRAMES * _RIPPLE_STEPS)
            ripple = np.frombuffer(secret, np.int8) * np.float32(RIPPLE / 128) + 1
            gain *= ripple.repeat(_BINS // _RIPPLE_STEPS).reshape(gain.shape)
        magnitudes *= gain
        gain *= level / (np.sqrt(np.vecdot(magnitudes, magnitudes))[:, None] + _TINY)
        return gain


def _fade(samples: int) -> Floats:
    """Soft ends: flattening would turn a hard cut into a loud click."""
    ramp = round(samples * _FADE_SHARE)
    slopes = np.hanning(2 * ramp)
    return np.concatenate([slopes[:ramp], np.ones(samples - 2 * ramp), slopes[ramp:]], dtype="f4")
