"""How soon and how rightly triggers follow a labelled recording."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from streamgaze.pipeline.triggers import UNKNOWN, Change

Span = tuple[float, float, str]
"""Start, end and label, on the gaze's clock."""


@dataclass
class TriggerScore:
    """Scores of several recordings add up."""

    seconds: float = 0.0
    switches: int = 0
    delays: list[float] = field(default_factory=list)
    """For each switch that was followed before its label ended, the seconds this took."""
    false_triggers: int = 0
    """Triggers for another state than the one labelled at that moment."""

    def __add__(self, other: "TriggerScore") -> "TriggerScore":
        return TriggerScore(*(mine + theirs for mine, theirs in zip(*map(_values, (self, other)))))

    def __str__(self) -> str:
        delay = f", median delay {statistics.median(self.delays):.1f} s" if self.delays else ""
        return (
            f"followed {len(self.delays)} of {self.switches} switches{delay}; "
            f"{self.false_triggers / self.seconds * 60:.2f} false triggers a minute "
            f"({self.false_triggers} in {self.seconds / 60:.1f} labelled minutes)"
        )


def _values(score: TriggerScore) -> list:
    return list(vars(score).values())


def score(changes: Sequence[Change], spans: Sequence[Span]) -> TriggerScore:
    """A switch is the start of a span whose label differs from the one before."""
    result = TriggerScore(seconds=sum(end - start for start, end, _ in spans))
    for start, end, label in spans:
        during = [change.state for change in changes if start <= change.time + change.shift < end]
        result.false_triggers += sum(state not in (label, UNKNOWN) for state in during)
    for before, span in pairwise(spans):
        if before[2] != span[2]:
            result.switches += 1
            result.delays += _delay(changes, span)
    return result


def _delay(changes: Sequence[Change], span: Span) -> list[float]:
    """The first trigger for the label. Being there already, by mistake, is not following."""
    start, end, label = span
    times = (change.time + change.shift for change in changes if change.state == label)
    return [time - start for time in times if start <= time < end][:1]
