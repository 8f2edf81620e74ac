"""Discard, flatten, shuffle and reverse audio, one block at a time."""

from dataclasses import dataclass, field
from itertools import pairwise
from random import Random

import numpy as np

from edge_daemon.array_types import Floats, Spectra, fft
from edge_daemon.ear.bands import BANDS, STATISTICS, BandLevels
from edge_daemon.ear.echo import EchoFinder
from edge_daemon.ear.memory import Vault, wiper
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
# A random byte picks a row: the envelope's factor over one step's bins.
_RIPPLES = np.tile(
    1 / (1 + np.linspace([-RIPPLE], [RIPPLE], 256, dtype="f4")), _BINS // _RIPPLE_STEPS
)
_FADE_SHARE = 1 / 16
_TINY = 1e-30
# Conjugating a spectrum reverses its frame about the first sample. This moves that one to the end.
_ONE_EARLIER = np.exp(2j * np.pi * np.arange(_BINS) / FRAME).astype(np.complex64)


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
    """A view of the vault, valid until its wipe or the next window."""

    spectra: Spectra  # (frame, bin): each is the transform of 128 ms at 16 kHz
    echo: bool = False
    bands: Floats = field(default_factory=lambda: np.zeros((STATISTICS, BANDS), np.float32))

    def __len__(self) -> int:
        return len(self.spectra)


def silent_shreds(seconds: float) -> Shreds:
    return Shreds(np.zeros((frames_in(seconds), _BINS), np.complex64))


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
        native_bins = self._frame_samples // 2 + 1
        self._frames = vault.scratch("frames", np.float32, BLOCK_FRAMES, self._frame_samples)
        transforms = vault.scratch("spectra", np.complex64, BLOCK_FRAMES, max(native_bins, _BINS))
        self._native, self._spectra = transforms[:, :native_bins], transforms[:, :_BINS]
        self._flattener = _Flattener(vault)
        self._wipe = wiper(self._frames, transforms)
        self._shuffled = vault.array(np.complex64, capacity, _BINS)
        # Indexing an array costs as much as copying one of its rows.
        self._rows, self._places = list(self._spectra), list(self._shuffled)
        self._filled = 0
        self._echo = EchoFinder(BLOCK_FRAMES, vault)
        self._bands = BandLevels(BLOCK_FRAMES, _BIN_HZ, vault)

    def add(self, block: Floats, random: Random) -> None:
        """Shred a mono block of 1 to BLOCK_FRAMES whole strides."""
        kept = block.reshape(-1, self.stride)[:, : self._frame_samples]
        steps, frames, count = self._steps, self._frames, len(kept)
        if steps.flatten:
            np.subtract(kept, np.vecdot(kept, self._averaging)[:, None], out=frames[:count])
            frames *= self._fade
        else:
            np.multiply(kept, FRAME, out=frames[:count])
        fft.rfft(frames, norm="forward", out=self._native)
        # Every other block is enough to find an echo, which the shuffle will hide.
        if count == BLOCK_FRAMES and self._filled % (2 * BLOCK_FRAMES) == 0:
            self._echo.add(self._spectra)
        self._bands.add(self._spectra[:count])
        if steps.flatten:
            self._flattener.flatten(self._spectra, random if steps.ripple else None)

        dice = random.getrandbits(64 * count)
        for spectrum in self._rows[:count]:
            dice, throw = divmod(dice, 2**64)
            if steps.reverse and throw & 1:
                np.conjugate(spectrum, spectrum)
                spectrum *= _ONE_EARLIER
            # An inside-out shuffle: the window never stands in order, and no permutation is kept.
            place = (throw >> 1) % (self._filled + 1) if steps.shuffle else self._filled
            self._places[self._filled][:] = self._places[place]
            self._places[place][:] = spectrum
            self._filled += 1
        self._wipe()

    def take(self) -> Shreds:
        """Hand over the window so far, and start the next."""
        filled, self._filled = self._filled, 0
        return Shreds(self._shuffled[:filled], self._echo.take(), self._bands.take())


class _Flattener:
    """Divides each frame by its envelope, and keeps its level."""

    def __init__(self, vault: Vault) -> None:
        scratch = vault.scratch("envelope", np.float32, 3, BLOCK_FRAMES, _BINS + 2 * _MARGIN)
        # Each pass adds one scratch array to its shifted self, into the other.
        padded, odd, even = scratch.reshape(3, -1)
        chain = [padded, *[odd, even] * (len(SMOOTHING_SHIFTS) // 2)]
        self._smoothing = [
            (source[:-shift], source[shift:], target[:-shift])
            for shift, (source, target) in zip(SMOOTHING_SHIFTS, pairwise(chain), strict=True)
        ]
        self._magnitudes, self._envelope = scratch[0, :, _MARGIN:-_MARGIN], scratch[2, :, :_BINS]
        self._band = self._magnitudes[:, LEVEL_BINS]
        self._ripple = odd[: self._envelope.size].reshape(self._envelope.shape)
        self._ripple_steps = self._ripple.reshape(-1, _RIPPLES.shape[1])
        # Complex, since numpy is slow to multiply by reals.
        self._gain = vault.scratch("gain", np.complex64, BLOCK_FRAMES, _BINS)
        self._wipe = wiper(scratch, self._gain)

    def flatten(self, spectra: Spectra, ripples: Random | None) -> None:
        """(frame, bin), in place. This also undoes the transform's scaling."""
        magnitudes, envelope = np.abs(spectra, self._magnitudes), self._envelope
        level = np.sqrt(np.vecdot(self._band, self._band))[:, None]
        for operands in self._smoothing:
            np.add(*operands)
        envelope += ENVELOPE_FLOOR * level + _TINY
        if ripples:
            secret = np.frombuffer(ripples.randbytes(len(self._ripple_steps)), np.uint8)
            _RIPPLES.take(secret, 0, self._ripple_steps, "clip")
            envelope *= self._ripple
        magnitudes /= envelope
        level *= FRAME
        level /= np.sqrt(np.vecdot(magnitudes, magnitudes))[:, None] + _TINY
        np.divide(level, envelope, self._gain.real)
        spectra *= self._gain
        self._wipe()


def _fade(samples: int) -> Floats:
    """Soft ends: flattening would turn a hard cut into a loud click."""
    ramp = round(samples * _FADE_SHARE)
    slopes = np.hanning(2 * ramp)
    return np.concatenate([slopes[:ramp], np.ones(samples - 2 * ramp), slopes[ramp:]], dtype="f4")
