"""i-vectors: one subspace for voice and channel alike, then LDA and PLDA."""

import numpy as np
from numpy.random import Generator

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.lab.audit.background import fit_background
from edge_daemon.lab.audit.plan import Size
from edge_daemon.lab.audit.subspace import Subspace
from edge_daemon.lab.audit.verifier import LdaPlda, TrainingSet


class IVectors:
    def __init__(self, rng: Generator, training: TrainingSet, size: Size) -> None:
        self._background, statistics = fit_background(training, size.components)
        self._space = Subspace.fit(rng, statistics, size.rank)
        self.compare = LdaPlda(self._space.posterior(statistics)[0], training.speakers).compare

    def embed(self, clips: list[Floats]) -> Doubles:
        return self._space.posterior(np.stack(self._background.statistics(clips)))[0]
