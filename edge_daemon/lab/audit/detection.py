"""How well scores tell a speaker's own trials from impostors'."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_curve

from edge_daemon.array_types import Doubles, Flags

TARGET_PRIOR = 0.05
REDRAWS = 10
_FALSE_ALARM_WEIGHT = (1 - TARGET_PRIOR) / TARGET_PRIOR


def error_curve(targets: Doubles, impostors: Doubles) -> tuple[Doubles, Doubles]:
    """False-alarm and miss rates as the threshold falls."""
    labels = np.arange(len(targets) + len(impostors)) < len(targets)
    false_alarms, hits, _ = roc_curve(labels, np.concatenate([targets, impostors]))
    return false_alarms, 1 - hits


def equal_error_rate(targets: Doubles, impostors: Doubles) -> float:
    false_alarms, misses = error_curve(targets, impostors)
    return float(np.interp(0, false_alarms - misses, false_alarms))


def minimum_cost(targets: Doubles, impostors: Doubles) -> float:
    """Normalised, so that rejecting everyone costs 1."""
    false_alarms, misses = error_curve(targets, impostors)
    return float(np.min(misses + _FALSE_ALARM_WEIGHT * false_alarms))


def actual_cost(targets: Doubles, impostors: Doubles) -> float:
    """The cost at the Bayes threshold, taking the scores as log-likelihood ratios."""
    threshold = np.log(_FALSE_ALARM_WEIGHT)
    return float(
        np.mean(targets <= threshold) + _FALSE_ALARM_WEIGHT * np.mean(impostors > threshold)
    )


def balanced_metrics(
    rng: Generator, targets: Doubles, impostors: Doubles
) -> dict[str, tuple[float, float]]:
    """Each metric's mean and standard deviation over draws of as many impostors as targets."""
    draws = [rng.choice(impostors, len(targets), replace=False) for _ in range(REDRAWS)]
    metrics = {"eer": equal_error_rate, "min_dcf": minimum_cost, "act_dcf": actual_cost}
    values = {name: [metric(targets, draw) for draw in draws] for name, metric in metrics.items()}
    return {name: (float(np.mean(some)), float(np.std(some))) for name, some in values.items()}


@dataclass(frozen=True)
class Calibration:
    """Logistic regression from one or more systems' scores to a log-likelihood ratio."""

    weights: Doubles
    offset: float

    @classmethod
    def fit(cls, scores: Doubles, is_target: Flags) -> "Calibration":
        """`scores` is (..., system)."""
        flat = scores.reshape(-1, scores.shape[-1])
        mean, spread = flat.mean(axis=0), flat.std(axis=0) + 1e-9
        # Balanced classes make the log odds a likelihood ratio.
        model = LogisticRegression(class_weight="balanced", C=0.05, max_iter=500)
        model.fit((flat - mean) / spread, is_target.ravel())
        weights = model.coef_[0] / spread
        return cls(weights, float(model.intercept_[0] - weights @ mean))

    def __call__(self, scores: Doubles) -> Doubles:
        return scores @ self.weights + self.offset
