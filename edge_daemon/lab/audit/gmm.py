"""GMM-UBM verification: MAP adaptation, linear scoring, and Z, T and ZT normalisation."""

import warnings

import numpy as np
import scipy.fft
from numpy.random import Generator
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from edge_daemon.arrays import Doubles, Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.audit.verifier import TrainingSet
from edge_daemon.lab.spectra import cepstra, power_spectra

RELEVANCE = 8.0
_COHORT = 200
_FITTED_MOMENTS = 600  # for each component
_SHORTEST_LAG = RATE // 400


def voice_features(frames: Floats) -> Floats:
    """(moment, feature) within each shred: cepstra and, since flattening spares it, the pitch."""
    power = power_spectra(frames).reshape(-1, 257)
    energy = power.sum(axis=1)
    power = power[energy >= 1e-3 * np.percentile(energy, 90)]
    periodicity = scipy.fft.irfft(np.sqrt(power[:, :65]), 512)
    peaks = periodicity[:, _SHORTEST_LAG:256] / (periodicity[:, :1] + 1e-9)
    pitch = np.log(peaks.argmax(axis=1) + _SHORTEST_LAG)
    return np.column_stack([cepstra(power, 24)[:, 1:], pitch, peaks.max(axis=1)]).astype(np.float32)


class BackgroundModel:
    """Turns a clip into Baum-Welch statistics, which the three classical systems share."""

    def __init__(self, rng: Generator, training: TrainingSet, components: int) -> None:
        features = [voice_features(clip) for clip in training.clips]
        pool = np.concatenate(features)
        some = pool[rng.choice(len(pool), min(len(pool), _FITTED_MOMENTS * components), False)]
        mixture = GaussianMixture(
            components, covariance_type="diag", reg_covar=1e-4, max_iter=20, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):
            mixture.fit(some.astype(float))
        self._means, self._variances = mixture.means_, mixture.covariances_
        self._log_weights = np.log(mixture.weights_)
        self.training_statistics = np.stack([self._statistics(f) for f in features])

    def statistics(self, clips: list[Floats]) -> Doubles:
        """(clip, component, 1 + feature): the count, then the whitened sum about the mean."""
        return np.stack([self._statistics(voice_features(clip)) for clip in clips])

    def _statistics(self, features: Floats) -> Doubles:
        precision = 1 / self._variances
        constant = (self._means**2 * precision + np.log(self._variances)).sum(axis=1)
        fit = features @ (self._means * precision).T - (features**2 @ precision.T + constant) / 2
        shares = softmax(fit + self._log_weights, axis=1)
        counts = shares.sum(axis=0)[:, None]
        return np.hstack(
            [counts, (shares.T @ features - counts * self._means) * np.sqrt(precision)]
        )


def split(statistics: Doubles) -> tuple[Doubles, Doubles]:
    """Counts as (clip, component, 1) and sums as (clip, component, feature)."""
    return statistics[..., :1], statistics[..., 1:]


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
    def __init__(self, background: BackgroundModel, training: TrainingSet, norm: str) -> None:
        self._background = background
        self._norm = norm
        firsts = np.unique(training.speakers, return_index=True)[1][: 2 * _COHORT]
        self._impostor_models = background.training_statistics[firsts[::2]]
        self._impostor_clips = background.training_statistics[firsts[1::2]]

    def embed(self, clips: list[Floats]) -> Doubles:
        return self._background.statistics(clips)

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
