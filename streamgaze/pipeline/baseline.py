"""A wearer's ordinary gaze, against which their later windows are read."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from streamgaze.errors import StreamgazeError
from streamgaze.models.model import Model

MIN_SECONDS = 15.0
ON_TARGET = (
    "No baseline was taken, as gaze follows a target. Take it during free viewing, or train or "
    "calibrate a model on this task."
)


@dataclass(frozen=True)
class Baseline:
    """How a model read one person while they attended to their ordinary task.

    Attributes:
        log_odds: By window length: the mean log odds of the model's second class against its
            first. With more classes, a list of those of each after the first.
        seconds: How much gaze it was taken from.
        model: The hash of the model that it belongs to.
        participant: Whose it is.
    """

    log_odds: dict[str, Any]
    seconds: float
    model: str
    participant: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Its fields, as ``use_baseline`` takes them and as JSON can hold them."""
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

    def adjust(self, model: Model, length: float, logits: Sequence[float]) -> list[float]:
        """A window's logits, read against this baseline.

        Part of the baseline's offset is taken off, since some of it is chance. Where the rest
        would leave the baseline itself outside what is usual for its class, all of that goes too.
        """
        weights, means = model.baseline[f"{length:g}"], self.log_odds[f"{length:g}"]
        adjusted = [0.0]
        for k, mean in enumerate(means if isinstance(means, list) else [means]):
            own, usual, constant, *limits = weights[5 * k : 5 * k + 5]
            itself = (own + usual) * mean + constant
            excess = itself - min(max(itself, limits[0]), limits[1]) if limits else 0.0
            adjusted.append(own * (logits[k + 1] - logits[0]) + usual * mean + constant - excess)
        return adjusted


class BaselineCollector:
    """Gathers windows from ``start`` on, for ``seconds`` or until enough were answered."""

    KEPT = ("start", "seconds", "log_odds", "dictated")

    def __init__(
        self, model: Model, lengths: tuple[float, ...], step: float, start: float, seconds: float
    ) -> None:
        if not model.baseline:
            raise StreamgazeError(
                f"{model.name} was not fitted for use with a baseline. Leave the baseline out, "
                "or use a network that `train` makes."
            )
        shortest = max(MIN_SECONDS, *lengths)
        if not shortest <= seconds < math.inf:
            raise StreamgazeError(
                f"A baseline needs at least {shortest:g} s, not {seconds:g}; 30 s is advised."
            )
        self.start, self.seconds, self._step = start, seconds, step
        self.log_odds: dict[str, list[list[float]]] = {f"{n:g}": [] for n in lengths}
        self.dictated = dict.fromkeys(self.log_odds, 0)

    def add(self, elapsed: float, length: float, logits: Sequence[float] | None) -> None:
        """A window's logits, or None for one whose gaze a target dictates."""
        if elapsed - length < self.start - 1e-6:
            return
        if logits is None:
            self.dictated[f"{length:g}"] += 1
        else:
            self.log_odds[f"{length:g}"].append([logit - logits[0] for logit in logits[1:]])

    @property
    def hopeless(self) -> bool:
        """Whether gaze was dictated for so long that waiting will not do."""
        return any(count > self._needed(length) for length, count in self.dictated.items())

    def _needed(self, length: str) -> float:
        return max(1, (self.seconds - float(length)) / self._step / 2)

    def remaining(self, elapsed: float) -> float:
        """Seconds still to go, if the signal is good from now on."""
        lacking = [self._needed(length) - len(values) for length, values in self.log_odds.items()]
        return max(self.start + self.seconds - elapsed, max(lacking) * self._step, 0.0)

    def result(self, model: Model, participant: str | None) -> Baseline:
        means: dict[str, Any] = {}
        for length, windows in self.log_odds.items():
            by_class = [fmean(values) for values in zip(*windows)]
            means[length] = by_class[0] if len(by_class) == 1 else by_class
        return Baseline(means, self.seconds, model.sha256, participant)
