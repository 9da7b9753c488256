"""How well the labels can be told from mean position, pupil size, lost signal or time alone."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits

from streamgaze.gaze import Floats
from streamgaze.training.dataset import CONFOUNDS, Dataset
from streamgaze.training.folds import Fold
from streamgaze.training.heldout import HeldOut
from streamgaze.training.jobs import Outcome
from streamgaze.training.study import Study

TIME_ON_TASK = "time on task"


@threadpool_limits.wrap(1, "blas")  # sharing out so small a fit only slows it
def confound_scores(study: Study, dataset: Dataset, folds: list[Fold]) -> dict[str, Any]:
    """A quadratic logistic regression on each, on the same folds. None if it never varies."""
    confounds = {name: dataset.confounds[:, columns] for name, columns in CONFOUNDS.items()}
    began = np.array([trial.began for trial in study.trials])
    confounds[TIME_ON_TASK] = np.round(dataset.end - began[dataset.trial])[:, None]
    found: dict[str, Any] = dict.fromkeys(confounds)
    for name, confound in confounds.items():
        if not folds or np.ptp(confound, axis=0).max() < 1e-9:
            continue
        held = HeldOut.collect(
            study, dataset, folds, [_outcome(dataset, confound, f) for f in folds]
        )
        if (score := held.balanced_accuracy()) is not None:
            interval, chance = held.interval(), held.chance()
            found[name] = {
                "balanced_accuracy": score,
                "interval": interval,
                "above_chance": score > chance["threshold"] and interval[0] > chance["level"],
            }
    return found


def _outcome(dataset: Dataset, confound: Floats, fold: Fold) -> Outcome:
    train, test = dataset.rows(np.union1d(fold.train, fold.validation)), dataset.rows(fold.test)
    if not len(train) or not len(test):
        return Outcome()
    terms = make_pipeline(StandardScaler(), PolynomialFeatures(include_bias=False))
    known, unknown = terms.fit_transform(confound[train]), terms.transform(confound[test])
    chances, targets = [], dataset.targets[train].T
    either = len(targets) == 2 and (targets.sum(axis=0) == 1).all()
    for labels in targets[1:] if either else targets:
        if labels.min() == labels.max():
            chances.append(np.full(len(test), labels[0]))
        else:
            fitted = LogisticRegression(class_weight="balanced", max_iter=1000).fit(known, labels)
            chances.append(fitted.predict_proba(unknown)[:, 1])
    chances = [1 - chances[0], chances[0]] if either else chances
    return Outcome(test.tolist(), np.transpose(chances).tolist())
