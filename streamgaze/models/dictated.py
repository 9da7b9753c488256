"""Gaze that the task dictates: held on a target, stepping between targets, or in pursuit.

Such gaze looks the same whatever the wearer is thinking of. A small network tells it from free
viewing. It runs in NumPy, so that checking a signal does not load torch.
"""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from streamgaze.features import FLOW_FEATURES
from streamgaze.models.model import Model

Singles = NDArray[np.float32]

DICTATED = "gaze follows a target: train or calibrate on this task"
SECONDS = 10.0
"""The time constant with which earlier windows are forgotten."""
_LATEST = 0.3
"""The weight of the latest window, beside the running mean."""
_LIMIT = 4.0
"""Log odds. No window counts for more, so that a change of task is followed in a few seconds."""
_BAR, _PLAIN = 0.3, 2.0
"""The log odds above which gaze is dictated: after much of it, and in one window by itself."""
_LINGERING = 2.0
"""Seconds for which windows are still set aside, for each second that a target was plain."""


class Detector(NamedTuple):
    """The weights for one window length: a hidden layer over the flow features."""

    mean: Singles
    scale: Singles
    hidden: Singles
    hidden_bias: Singles
    out: Singles
    out_bias: Singles

    @classmethod
    def of(cls, model: Model, length: float) -> "Detector | None":
        """The model's detector, or None if it answers dictated gaze."""
        found = [model.tensors.get(f"dictated.{length:g}s.{name}") for name in cls._fields]
        return None if found[0] is None else cls._make(found)

    def tensors(self, length: float) -> dict[str, Singles]:
        """As a model file holds them."""
        return {f"dictated.{length:g}s.{name}": values for name, values in self._asdict().items()}

    def log_odds(self, flow: Singles) -> Singles:
        """That gaze is dictated, for each row of (windows, flow features)."""
        scaled = np.minimum(np.maximum((np.arcsinh(flow) - self.mean) * self.scale, -4), 4)
        return np.maximum(scaled @ self.hidden + self.hidden_bias, 0) @ self.out + self.out_bias


_READY: "WeakKeyDictionary[Model, dict[float, tuple[Detector, NDArray] | None]]"
_READY = WeakKeyDictionary()


def flow_columns(features: tuple[str, ...]) -> NDArray[np.int64]:
    """Where the flow features are among a model's."""
    return np.array([features.index(name) for name in FLOW_FEATURES])


def dictated_log_odds(model: Model, length: float, features: Singles) -> list[float]:
    """For each row of a model's features, by itself. Minus infinity without a detector."""
    ready = _READY.setdefault(model, {})
    if length not in ready:
        detector = Detector.of(model, length)
        ready[length] = detector and (detector, flow_columns(model.recipe.inputs.features))
    if (found := ready[length]) is None:
        return [-math.inf] * len(features)
    return found[0].log_odds(features.take(found[1], 1)).tolist()


class TargetWatch:
    """Judges one series of windows, each with those before it.

    A few seconds of still gaze are common in free viewing, so the less has been seen, the plainer
    it has to be. A plain target counts whatever came before it, and so do the next windows, which
    still hold some of it.
    """

    KEPT = ("mean", "weight", "elapsed", "plain_for", "aside_until")

    def __init__(self, length: float) -> None:
        self._length = length
        self.reset()

    def reset(self) -> None:
        self.mean, self.weight, self.elapsed, self.aside_until = 0.0, 0.0, -1e9, -1e9
        self.plain_for: float | None = None

    def judge(self, elapsed: float, reason: str | None, log_odds: float) -> str | None:
        """Why the window that ends at ``elapsed`` gets no answer: its own reason, or a target."""
        return reason or (DICTATED if self._push(elapsed, log_odds) else None)

    def _push(self, elapsed: float, log_odds: float) -> bool:
        since, latest = max(elapsed - self.elapsed, 1e-3), min(max(log_odds, -_LIMIT), _LIMIT)
        fresh = 1 - math.exp(-min(since, self._length) / SECONDS)
        self.weight, self.elapsed = self.weight * math.exp(-since / SECONDS) + fresh, elapsed
        self.mean += (latest - self.mean) * fresh / self.weight
        if latest > _PLAIN:
            self.plain_for = 0.0 if self.plain_for is None else self.plain_for + since
            lingers = min(_LINGERING * self.plain_for, self._length)
            self.aside_until = max(self.aside_until, elapsed + lingers - 1e-4)
            return True
        self.plain_for = None
        evidence = _LATEST * latest + (1 - _LATEST) * self.mean
        bar = _BAR + (_PLAIN - _BAR) * (1 - self.weight) ** 2
        return evidence > bar or elapsed < self.aside_until
