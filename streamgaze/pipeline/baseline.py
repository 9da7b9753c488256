"""A wearer's ordinary gaze, against which their later windows are read."""

import math
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from streamgaze.errors import StreamgazeError
from streamgaze.models.model import Model

MIN_SECONDS = 15.0


@dataclass(frozen=True)
class Baseline:
    """How a model read one person while they attended to their ordinary task."""

    log_odds: dict[str, float]
    """By window length: the mean log odds of the model's second class."""
    seconds: float
    model: str
    """The model's hash."""
    participant: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def check(self, model: Model, lengths: tuple[float, ...], participant: str | None) -> None:
        """Refuse a baseline that belongs to another person or another model."""
        if self.participant != participant:
            raise StreamgazeError(
                f"This baseline is of participant {self.participant}, not {participant}. "
                "Take a new one for each person."
            )
        if self.model != model.sha256 or any(f"{n:g}" not in self.log_odds for n in lengths):
            raise StreamgazeError(
                "This baseline was taken with another model or window length. Take a new one."
            )

    def adjust(self, model: Model, length: float, log_odds: float) -> float:
        own, usual, constant = model.baseline[f"{length:g}"]
        return own * log_odds + usual * self.log_odds[f"{length:g}"] + constant


class BaselineCollector:
    """Gathers windows from ``start`` on, for ``seconds`` or until enough were answered."""

    KEPT = ("start", "seconds", "log_odds")

    def __init__(
        self, model: Model, lengths: tuple[float, ...], step: float, start: float, seconds: float
    ) -> None:
        if not model.baseline:
            raise StreamgazeError(
                f"{model.name} was not fitted for use with a baseline. Leave the baseline out, "
                "or use the default model."
            )
        shortest = max(MIN_SECONDS, *lengths)
        if not shortest <= seconds < math.inf:
            raise StreamgazeError(
                f"A baseline needs at least {shortest:g} s, not {seconds:g}; 30 s is advised."
            )
        self.start, self.seconds, self._step = start, seconds, step
        self.log_odds: dict[str, list[float]] = {f"{length:g}": [] for length in lengths}

    def add(self, elapsed: float, length: float, log_odds: float) -> None:
        if elapsed - length >= self.start - 1e-6:
            self.log_odds[f"{length:g}"].append(log_odds)

    def remaining(self, elapsed: float) -> float:
        """Seconds still to go, if the signal is good from now on."""
        lacking = [
            max(1, (self.seconds - float(length)) / self._step / 2) - len(values)
            for length, values in self.log_odds.items()
        ]
        return max(self.start + self.seconds - elapsed, max(lacking) * self._step, 0.0)

    def result(self, model: Model, participant: str | None) -> Baseline:
        means = {length: fmean(values) for length, values in self.log_odds.items()}
        return Baseline(means, self.seconds, model.sha256, participant)
