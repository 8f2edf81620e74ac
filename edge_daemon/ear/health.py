"""Whether a channel carries sound at all, and what its background is like."""

from functools import cache
from itertools import pairwise
from math import inf, log10

import numpy as np

from edge_daemon.array_types import Floats, Spectra, fft
from edge_daemon.ear.memory import Vault, wiper
from edge_daemon.ear.shredder import BLOCK_FRAMES, stride_samples
from edge_daemon.protocol.count import Background

COARSE_RATE = 8_000
_COARSE_STRIDE = stride_samples(COARSE_RATE)
COARSE_BLOCK = BLOCK_FRAMES * _COARSE_STRIDE
# Each stride is judged by this many differences between evenly spaced samples, sorted by size.
_STEPS = _COARSE_STRIDE // 5 - 1
# In last-bit noise, ticks and a clipped line, at least a quarter of them are zero.
_LOWER_QUARTILE = _STEPS // 4
_TYPICAL = _STEPS * 6 // 10
# A window is steady unless two strides are this many times louder than the quietest.
_EVENT_RISE = 2.0
_OCTAVES_HZ = (100, 200, 400, 800, 1600, 3200)
# Over two octaves, pink noise falls by 6 dB. No circuit's hiss falls further.
_ROOM_TONE_FALL_DB = 10.5
_LAST_BIT_DB = -102  # a 16-bit converter's, in the top octave
_PURE_HUM_DB = 65  # treble this far below the whole level means that there is only hum
_MAX_DB = 99  # so that each figure fits a byte of the record
_MEDIAN_OVER_MEAN = 0.69  # ln 2, for the power of noise


class SignalHealth:
    """Keeps two levels, and the quietest sixth of a second until the window ends."""

    def __init__(self, rate: int, vault: Vault) -> None:
        self._rate, self._stride = rate, stride_samples(rate)
        self._steps = vault.floats(BLOCK_FRAMES, _STEPS)
        self._coarse = vault.scratch("coarse", np.float32, COARSE_BLOCK)
        self._spectrum = vault.scratch("coarse spectrum", np.complex64, COARSE_BLOCK // 2 + 1)
        self._pause = vault.floats(self._stride)
        self._wipe = wiper(self._coarse, self._spectrum)
        self.reset()

    def reset(self) -> None:
        self._frames = self._live_frames = 0
        self._quietest, self._two_loudest = inf, [0.0, 0.0]

    def add(self, mono: Floats) -> None:
        """`mono` holds whole strides. A window's first call brings a whole block of them."""
        if not self._frames:
            self._opening = self._levels_db(mono)
        strides = mono.reshape(-1, self._stride)
        # An offset changes no difference, and a click does not change the typical one.
        spaced, steps = strides[:, :: self._stride // (_STEPS + 1)], self._steps[: len(strides)]
        np.subtract(spaced[:, 1 : _STEPS + 1], spaced[:, :_STEPS], out=steps)
        np.abs(steps, out=steps).sort()
        self._frames += len(strides)
        self._live_frames += len(strides) - steps[:, _LOWER_QUARTILE].tolist().count(0)
        sizes = steps[:, _TYPICAL].tolist()
        self._two_loudest = sorted(self._two_loudest + sizes)[-2:]
        if min(sizes) < self._quietest:
            self._quietest = min(sizes)
            self._pause[:] = strides[sizes.index(self._quietest)]

    def judge(self, talk: bool) -> Background | None:
        """None for a dead input."""
        steady = self._two_loudest[0] <= _EVENT_RISE * self._quietest
        # The longer piece separates a hum's harmonics. Both are always measured: to skip one
        # would leave other caches warm, which shows in the logged CPU times.
        total_db, hum_db, *octaves_db = (self._levels_db(self._pause), self._opening)[steady]
        fall_db = max(low - high for low, high in zip(octaves_db, octaves_db[2:], strict=False))
        treble_db = octaves_db[-1] + 10 * log10(_OCTAVES_HZ[-2])
        tilt_db = min(max(octaves_db[1] - octaves_db[-1], -_MAX_DB), _MAX_DB)
        hum_db = min(max(hum_db, 0), _MAX_DB)
        heard = Background(
            round(treble_db), round(tilt_db), round(hum_db), steady, fall_db > _ROOM_TONE_FALL_DB
        )
        # A noise gate lets talk through between silences; clicks on a dead line prove nothing.
        stuck = self._live_frames < (1 if talk else self._frames / 2)
        hum = steady and treble_db < total_db - _PURE_HUM_DB
        return None if stuck or hum or (heard.bare_hiss and treble_db < _LAST_BIT_DB) else heard

    def _levels_db(self, strides: Floats) -> list[float]:
        """The whole level, the hum's over the noise, then the noise's density in each octave."""
        coarse = self._coarse[: len(strides) // self._stride * _COARSE_STRIDE]
        spectrum = coarse_spectrum(strides, self._rate, coarse, self._spectrum)
        magnitudes = np.abs(spectrum, out=coarse[: len(spectrum)])
        bin_hz = self._rate / (self._rate // COARSE_RATE) / len(coarse)
        whole = float(np.vecdot(magnitudes, magnitudes))
        densities, in_band, noise = [], 0.0, 1e-30
        for low_hz, high_hz in pairwise(_OCTAVES_HZ):
            # The median lies between a hum's harmonics.
            octave = magnitudes[round(low_hz / bin_hz) : round(high_hz / bin_hz)]
            octave.sort()
            densities.append(float(octave[len(octave) // 2]) ** 2 / _MEDIAN_OVER_MEAN / bin_hz)
            if low_hz > _OCTAVES_HZ[0]:
                in_band += float(np.vecdot(octave, octave))
                noise += densities[-1] * (high_hz - low_hz)
        self._wipe()
        powers = [2 * whole, in_band / noise, *(2 * density for density in densities)]
        return [10 * log10(power + 1e-30) for power in powers]


def coarse_spectrum(samples: Floats, rate: int, scratch: Floats, out: Spectra) -> Spectra:
    """Of as many samples as fill `scratch` at COARSE_RATE or a little over."""
    step = rate // COARSE_RATE
    scratch[:] = samples[::step][: len(scratch)]
    for offset in range(1, step):
        scratch += samples[offset::step][: len(scratch)]
    scratch -= scratch.sum() / len(scratch)
    scratch *= _taper(len(scratch), step)
    spectrum: Spectra = fft.rfft(scratch, norm="forward", out=out[: len(scratch) // 2 + 1])
    return spectrum


@cache
def _taper(samples: int, step: int) -> Floats:
    """A Hann window that keeps the power, and turns sums of `step` samples into means."""
    return np.asarray(np.hanning(samples) * (8 / 3) ** 0.5 / step, np.float32)
