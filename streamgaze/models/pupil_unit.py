"""Noticing pupil sizes in another unit than a model was trained on."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import PUPIL_RANGE_MM
from streamgaze.models.model import Model

OTHER_UNIT = "pupil size is in another unit than the model's"
SIZE = "pupil_left_mean"
"""The feature that every model has if it reads absolute pupil size."""

_USUAL: "WeakKeyDictionary[Model, dict[float, tuple[int, float] | None]]" = WeakKeyDictionary()


def units_differ(sizes: NDArray[np.floating], usual: float) -> NDArray[np.bool_]:
    """Which ``sizes`` cannot be in the unit of ``usual``.

    Pupils differ by a few times, so a size must be far off: and further still unless just one of
    the two could be millimetres.
    """
    ratios = np.maximum(sizes / usual, usual / np.maximum(sizes, 1e-12))
    low, high = PUPIL_RANGE_MM
    crossed = ((low <= sizes) & (sizes <= high)) != (low <= usual <= high)
    return ratios > np.where(crossed, 2.5, 10)


def in_other_unit(model: Model, length: float, features: NDArray[np.float32]) -> list[bool]:
    """For each row of a model's features."""
    known = _USUAL.setdefault(model, {})
    if length not in known:
        known[length] = _usual_size(model, length)
    if (usual := known[length]) is None:
        return [False] * len(features)
    return units_differ(features[:, usual[0]], usual[1]).tolist()


def _usual_size(model: Model, length: float) -> tuple[int, float] | None:
    """The column, and its mean in the training data, which the network keeps for scaling it."""
    names, means = model.recipe.inputs.features, model.tensors.get(f"{length:g}s.norm.running_mean")
    if SIZE not in names or means is None:
        return None
    column = len(names) - 1 - names[::-1].index(SIZE)
    mean = float(means[column] if model.recipe.arch == "simplenet" else np.sinh(means[column]))
    return (column, mean) if mean > 0 else None
