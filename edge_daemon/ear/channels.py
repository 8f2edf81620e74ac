"""Which of a card's channels carry the room, judged by what they have in common."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from edge_daemon.array_types import Floats, fft
from edge_daemon.ear.health import COARSE_BLOCK, coarse_spectrum
from edge_daemon.ear.memory import Vault, wiper
from edge_daemon.limits import MAX_TALKERS
from edge_daemon.protocol.count import Count

# The share of the speech band in which two channels agree: at once, for microphones side by
# side; and at any delay up to a third of a second, for a late copy or a distant microphone.
_TOGETHER, _RELATED = 0.25, 0.08
_AT_ONCE = np.arange(-8, 9)  # a millisecond either way
_BAND = slice(COARSE_BLOCK // 40, COARSE_BLOCK * 2 // 5)
_BINS = COARSE_BLOCK // 2 + 1
# So many channels that hear one sound are an array; the rest are its playback or its output.
_ARRAY = 3


class Likeness:
    """Sums differences of phase between channels, from which no sound can be rebuilt."""

    def __init__(self, rate: int, channels: int, vault: Vault) -> None:
        self._rate, self._pairs = rate, list(combinations(range(channels), 2))
        self._coarse = vault.floats(COARSE_BLOCK)
        self._phases = vault.array(np.complex64, channels + 1, _BINS)
        self._agreement = vault.array(np.complex64, len(self._pairs), _BINS)
        self._blocks = vault.floats(1)
        self._wipe = wiper(self._coarse, self._phases)

    def add(self, channels: list[Floats]) -> None:
        *phases, product = self._phases
        for samples, phase in zip(channels, phases, strict=True):
            coarse_spectrum(samples, self._rate, self._coarse, phase)
            magnitudes = np.abs(phase, out=self._coarse[:_BINS])
            magnitudes += 1e-30
            phase *= np.reciprocal(magnitudes, out=magnitudes)
        for agreement, (one, other) in zip(self._agreement, self._pairs, strict=True):
            np.conjugate(phases[one], out=product)
            product *= phases[other]
            agreement[_BAND] += product[_BAND]
        self._blocks += 1
        self._wipe()

    def choose(self, counts: dict[int, Count]) -> Count:
        """One count from those of the live channels, each under its place in `add`'s list."""
        at_once, ever = np.tile(np.eye(len(self._phases)), (2, 1, 1))
        scale = COARSE_BLOCK / 2 / (_BAND.stop - _BAND.start) / self._blocks[0]
        for agreement, pair in zip(self._agreement, self._pairs, strict=True):
            by_delay = np.abs(fft.irfft(agreement, out=self._coarse), out=self._coarse)
            at_once[pair] = at_once[pair[::-1]] = scale * by_delay[_AT_ONCE].max()
            ever[pair] = ever[pair[::-1]] = scale * by_delay.max()

        groups, left = [], list(counts)
        while left:
            group = max(([c for c in left if at_once[one, c] > _TOGETHER] for one in left), key=len)
            left = [channel for channel in left if channel not in group]
            agreed = _averaged([counts[channel] for channel in group])
            if len(group) >= _ARRAY and not agreed.background.bare_hiss:
                return agreed
            groups.append((agreed, group[0]))
        # Talk on any channel is heard. Talkers add up only where the channels are unrelated.
        groups.sort(key=lambda each: (-each[0].talkers, each[0].background.bare_hiss))
        total = groups[0][0]
        for place, (count, channel) in enumerate(groups[1:], 1):
            if count.talkers and all(ever[channel, seen] < _RELATED for _, seen in groups[:place]):
                total = _added(total, count)
        return replace(total, somebody=max(_somebody(count for count, _ in groups), default=None))


def _somebody(counts: Iterable[Count]) -> list[float]:
    return [count.somebody for count in counts if count.somebody is not None]


def _averaged(counts: list[Count]) -> Count:
    somebody = _somebody(counts)
    return replace(
        counts[0],
        somebody=sum(somebody) / len(somebody) if somebody else None,
        posterior=np.mean([count.posterior for count in counts], axis=0),
        level_db=max(count.level_db for count in counts),
        channels=tuple(sorted(channel for count in counts for channel in count.channels)),
    )


def _added(one: Count, other: Count) -> Count:
    both = np.convolve(one.posterior, other.posterior)
    posterior = np.append(both[:MAX_TALKERS], both[MAX_TALKERS:].sum())
    return replace(_averaged([one, other]), posterior=posterior)
