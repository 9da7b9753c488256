"""What can be said of a live source at one moment."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from streamgaze.gaze import Marker, Tracker
from streamgaze.text import sentences

if TYPE_CHECKING:
    from streamgaze.models import Prediction
    from streamgaze.pipeline import Pipeline


def brief(problem: str) -> str:
    """Its first two sentences, for places that repeat it. The log has the whole of it."""
    return " ".join(sentences(problem)[:2])


@dataclass
class Status:
    """One source at one moment. Without a model, the fields from ``state`` on stay as they are."""

    source: str
    description: str
    simulated: bool
    problem: str | None
    """Why no usable gaze is arriving, and what to do."""
    silent_for: float
    rate: float | None
    """Measured from timestamps."""
    samples: int
    marker: Marker | None
    participant: str | None = None
    recording: str | None = None
    recording_problem: str | None = None
    state: str = "unknown"
    """The trigger's."""
    window: float | None = None
    """The length that drives the trigger."""
    predictions: dict[float, Prediction] = field(default_factory=dict)
    """The newest of each window length; a length is absent while its window fills."""
    cues: int = 0
    """How many the trigger has given."""
    last_cue: tuple[str, float] | None = None
    """The class of the last one, and the seconds since."""
    skipped: int = 0
    baseline: bool = False
    """Whether one is in use."""
    baseline_remaining: float | None = None
    """Seconds to go, while one is being taken."""
    baseline_waiting: str | None = None
    """Why the one being taken does not advance."""
    unfamiliar: bool = False
    advice: list[str] = field(default_factory=list)
    """All else that the experimenter should know now. Each begins with one short sentence."""

    def add_pipeline(self, pipeline: Pipeline, tracker: Tracker | None) -> None:
        """Fill the fields from ``window`` on."""
        self.window, self.skipped = pipeline.trigger.settings.window, pipeline.skipped
        self.predictions = newest = dict(pipeline.newest)
        self.baseline = pipeline.baseline is not None
        self.baseline_remaining = pipeline.baseline_remaining
        if self.baseline_remaining is not None:
            reasons = (newest[length].reason for length in sorted(newest))
            self.baseline_waiting = self.problem or next(filter(None, reasons), None)
        self.unfamiliar = pipeline.unfamiliar and bool(pipeline.model.baseline)
        self.advice = pipeline.advice(tracker or Tracker())

    @property
    def advice_beside_a_button(self) -> list[str]:
        """``advice`` for a page or a menu, where a button takes the baseline and not an option."""
        return [text.replace(": --baseline 30", "") for text in self.advice]
