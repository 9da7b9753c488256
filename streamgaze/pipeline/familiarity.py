"""Noticing gaze that is unlike the training data, so that a baseline can be offered."""

import math

from streamgaze.models.model import Model

SECONDS = 20.0


class Familiarity:
    """Running means of the features for which a model states its usual range."""

    def __init__(self, model: Model, step: float) -> None:
        names = model.recipe.inputs.features
        self._ranges = [(names.index(name), *limits) for name, limits in model.familiar.items()]
        self._means = [0.0] * len(self._ranges)
        self._kept, self._weight = math.exp(-step / SECONDS), 0.0

    def push(self, features: list[float]) -> None:
        self._weight = self._weight * self._kept + 1
        for k, (column, _, _) in enumerate(self._ranges):
            self._means[k] += (features[int(column)] - self._means[k]) / self._weight

    @property
    def unfamiliar(self) -> bool:
        settled = self._weight * (1 - self._kept) > 0.25
        return settled and any(
            not low <= mean <= high for mean, (_, low, high) in zip(self._means, self._ranges)
        )
