"""From the probabilities of single windows to a state that does not flicker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from streamgaze.errors import StreamgazeError


@dataclass(frozen=True)
class Smoothing:
    seconds: float = 10.0
    """The time constant of a causal exponential mean of the probabilities."""
    threshold: float = 0.5
    """With two classes, the mean probability of the second (``internal``) that divides them."""
    hysteresis: float = 0.02
    """How far past the threshold the mean must go before the state changes."""

    def __post_init__(self) -> None:
        if not 0 <= self.seconds <= 3600:
            raise StreamgazeError(f"Smoothing must be 0 to 3600 s, not {self.seconds}.")
        if not 0 <= self.hysteresis < min(self.threshold, 1 - self.threshold):
            raise StreamgazeError(
                f"With a threshold of {self.threshold} and a hysteresis of {self.hysteresis} the "
                "state could never change both ways. Keep their sum and difference inside 0 to 1."
            )


class StateFilter:
    """The state of one series of windows. Evidence fades with time, answered or not."""

    KEPT = ("mean", "weight", "elapsed", "state")

    def __init__(self, classes: int, smoothing: Smoothing) -> None:
        self._classes = classes
        self.configure(smoothing)
        self.reset()

    def configure(self, smoothing: Smoothing) -> None:
        """Change the settings, and keep the evidence so far."""
        self._smoothing, threshold = smoothing, smoothing.threshold
        self._bars = [1 - threshold, threshold] if self._classes == 2 else [0.0] * self._classes

    def reset(self) -> None:
        self.mean = [0.0] * len(self._bars)
        self.weight, self.elapsed = 0.0, -math.inf
        self.state: int | None = None

    def push(self, elapsed: float, probabilities: Sequence[float]) -> int:
        """The index of the class that is now the state."""
        seconds = self._smoothing.seconds
        kept = math.exp((self.elapsed - elapsed) / seconds) if seconds else 0.0
        self.weight, self.elapsed = self.weight * kept + 1, elapsed
        self.mean = [old + (new - old) / self.weight for old, new in zip(self.mean, probabilities)]
        margins = [mean - bar for mean, bar in zip(self.mean, self._bars)]
        best = max(margins)
        if self.state is None or best - margins[self.state] > 2 * self._smoothing.hysteresis:
            self.state = margins.index(best)
        return self.state
