"""How wrong a set of counts is, with intervals from resampling whole recordings."""

from dataclasses import dataclass
from statistics import median_low
from typing import Any

import numpy as np

from edge_daemon.array_types import Doubles, Flags

_RESAMPLES = 500
_CONFIDENCE_BINS = 10


@dataclass(frozen=True)
class Trial:
    recording: str
    truth: int
    counted: int
    confidence: float
    peer_counted: int | None = None
    unheard: bool = False


def errors(trials: list[Trial]) -> dict[str, float | None]:
    """Accuracy, MAE, MSE and misses cover windows with talk; false presence covers the rest."""
    return {name: _number(value) for name, value in _errors(_table(trials)).items()}


def baselines(trials: list[Trial]) -> dict[str, float | None]:
    """The peer on the same windows, and the constant answer that has the least MAE on them."""
    spoken = [trial.truth for trial in trials if trial.truth]
    constant = median_low(spoken) if spoken else 0
    peer = [Trial("", t.truth, t.peer_counted, 0) for t in trials if t.peer_counted is not None]
    theirs = errors(peer) if len(peer) == len(trials) else {}
    return {
        "peer_mae": theirs.get("mae"),
        "peer_missed": theirs.get("missed"),
        "peer_false_presence": theirs.get("false_presence"),
        "constant": constant,
        "constant_mae": errors([Trial("", truth, constant, 0) for truth in spoken])["mae"],
    }


def summary(trials: list[Trial]) -> dict[str, Any]:
    return {
        "windows": len(trials),
        **errors(trials),
        "seven_or_more": _number(float(np.mean([trial.counted >= 7 for trial in trials]))),
        "unheard": _number(float(np.mean([trial.unheard for trial in trials]))),
        **baselines(trials),
        "intervals": intervals(trials),
    }


def intervals(trials: list[Trial], seed: int = 0) -> dict[str, list[float] | None]:
    """95% percentile bootstrap. One recording's windows are alike, so they are drawn together."""
    table = _table(trials)
    _, recording = np.unique([trial.recording for trial in trials], return_inverse=True)
    recordings, rng = recording.max() + 1, np.random.default_rng(seed)
    draws = []
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(rng.integers(recordings, size=recordings), minlength=recordings)
        draws.append(_errors(np.repeat(table, times_drawn[recording], axis=0)))
    found = {name: [d[name] for d in draws if not np.isnan(d[name])] for name in draws[0]}
    return {
        name: np.percentile(values, [2.5, 97.5]).round(4).tolist()
        if values and recordings > 1
        else None
        for name, values in found.items()
    }


def _table(trials: list[Trial]) -> Doubles:
    return np.array([(t.truth, t.counted, t.confidence) for t in trials], float).reshape(-1, 3)


def _errors(table: Doubles) -> dict[str, float]:
    truth, counted, confidence = table.T
    spoken = truth > 0
    error = (counted - truth)[spoken]
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    overconfidence = np.bincount(bins, confidence - (counted == truth))
    return {
        "accuracy": _mean(error == 0),
        "mae": _mean(np.abs(error)),
        "mse": _mean(error**2),
        "missed": _mean(counted[spoken] == 0),
        "false_presence": _mean(counted[~spoken] > 0),
        "ece": float(np.abs(overconfidence).sum() / len(table)) if len(table) else np.nan,
    }


def _mean(values: Flags | Doubles) -> float:
    return float(values.mean()) if len(values) else np.nan


def _number(value: float) -> float | None:
    return None if np.isnan(value) else round(value, 4)
