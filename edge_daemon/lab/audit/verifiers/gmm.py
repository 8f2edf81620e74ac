"""GMM-UBM verification: MAP adaptation, linear scoring, and Z, T and ZT normalisation."""

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.lab.audit.background import fit_background, split
from edge_daemon.lab.audit.plan import Size
from edge_daemon.lab.audit.verifier import TrainingSet

RELEVANCE = 8.0
_COHORT = 200


def map_offsets(statistics: Doubles) -> Doubles:
    """How far MAP adaptation moves each mean, in standard deviations."""
    counts, sums = split(statistics)
    return sums / (counts + RELEVANCE)


def linear_scores(offsets: Doubles, tested: Doubles) -> Doubles:
    """The first-order log-likelihood ratio, for each moment of the test clip."""
    counts, sums = split(tested)
    per_moment = sums.reshape(len(sums), -1) / counts.sum(axis=1)
    return np.asarray(offsets.reshape(len(offsets), -1) @ per_moment.T)


def normalised(kind: str, scores: Doubles, z: Doubles, t: Doubles, cohort: Doubles) -> Doubles:
    """`z` is (enrolled, impostor clip), `t` is (impostor model, tested), `cohort` is both."""

    def standard(values: Doubles, reference: Doubles, axis: int) -> Doubles:
        spread = reference.std(axis, keepdims=True) + 1e-12
        return np.asarray((values - reference.mean(axis, keepdims=True)) / spread)

    if "z" in kind:
        scores, t = standard(scores, z, 1), standard(t, cohort, 1)
    return standard(scores, t, 0) if "t" in kind else scores


class GmmUbm:
    def __init__(self, _: Generator, training: TrainingSet, size: Size, norm: str = "") -> None:
        self._background, statistics = fit_background(training, size.components)
        self._norm = norm
        firsts = np.unique(training.speakers, return_index=True)[1][: 2 * _COHORT]
        self._impostor_models = statistics[firsts[::2]]
        self._impostor_clips = statistics[firsts[1::2]]

    def embed(self, clips: list[Floats]) -> Doubles:
        return np.stack(self._background.statistics(clips))

    def compare(self, enrolled: Doubles, tested: Doubles) -> Doubles:
        models, impostors = (
            self.speaker_offsets(enrolled),
            self.speaker_offsets(self._impostor_models),
        )
        tested, clips = self.compensated(tested), self.compensated(self._impostor_clips)
        pairs = ((models, tested), (models, clips), (impostors, tested), (impostors, clips))
        return normalised(self._norm, *(linear_scores(*pair) for pair in pairs))

    def speaker_offsets(self, statistics: Doubles) -> Doubles:
        return map_offsets(statistics)

    def compensated(self, statistics: Doubles) -> Doubles:
        return statistics
