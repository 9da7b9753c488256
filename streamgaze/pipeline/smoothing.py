"""From the probabilities of single windows to a state that does not flicker."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from streamgaze.errors import StreamgazeError
from streamgaze.pipeline.named_fields import NamedFields


@dataclass(frozen=True, repr=False)
class Smoothing(NamedFields):
    """How the ``state`` follows the probabilities of single windows.

    What is left out stays as the model, the recording or the running pipeline has it.

    Args:
        seconds: The time constant of a causal exponential mean of the probabilities; 0 for none.
        threshold: With two classes, the mean probability of the second (``internal``) that
            divides them.
        hysteresis: How far past the threshold that mean must go before the state changes.
        undecided: A probability. Between it and the threshold, the state is ``unknown``.
    """

    KEYWORD, ALONE = "smoothing", "seconds"

    seconds: float = 10.0
    threshold: float = 0.5
    hysteresis: float = 0.02
    undecided: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.seconds <= 3600:
            raise StreamgazeError(f"Smoothing must be 0 to 3600 s, not {self.seconds}.")
        for name, edge in (("a threshold", self.threshold), ("--undecided", self.undecided)):
            if edge is not None and not 0 <= self.hysteresis < min(edge, 1 - edge):
                raise StreamgazeError(
                    f"With {name} of {edge} and a hysteresis of {self.hysteresis} the state could "
                    "never change both ways. Keep their sum and difference inside 0 to 1."
                )

    @classmethod
    def over(cls, own: Mapping[str, Any], given: object) -> Smoothing:
        """A model's ``own`` with what is ``given``. Its hysteresis yields if there is no room."""
        named = cls.named(given)
        edges = [named[name] for name in ("threshold", "undecided") if named.get(name)]
        if any(own.get("hysteresis", 0) >= min(edge, 1 - edge) - 1e-9 for edge in edges):
            named.setdefault("hysteresis", cls.hysteresis)
        return cls(**own).changed(named)

    @property
    def band(self) -> tuple[float, float]:
        """The first class lies below the one probability, and the second above the other."""
        other = self.threshold if self.undecided is None else self.undecided
        return min(self.threshold, other), max(self.threshold, other)


class StateFilter:
    """The state of one series of windows. Evidence fades with time, answered or not."""

    KEPT = ("mean", "weight", "elapsed", "state", "doubts")

    def __init__(self, classes: int, smoothing: Smoothing) -> None:
        self._classes = classes
        self.configure(smoothing)
        self.reset()

    def configure(self, smoothing: Smoothing) -> None:
        """Change the settings, and keep the evidence so far."""
        self._smoothing, threshold = smoothing, smoothing.threshold
        self._bars = [1 - threshold, threshold] if self._classes == 2 else [0.0] * self._classes
        if smoothing.undecided is not None and self._classes != 2:
            raise StreamgazeError("--undecided is for models of two classes. Leave it out.")

    def reset(self) -> None:
        self.mean = [0.0] * len(self._bars)
        self.weight, self.elapsed = 0.0, -math.inf
        self.state: int | None = None
        self.doubts = False

    def push(self, elapsed: float, probabilities: Sequence[float]) -> int | None:
        """The index of the class that is now the state; None while it is undecided."""
        seconds = self._smoothing.seconds
        kept = math.exp((self.elapsed - elapsed) / seconds) if seconds else 0.0
        self.weight, self.elapsed = self.weight * kept + 1, elapsed
        self.mean = [old + (new - old) / self.weight for old, new in zip(self.mean, probabilities)]
        return self.decide(self.mean)

    def decide(self, means: Sequence[float]) -> int | None:
        """The second half of ``push``: the state, given the smoothed probabilities."""
        if self._smoothing.undecided is not None:
            return self._decide_or_doubt(means[1])
        margins = [mean - bar for mean, bar in zip(means, self._bars)]
        best = max(margins)
        if self.state is None or best - margins[self.state] > 2 * self._smoothing.hysteresis:
            self.state = margins.index(best)
        return self.state

    def _decide_or_doubt(self, mean: float) -> int | None:
        """Each edge of the band has the hysteresis, in favour of the side that the mean was on."""
        low, high = self._smoothing.band
        hold = self._smoothing.hysteresis if self.doubts or self.state is not None else 0.0
        below = mean < low + (hold if self.state == 0 else -hold)
        above = mean > high + (-hold if self.state == 1 else hold)
        self.state = 0 if below else 1 if above else None
        self.doubts = self.state is None
        return self.state
