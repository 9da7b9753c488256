"""How soon and how rightly triggers follow a labelled recording, in each direction."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from streamgaze.models import UNKNOWN
from streamgaze.pipeline.triggers import Change

Span = tuple[float, float, str]
"""Start, end and label, on the gaze's clock."""


@dataclass
class TriggerScore:
    """Scores of several recordings add up."""

    seconds: float = 0.0
    """How long there was a label."""
    switches_to: Counter[str] = field(default_factory=Counter)
    """How often the label changed to each class."""
    followed: list[tuple[str, float]] = field(default_factory=list)
    """For each switch that was followed before its label ended: the class, and the delay."""
    false: Counter[str] = field(default_factory=Counter)
    """By class: triggers for it while another was labelled."""
    cues: int = 0
    """Cues that came while there was a label."""
    right_cues: int = 0

    @property
    def delays(self) -> list[float]:
        return [delay for _, delay in self.followed]

    def __add__(self, other: "TriggerScore") -> "TriggerScore":
        pairs = zip(vars(self).values(), vars(other).values())
        return TriggerScore(*(mine + theirs for mine, theirs in pairs))

    def __str__(self) -> str:
        return "\n  ".join(self.lines())

    def lines(self) -> Iterator[str]:
        """One for each direction, and one for the cues."""
        minutes = self.seconds / 60
        for name in sorted({*self.switches_to, *self.false}):
            delays = [delay for state, delay in self.followed if state == name]
            delay = f", median delay {statistics.median(delays):.1f} s" if delays else ""
            yield (
                f"to {name}: followed {len(delays)} of {self.switches_to[name]} switches{delay}; "
                f"{self.false[name] / minutes:.2f} false triggers a minute ({self.false[name]})"
            )
        share = f", {self.right_cues / self.cues:.0%} of them right" if self.cues else ""
        yield f"cues in {minutes:.1f} labelled minutes: {self.cues}{share}"


def score(changes: Sequence[Change], spans: Sequence[Span]) -> TriggerScore:
    """A switch is the start of a span whose label differs from the one before."""
    result = TriggerScore(seconds=sum(end - start for start, end, _ in spans))
    fired = [(change.time + change.shift, change) for change in changes if change.state != UNKNOWN]
    for number, (start, end, label) in enumerate(spans):
        during = [(time, change) for time, change in fired if start <= time < end]
        result.false.update(change.state for _, change in during if change.state != label)
        result.cues += sum(change.cue for _, change in during)
        result.right_cues += sum(change.cue and change.state == label for _, change in during)
        if number and spans[number - 1][2] != label:
            result.switches_to[label] += 1
            # Being there already, by mistake, is not following.
            delays = [(label, time - start) for time, change in during if change.state == label]
            result.followed += delays[:1]
    return result
