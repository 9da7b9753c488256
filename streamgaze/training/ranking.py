"""Scores that need no threshold: AUC within and across people, and precision against recall."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import Floats
from streamgaze.training.scores import FEW_PEOPLE, Bools, resampled, share_interval

_THRESHOLDS = np.arange(1, 50) / 50
_MOST_UNITS = 200
"""More are resampled in as many bundles, since each is compared with each."""


def auc(truth: Bools, probabilities: Floats) -> float | None:
    """Each class against the rest, from (examples, classes); None if only one occurs."""
    found = _resampled_auc(truth, probabilities, np.zeros(len(truth), int), np.ones((1, 1)))
    return None if np.isnan(found[0]) else float(found[0])


def auc_across(truth: Bools, probabilities: Floats, units: NDArray, trials: int) -> dict[str, Any]:
    """With everyone's examples pooled, so that telling people apart counts too."""
    if (pooled := auc(truth, probabilities)) is None:
        return {"auc": None, "auc_interval": None}
    unit = np.unique(units, return_inverse=True)[1] % _MOST_UNITS
    drawn = _resampled_auc(truth, probabilities, unit, resampled(unit.max() + 1))
    return {"auc": pooled, "auc_interval": share_interval(pooled, drawn, unit.max() + 1, trials)}


def auc_within(own: list[float | None], trials: int) -> dict[str, Any]:
    """The mean of the people's own, which only changes within a person can raise."""
    known = np.array([value for value in own if value is not None])
    interval = None
    if len(known) >= FEW_PEOPLE:
        means = resampled(len(known)) @ known / len(known)
        interval = share_interval(float(known.mean()), means, len(known), trials)
    mean = float(known.mean()) if len(known) else None
    return {"auc_within": mean, "auc_within_interval": interval, "auc_within_people": len(known)}


def curves(truth: Bools, probabilities: Floats, classes: tuple[str, ...]) -> dict[str, Any]:
    """For each class that occurs: its ``rate``, and precision and recall at each threshold."""
    from sklearn.metrics import average_precision_score

    found = {}
    for name, true, chances in zip(classes, truth.T, probabilities.T):
        if true.any() and not true.all():
            given, hits = (
                len(own) - np.searchsorted(np.sort(own), _THRESHOLDS)
                for own in (chances, chances[true])
            )
            found[name] = {
                "rate": float(true.mean()),
                "average_precision": float(average_precision_score(true, chances)),
                "threshold": _THRESHOLDS[given > 0].tolist(),
                "precision": (hits[given > 0] / given[given > 0]).tolist(),
                "recall": (hits[given > 0] / true.sum()).tolist(),
                "examples": given[given > 0].tolist(),
            }
    return found


def _resampled_auc(truth: Bools, probabilities: Floats, unit: NDArray, draws: NDArray) -> Floats:
    """For each row of ``draws``, which says how often each unit counts. NaN with one class."""
    count, total, classes = draws.shape[1], np.zeros(len(draws)), np.zeros(len(draws))
    for true, chances in zip(truth.T, probabilities.T):
        wins = np.zeros((count, count))
        for other in range(count):
            rest = np.sort(chances[~true & (unit == other)])
            below = sum(np.searchsorted(rest, chances[true], side) for side in ("left", "right"))
            wins[other] = np.bincount(unit[true], below, count) / 2
        sizes = [draws @ np.bincount(unit[side], minlength=count) for side in (true, ~true)]
        pairs = sizes[0] * sizes[1]
        total += (draws @ wins * draws).sum(axis=1) / np.maximum(pairs, 1)
        classes += pairs > 0
    return total / np.where(classes > 0, classes, np.nan)
