"""One window from a source to shreds: mix the channels, check the signal, shred each block."""

from dataclasses import dataclass
from random import Random

import numpy as np

from edge_daemon.arrays import Floats
from edge_daemon.ear.memory import Vault, wipe
from edge_daemon.ear.shredder import BLOCK_FRAMES, Shredder, Shreds
from edge_daemon.ear.source import EndOfInput, Format, NoSignal, Source
from edge_daemon.limits import MIN_WINDOW_S
from edge_daemon.stopwatch import Stopwatch

# Float files are sometimes scaled like integers; anything larger is not sound.
_MAX_AMPLITUDE = 2.0**32
# Less than one step of a 24-bit converter: the quietest real room moves further.
_MIN_SWING = 2.0**-25


@dataclass(frozen=True, repr=False)
class Window:
    shreds: Shreds
    live_share: float  # of its frames; the rest held one constant value


class Intake:
    def __init__(self, audio_format: Format, stopwatch: Stopwatch) -> None:
        self.format = audio_format
        self.vault = Vault()
        self._stopwatch = stopwatch
        self._shredder = Shredder(audio_format.rate, self.vault)
        samples = BLOCK_FRAMES * self._shredder.stride
        self._block = self.vault.floats(samples, audio_format.channels)
        self._mixed = self.vault.floats(2, samples)

    def window(self, source: Source, window_s: float, random: Random) -> Window:
        """The caller wipes `vault` when it is done with the shreds."""
        wanted = round(window_s * self.format.rate)
        heard = live_frames = 0
        broken = None
        try:
            while heard < wanted:
                block = self._block[: wanted - heard]
                with self._stopwatch.stage("capture"):
                    arrived = source.read(block)
                try:
                    with self._stopwatch.stage("shred"):
                        live_frames += self._shred(block[:arrived], random)
                except NoSignal as error:
                    # Read on, so that the next window starts where it should.
                    broken = str(error)
                heard += arrived
                if arrived < len(block):
                    break
        finally:
            with self._stopwatch.stage("shred"):
                shreds = self._shredder.take()
        if heard < MIN_WINDOW_S * self.format.rate:
            raise EndOfInput
        if broken:
            raise NoSignal(broken)
        return Window(shreds, live_frames / len(shreds))

    def _shred(self, block: Floats, random: Random) -> int:
        """Returns the number of frames that hold a signal."""
        stride = self._shredder.stride
        frames = len(block) // stride
        if not frames:
            return 0
        block = block[: frames * stride]
        mono = block[:, 0] if self.format.channels == 1 else self._in_phase(block)
        strides = mono.reshape(frames, stride)
        highs, lows = strides.max(axis=1).tolist(), strides.min(axis=1).tolist()
        if not all(abs(value) < _MAX_AMPLITUDE for value in highs + lows):
            raise NoSignal("The samples are not finite numbers. Check the device's sample format.")
        self._shredder.add(mono, random)
        wipe(block, mono)
        return sum(high - low > _MIN_SWING for high, low in zip(highs, lows, strict=True))

    @np.errstate(all="ignore")
    def _in_phase(self, block: Floats) -> Floats:
        """Add the channels so that a dead or inverted one changes nothing."""
        # Every seventh sample is plenty to compare the channels by.
        glimpse = block[::7].T.astype(np.float64, order="C")
        glimpse -= glimpse.mean(axis=1, keepdims=True)
        spreads = np.sqrt(np.vecdot(glimpse, glimpse))
        weights = np.copysign(1, np.vecdot(glimpse, glimpse[spreads.argmax()]))
        wipe(glimpse)
        if spreads.any():
            weights *= spreads.max() / spreads.sum()
        mono, weighted = self._mixed[:, : len(block)]
        first, *others = weights.tolist()
        np.multiply(block[:, 0], first, out=mono)
        for channel, weight in enumerate(others, 1):
            mono += np.multiply(block[:, channel], weight, out=weighted)
        wipe(weighted)
        return np.asarray(mono)
