"""What every speaker verifier is: shreds to a vector, and two sets of vectors to scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
import scipy.linalg
from numpy.random import Generator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from edge_daemon.array_types import Doubles, Floats, Integers
from edge_daemon.lab.audit.plan import Size

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class TrainingSet:
    clips: list[Floats]  # each (frame, sample), shredded under the condition to attack
    speakers: Integers


class Verifier(Protocol):
    def embed(self, clips: list[Floats]) -> Doubles:
        """(clip, dimension)"""

    @property
    def compare(self) -> Callable[[Doubles, Doubles], Doubles]:
        """Enrolled and tested vectors to (enrolled, tested): higher means the same speaker."""


Maker = Callable[[Generator, TrainingSet, Size], Verifier]


class ForEachClip(Generic[Result]):
    """Work that several verifiers share. They are handed the same list in turn."""

    def __init__(self, work: Callable[[Floats], Result]) -> None:
        self._work = work
        self._last: tuple[list[Floats], list[Result]] = ([], [])

    def __call__(self, clips: list[Floats]) -> list[Result]:
        if clips is not self._last[0]:
            self._last = clips, [self._work(clip) for clip in clips]
        return self._last[1]

    def __reduce__(self) -> tuple[object, ...]:
        return ForEachClip, (self._work,)


def unit_length(vectors: Doubles) -> Doubles:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12))


class ByCosine:
    def compare(self, enrolled: Doubles, tested: Doubles) -> Doubles:
        return unit_length(enrolled) @ unit_length(tested).T


class Plda:
    """Two-covariance PLDA: a speaker's mean is Gaussian, and so is each vector about it."""

    def __init__(self, mean: Doubles, between: Doubles, within: Doubles) -> None:
        self._mean = mean
        # In this basis `within` is the identity and `between` is diagonal.
        variances, self._basis = scipy.linalg.eigh(between, within)
        self._variances = np.maximum(variances, 0)

    @classmethod
    def fit(cls, vectors: Doubles, speakers: Integers) -> "Plda":
        _, index, counts = np.unique(speakers, return_inverse=True, return_counts=True)
        means = np.zeros((len(counts), vectors.shape[1]))
        np.add.at(means, index, vectors / counts[index, None])
        residuals = vectors - means[index]
        within = residuals.T @ residuals / (len(vectors) - len(counts))
        within += 1e-6 * np.eye(len(within))
        between = np.atleast_2d(np.cov(means.T)) - within * np.mean(1 / counts)
        return cls(means.mean(axis=0), between, within)

    def log_likelihood_ratio(self, enrolled: Doubles, tested: Doubles) -> Doubles:
        first, second = ((vectors - self._mean) @ self._basis for vectors in (enrolled, tested))
        between = self._variances
        alone, together = 1 + between, 1 + 2 * between
        own = (1 / alone - alone / together) / 2
        constant = np.sum(np.log(alone) - np.log(together) / 2)
        cross = first * (between / together) @ second.T
        return np.asarray(cross + (first**2 @ own)[:, None] + second**2 @ own + constant)


class LdaPlda:
    """The usual back end: LDA, length normalisation, PLDA."""

    def __init__(self, vectors: Doubles, speakers: Integers) -> None:
        dimensions = min(64, vectors.shape[1] * 5 // 6, len(set(speakers)) - 1)
        self._lda = LinearDiscriminantAnalysis(n_components=dimensions).fit(vectors, speakers)
        self._plda = Plda.fit(self._project(vectors), speakers)

    def compare(self, enrolled: Doubles, tested: Doubles) -> Doubles:
        return self._plda.log_likelihood_ratio(self._project(enrolled), self._project(tested))

    def _project(self, vectors: Doubles) -> Doubles:
        return unit_length(self._lda.transform(vectors))
