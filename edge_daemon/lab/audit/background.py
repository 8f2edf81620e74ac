"""The universal background model, whose statistics the three classical verifiers share."""

import warnings
from functools import lru_cache

import numpy as np
import scipy.fft
from scipy.special import softmax
from sklearn.mixture import GaussianMixture

from edge_daemon.array_types import Doubles, Floats
from edge_daemon.ear.shredder import RATE
from edge_daemon.lab.audit.verifier import ForEachClip, TrainingSet
from edge_daemon.lab.spectra import cepstra, power_spectra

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
    def __init__(self, moments: Floats, components: int) -> None:
        mixture = GaussianMixture(
            components, covariance_type="diag", reg_covar=1e-4, max_iter=20, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):
            mixture.fit(moments.astype(float))
        self._means, self._variances = mixture.means_, mixture.covariances_
        self._log_weights = np.log(mixture.weights_)
        self.statistics = ForEachClip(self._of_clip)

    def _of_clip(self, clip: Floats) -> Doubles:
        return self.of_features(voice_features(clip))

    def of_features(self, features: Floats) -> Doubles:
        """(component, 1 + feature): the count, then the whitened sum about the mean."""
        precision = 1 / self._variances
        constant = (self._means**2 * precision + np.log(self._variances)).sum(axis=1)
        fit = features @ (self._means * precision).T - (features**2 @ precision.T + constant) / 2
        shares = softmax(fit + self._log_weights, axis=1)
        counts = shares.sum(axis=0)[:, None]
        return np.hstack(
            [counts, (shares.T @ features - counts * self._means) * np.sqrt(precision)]
        )


@lru_cache(maxsize=1)
def fit_background(training: TrainingSet, components: int) -> tuple[BackgroundModel, Doubles]:
    """With the training clips' statistics."""
    features = [voice_features(clip) for clip in training.clips]
    pool = np.concatenate(features)
    model = BackgroundModel(
        pool[:: max(len(pool) // (_FITTED_MOMENTS * components), 1)], components
    )
    return model, np.stack([model.of_features(some) for some in features])


def split(statistics: Doubles) -> tuple[Doubles, Doubles]:
    """Counts as (clip, component, 1) and sums as (clip, component, feature)."""
    return statistics[..., :1], statistics[..., 1:]
