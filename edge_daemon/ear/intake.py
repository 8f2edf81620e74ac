"""One window from a source to shreds, block by block and channel by channel."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import numpy as np

from edge_daemon.array_types import Floats
from edge_daemon.config.geometry import Geometry
from edge_daemon.config.microphone import MicrophoneSettings
from edge_daemon.ear.channels import Likeness
from edge_daemon.ear.directions import DirectionFinder
from edge_daemon.ear.health import SignalHealth
from edge_daemon.ear.memory import Vault, wiper
from edge_daemon.ear.shredder import (
    BLOCK_FRAMES,
    Shredder,
    Shreds,
    stride_samples,
)
from edge_daemon.ear.source import AudioSource, Format
from edge_daemon.host.stopwatch import Stopwatch
from edge_daemon.limits import MIN_WINDOW_S
from edge_daemon.protocol.failures import EndOfInput, NoSignal

# Float files are sometimes scaled like integers; anything much larger is not sound.
_MAX_ENERGY = 2.0**80
# Of a card with more channels, the loudest are heard.
_MOST_HEARD = 8
# Every nth sample is enough to tell copies, and to rank channels by loudness.
_COMPARED_EVERY, _MEASURED_EVERY = 7, 97


@dataclass(frozen=True, repr=False)
class ShreddedChannel:
    channel: int  # from 0
    shreds: Shreds
    health: SignalHealth


class Intake:
    likeness: Likeness | None = None
    finder: DirectionFinder | None = None

    def __init__(
        self,
        audio_format: Format,
        stopwatch: Stopwatch,
        microphone: MicrophoneSettings = MicrophoneSettings(),
        check_vault: Callable[[Vault], None] = lambda _: None,
    ) -> None:
        self.format = audio_format
        self.vault = Vault()
        self._stopwatch, self._check_vault = stopwatch, check_vault
        self._stride = stride_samples(audio_format.rate)
        self._block = self.vault.floats(BLOCK_FRAMES * self._stride, audio_format.channels)
        self._wipe_block = wiper(self._block)
        self._candidates = microphone.candidates(audio_format.channels)
        if microphone.array_fits(audio_format.channels):
            geometry = Geometry(microphone.geometry_mm)
            self.finder = DirectionFinder(geometry, audio_format.rate, len(self._block), self.vault)
        self._channels: list[int] = []
        self._lanes: list[tuple[Shredder, SignalHealth]] = []

    def window(self, source: AudioSource, window_s: float, random: Random) -> list[ShreddedChannel]:
        """The caller wipes `vault` when it is done with the shreds."""
        self._check_vault(self.vault)
        wanted = round(window_s * self.format.rate)
        heard, finite, self._channels = 0, True, []
        try:
            while heard < wanted:
                block = self._block[: wanted - heard]
                with self._stopwatch.stage("capture"):
                    arrived = source.read(block)
                heard += arrived
                if arrived < len(block) and heard < MIN_WINDOW_S * self.format.rate:
                    raise EndOfInput
                # Read on after a broken block, so that the next window starts where it should.
                strides = block[: arrived - arrived % self._stride]
                finite = finite and bool(np.vdot(strides, strides) < _MAX_ENERGY)
                if finite and len(strides):
                    self._shred(strides, random)
                self._wipe_block()
                if arrived < len(block):
                    break
        finally:
            used = zip(self._channels, self._lanes, strict=False)
            lanes = [
                ShreddedChannel(at, shredder.take(), health) for at, (shredder, health) in used
            ]
        if not finite:
            raise NoSignal
        return lanes

    def _shred(self, block: Floats, random: Random) -> None:
        if not self._channels:
            self._open_lanes(block)
        if len(self._channels) < min(len(self._candidates), 2):
            # Channels that began as copies may come to differ, as when a noise gate opens.
            self._channels = self._loudest(block, 1)
        channels = [block[:, channel] for channel in self._channels]
        for mono, (shredder, health) in zip(channels, self._lanes, strict=False):
            health.add(mono)
            shredder.add(mono, random)
        if self.likeness and len(channels) > 1 and len(block) == len(self._block):
            self.likeness.add(channels)
        if self.finder:
            self.finder.add([block[:, channel] for channel in self._candidates])

    def _open_lanes(self, block: Floats) -> None:
        """Gives each channel a shredder. Identical channels, as a sound server sends, share one."""
        first, *others = (block[::_COMPARED_EVERY, channel] for channel in self._candidates)
        copies = all(np.array_equal(first, other) for other in others)
        channels, rate = self._loudest(block, 1 if copies else _MOST_HEARD), self.format.rate
        while len(self._lanes) < len(channels):
            self._lanes.append((Shredder(rate, self.vault), SignalHealth(rate, self.vault)))
        if len(channels) > 1 and not self.likeness:
            self.likeness = Likeness(rate, len(channels), self.vault)
        self._check_vault(self.vault)
        for _, health in self._lanes:
            health.reset()
        self._channels = channels

    def _loudest(self, block: Floats, most: int) -> list[int]:
        if len(self._candidates) <= most:
            return self._candidates
        return sorted(
            self._candidates, key=lambda channel: -np.ptp(block[::_MEASURED_EVERY, channel])
        )[:most]
