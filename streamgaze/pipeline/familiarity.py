"""Noticing gaze that is unlike the training data, so that a baseline can be offered."""

import math

from streamgaze.models.model import Model

SECONDS = 20.0


class Familiarity:
    """Running means of the features for which a model states its usual range."""

    KEPT = ("means", "weight")

    def __init__(self, model: Model, step: float) -> None:
        names = model.recipe.inputs.features
        self._ranges = [(names.index(name), *limits) for name, limits in model.familiar.items()]
        self.means = [0.0] * len(self._ranges)
        self._kept, self.weight = math.exp(-step / SECONDS), 0.0

    def push(self, features: list[float]) -> None:
        self.weight = self.weight * self._kept + 1
        for k, (column, _, _) in enumerate(self._ranges):
            self.means[k] += (features[int(column)] - self.means[k]) / self.weight

    @property
    def unfamiliar(self) -> bool:
        settled = self.weight * (1 - self._kept) > 0.25
        return settled and any(
            not low <= mean <= high for mean, (_, low, high) in zip(self.means, self._ranges)
        )
