"""How much each window counts, so that only gaze tells the classes apart."""

from collections.abc import Mapping

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats
from streamgaze.training.examples import Indices
from streamgaze.training.study import Study

_LOST_EDGES = (0.001, 0.06, 0.12, 0.2, 0.3)
_FEW = 30
"""Windows. A level of lost tracking with far fewer is hardly balanced, as chance would rule."""


def dataset_shares(study: Study, stated: Mapping[str, float]) -> Floats:
    """The weight of each trial's data set: as ``stated``, else 1."""
    if strangers := sorted(set(stated) - set(study.datasets)):
        known = ", ".join(filter(None, np.unique(study.datasets))) or "no dataset column"
        raise StreamgazeError(f"--weights names {strangers[0]!r}, but the study has {known}.")
    return np.array([stated.get(name, 1.0) for name in study.datasets])


def window_weights(
    study: Study, stated: Mapping[str, float], trial: Indices, label: Indices, lost: Floats
) -> Floats:
    """Shares that sum to 1, for windows with a trial, a class index and a lost share each.

    Each data set gets its weight however large it is. Within one, the classes weigh the same, and
    do so at each level of lost tracking, which then tells nothing.
    """
    source = np.unique(study.datasets, return_inverse=True)[1][trial]
    level = np.digitize(lost, _LOST_EDGES)
    weights = 1 / _alike(source, label)
    weights *= _alike(source) / _total(weights, source)
    classes = np.rint(_total(1 / _alike(source, label), source))
    usual = _total(weights, source, level) / classes
    weights *= (usual + _FEW) / (_total(weights, source, level, label) + _FEW)
    weights *= dataset_shares(study, stated)[trial] / classes / _total(weights, source, label)
    # Data sets that lack a class tilt the whole. Where none has them all, that is taken out.
    if classes.max() < len(np.unique(label)):
        weights /= _total(weights, label)
    return weights / weights.sum()


def _total(values: Floats, *keys: Indices) -> Floats:
    """For each row, the sum of ``values`` over the rows with the same keys."""
    cell = np.ravel_multi_index(keys, [key.max() + 1 for key in keys])
    return np.bincount(cell, values).astype(float)[cell]


def _alike(*keys: Indices) -> Floats:
    return _total(np.ones(len(keys[0])), *keys)
