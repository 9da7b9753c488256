"""The second stage of a model: from its own answer and the comparison to the final log odds."""

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats
from streamgaze.models import Model
from streamgaze.reference.measuring.comparison import MEASURES

OWN, REFERENCE = "own", "reference"
"""What an answer may rest on: the wearer's gaze alone, or other viewers' too."""
TERMS = (*MEASURES, "own", "constant")
"""What ``Model.reference`` gives a weight to. ``own`` is the log odds without a reference."""


class Weights:
    """A model's weights for windows of one length."""

    def __init__(self, model: Model, length: float) -> None:
        stored = model.reference.get(f"{length:g}")
        if stored is None:
            raise StreamgazeError(
                f"{model.name} was not trained to read a reference. Use --model default, or train "
                "a network with --reference."
            )
        if set(stored) != set(TERMS) or not np.isfinite(list(stored.values())).all():
            raise StreamgazeError(
                f"{model.name} reads a reference in a way that this streamgaze does not know. "
                "Upgrade streamgaze, or train the model again."
            )
        self._measures = np.array([stored[name] for name in MEASURES])
        self._own, self._constant = stored["own"], stored["constant"]

    def log_odds(self, own: float, measures: Floats) -> float:
        return float(measures @ self._measures) + self._own * own + self._constant
