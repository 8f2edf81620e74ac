"""Joint factor analysis: a voice's share of a clip, apart from its channel's."""

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles
from edge_daemon.lab.audit.background import fit_background, split
from edge_daemon.lab.audit.plan import Size
from edge_daemon.lab.audit.subspace import Subspace
from edge_daemon.lab.audit.verifier import TrainingSet
from edge_daemon.lab.audit.verifiers.gmm import GmmUbm, map_offsets


def without(statistics: Doubles, offsets: Doubles) -> Doubles:
    """The statistics as they would be about means moved by `offsets`."""
    counts, sums = split(statistics)
    return np.concatenate([counts, sums - counts * offsets], axis=2)


class JointFactorAnalysis(GmmUbm):
    """Offsets are eigenvoices + eigenchannels + a diagonal residual; scores are ZT-normalised."""

    def __init__(self, rng: Generator, training: TrainingSet, size: Size) -> None:
        super().__init__(rng, training, size, "zt")
        (_, clips), rank = fit_background(training, size.components), size.rank
        _, speaker = np.unique(training.speakers, return_inverse=True)
        pooled = np.zeros((speaker.max() + 1, *clips.shape[1:]))
        np.add.at(pooled, speaker, clips)
        self._voices = Subspace.fit(rng, pooled, rank)
        own = self._voices.offsets(self._voices.posterior(pooled)[0])
        self._channels = Subspace.fit(rng, without(clips, own[speaker]), max(rank // 3, 1))
        self._joint = Subspace(np.concatenate([self._voices.basis, self._channels.basis], axis=2))
        self._rank = rank

    def speaker_offsets(self, statistics: Doubles) -> Doubles:
        factors, _ = self._joint.posterior(statistics)
        residual = map_offsets(without(statistics, self._joint.offsets(factors)))
        return self._voices.offsets(factors[:, : self._rank]) + residual

    def compensated(self, statistics: Doubles) -> Doubles:
        factors, _ = self._joint.posterior(statistics)
        return without(statistics, self._channels.offsets(factors[:, self._rank :]))
