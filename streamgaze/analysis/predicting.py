"""A recording through the same predictor and trigger as a live source."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from streamgaze.devices import Layout
from streamgaze.formats import spreadsheet_text
from streamgaze.gaze import Gaze
from streamgaze.live import baselines
from streamgaze.live.lane import Advice
from streamgaze.models import Prediction
from streamgaze.pipeline import Predictor
from streamgaze.pipeline.triggers import UNKNOWN, Change, Trigger, TriggerSettings

_LEADING = ("source", "time", "elapsed", "window", "status", "reason", "label")
_SLICE = 20_000
"""Samples pushed at a time, which bounds the predictions that are held."""


class Run:
    """``predictions`` goes through the recording once; the rest tells of what it has given."""

    def __init__(
        self,
        gaze: Gaze,
        *,
        trigger: TriggerSettings,
        baseline: baselines.BaselineSpec,
        layout: Layout,
        **predictor: Any,
    ) -> None:
        self.gaze = gaze
        self.predictor = Predictor(**predictor)
        baselines.apply(self.predictor, baseline, layout)
        self.trigger = Trigger(trigger.among(self.predictor.windows), self.predictor.step)
        self.changes: list[Change] = []
        self.samples_done = 0
        self._states: dict[float, Counter[str]] = {n: Counter() for n in self.predictor.windows}
        self._reasons: Counter[str] = Counter()

    def predictions(self) -> Iterator[list[tuple[Prediction, str]]]:
        """Slice by slice, each prediction with the trigger's state after it."""
        advice, gaze = Advice(self.predictor), self.gaze
        for at in range(0, len(gaze.time), _SLICE):
            made = self.predictor.push(gaze.time[at : at + _SLICE], gaze.samples[at : at + _SLICE])
            advice.give(gaze.tracker)
            self.samples_done = min(at + _SLICE, len(gaze.time))
            yield [(prediction, self._follow(prediction)) for prediction in made]

    def summary(self) -> Iterator[str]:
        for length, states in self._states.items():
            if total := states.total():
                answered = total - states[UNKNOWN]
                classes = self.predictor.model.recipe.classes if answered else ()
                shares = "".join(f", {name} {states[name] / total:.0%}" for name in classes)
                yield f"{length:g} s windows: {total:,}, answered {answered / total:.0%}{shares}"
        for reason, count in self._reasons.most_common(1):
            yield f"commonest reason for no answer ({count:,} windows): {reason}"
        if self._states[self.trigger.settings.window or 0]:
            fired = sum(change.state != UNKNOWN for change in self.changes)
            yield f"triggers from the {self.trigger.settings.window:g} s window: {fired}"

    def warnings(self) -> Iterator[str]:
        seconds = self.predictor.elapsed
        for length in (length for length, states in self._states.items() if not states):
            what = f"At {seconds:.1f} s, it" if seconds < length else "Each unbroken stretch of it"
            yield f"{what} is shorter than a window of {length:g} s, so none was classified."
        if self.predictor.baseline_remaining is not None:
            yield "It ends before the baseline is complete, so no window was read against one."

    def _follow(self, prediction: Prediction) -> str:
        self._states[prediction.window][prediction.state] += 1
        if prediction.reason:
            self._reasons[prediction.reason] += 1
        if change := self.trigger.update(prediction):
            self.changes.append(change)
        return self.trigger.state


class Table:
    """Predictions as CSV rows, with a column for each class."""

    def __init__(self, file: TextIO, classes: Sequence[str]) -> None:
        self._writer, self._classes = csv.writer(file, lineterminator="\n"), classes
        chances = [f"p_{name}" for name in classes]
        self._writer.writerow([*_LEADING, *chances, "state", "quality", "trigger"])

    def add(self, rows: Iterable[tuple[Any, str | None]]) -> None:
        """Each row is a prediction and the trigger's state. Fields that it lacks stay empty."""
        for prediction, trigger in rows:
            cells = [
                *(getattr(prediction, name, None) for name in _LEADING),
                *((prediction.probabilities or {}).get(name) for name in self._classes),
                getattr(prediction, "state", None),
                prediction.quality,
                trigger,
            ]
            self._writer.writerow(spreadsheet_text(c) if isinstance(c, str) else c for c in cells)
