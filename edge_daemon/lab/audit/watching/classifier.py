"""The watcher's one classifier, and how well its scores tell two kinds of period apart."""

import numpy as np
from scipy.ndimage import median_filter
from sklearn.ensemble import ExtraTreesClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler

from edge_daemon.array_types import Doubles, Flags

_NEIGHBOURS = 9


def with_changes(figures: Doubles) -> Doubles:
    """(period, figure), and each against the periods around it, which takes out any drift."""
    return np.hstack([figures, figures - median_filter(figures, (_NEIGHBOURS, 1))])


def with_tallies(sizes: Doubles) -> Doubles:
    """(period, size), and how often each distinct size occurs in the period.

    A busy room's messages may be shorter or longer than an empty one's, which no line separates.
    """
    return np.hstack([sizes, (sizes[:, :, None] == np.unique(sizes)).sum(axis=1)])


def held_out_scores(figures: Doubles, truth: Flags, held_out: Flags) -> Doubles:
    """Linear models find small shifts in ratios and in ranks. Trees find everything else."""
    # A period that the machine interrupted would otherwise set a figure's scale.
    tamed = figures.clip(*np.percentile(figures[~held_out], [2, 98], axis=0))
    ranks = min(int(np.sum(~held_out)), 100)
    members = {
        "linear": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "ranks": make_pipeline(
            QuantileTransformer(n_quantiles=ranks), LogisticRegression(max_iter=1000)
        ),
        "trees": ExtraTreesClassifier(50, min_samples_leaf=5, max_features=0.5, random_state=0),
    }
    vote = VotingClassifier([*members.items()], voting="soft")
    return np.asarray(
        vote.fit(tamed[~held_out], truth[~held_out]).predict_proba(tamed[held_out])[:, 1]
    )


def area_under_curve(scores: Doubles, truth: Flags, together: int = 1) -> tuple[float, float]:
    """With the standard deviation that guessing has on so many trials.

    Each trial is the mean score of `together` periods of one kind. Both are NaN without any.
    """
    yes, no = (
        some[: len(some) // together * together].reshape(-1, together).mean(axis=1)
        for some in (scores[truth], scores[~truth])
    )
    if not (len(yes) and len(no)):
        return np.nan, np.nan
    area = roc_auc_score(np.arange(len(yes) + len(no)) < len(yes), np.concatenate([yes, no]))
    return float(area), ((len(yes) + len(no) + 1) / (12 * len(yes) * len(no))) ** 0.5
