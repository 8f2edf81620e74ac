"""Factor analysis: a low-rank model of where a clip moves the background model's means."""

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles
from edge_daemon.lab.audit.background import split

_ITERATIONS = 4
_BATCH = 500


class Subspace:
    """Offsets are `basis` (component, feature, rank) times standard normal factors."""

    def __init__(self, basis: Doubles) -> None:
        self.basis = basis

    @classmethod
    def fit(cls, rng: Generator, statistics: Doubles, rank: int) -> "Subspace":
        """Expectation-maximisation with a minimum-divergence step."""
        clips, components, width = statistics.shape
        model = cls(rng.normal(0, 0.1, (components, width - 1, rank)))
        for _ in range(_ITERATIONS):
            weighted = np.zeros((components, rank * rank))
            cross = np.zeros((components * (width - 1), rank))
            second = np.zeros((rank, rank))
            for start in range(0, clips, _BATCH):
                counts, sums = split(batch := statistics[start : start + _BATCH])
                factors, covariances = model.posterior(batch)
                moments = covariances + factors[:, :, None] * factors[:, None]
                weighted += counts[..., 0].T @ moments.reshape(len(batch), -1)
                cross += sums.reshape(len(batch), -1).T @ factors
                second += moments.sum(axis=0)
            gram = weighted.reshape(components, rank, rank) + 1e-6 * np.eye(rank)
            basis = np.linalg.solve(gram, cross.reshape(components, -1, rank).mT).mT
            model = cls(basis @ np.linalg.cholesky(second / clips))
        return model

    def posterior(self, statistics: Doubles) -> tuple[Doubles, Doubles]:
        """The factors' means (clip, rank) and covariances (clip, rank, rank)."""
        counts, sums = split(statistics)
        rank = self.basis.shape[2]
        precisions = np.eye(rank) + np.tensordot(counts[..., 0], self.basis.mT @ self.basis, 1)
        covariances = np.linalg.inv(precisions).astype(float, copy=False)
        projected = sums.reshape(len(sums), -1) @ self.basis.reshape(-1, rank)
        return (covariances @ projected[..., None])[..., 0], covariances

    def offsets(self, factors: Doubles) -> Doubles:
        return np.tensordot(factors, self.basis, (1, 2))
