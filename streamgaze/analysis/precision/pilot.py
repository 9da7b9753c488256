"""A pilot's recordings, predicted once, and the cues that any threshold would have given."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from streamgaze.analysis.prediction_table import Run
from streamgaze.analysis.trigger_scores import Span
from streamgaze.gaze import Floats
from streamgaze.models import UNKNOWN, Prediction
from streamgaze.models.dictated import DICTATED
from streamgaze.pipeline.smoothing import Smoothing, StateFilter
from streamgaze.pipeline.triggers import Change, Trigger, TriggerSettings


@dataclass
class Course:
    """How the smoothed probability ran in one recording, which no threshold changes."""

    participant: str
    seconds: float
    time: Floats
    """The ends of the trigger's windows, on the gaze's clock."""
    elapsed: Floats
    smoothed: Floats
    """Of the second class; NaN without an answer."""
    spans: list[Span]
    has_onsets: bool
    """Whether a span begins when its state does. One before a probe does not."""
    new_baselines: tuple[int, ...] = ()
    """The first window that was read against each."""
    on_target: frozenset[int] = frozenset()
    """The windows whose gaze followed a target."""

    @classmethod
    def of(cls, run: Run) -> "Course":
        """Goes through a run that has not begun."""
        assert run.rerun is not None
        window, context = run.rerun.pipeline.trigger.settings.window, run.context
        rows: list[tuple[float, float, float | None]] = []
        new_baselines, on_target, baseline = [], set(), None
        for one in (one for made in run.slices() for one in made if one.window == window):
            if one.baseline != baseline:
                new_baselines.append(len(rows))
            if one.reason == DICTATED:
                on_target.add(len(rows))
            baseline = one.baseline
            rows.append((one.time + one.shift, one.elapsed, one.smoothed))
        time, elapsed, smoothed = np.array(rows, float).reshape(-1, 3).T
        return cls(
            context.throughout()["participant"] or run.name,
            float(context.elapsed[-1]),
            time,
            elapsed,
            smoothed,
            [span for span in context.spans() if span[2] in run.classes],
            context.recording.labelling.before is None,
            tuple(new_baselines),
            frozenset(on_target),
        )

    def cues(
        self, classes: tuple[str, ...], smoothing: Smoothing, settings: TriggerSettings, step: float
    ) -> Iterator[Change]:
        """Those that a pipeline with these settings gives.

        While the trigger agrees with the state, nothing happens until the probability crosses an
        edge, so those windows are passed over.
        """
        state, trigger = StateFilter(2, smoothing), Trigger(settings, step, classes)
        edges = np.sort(
            np.add.outer(smoothing.band, [-smoothing.hysteresis, smoothing.hysteresis]), None
        )
        zone = np.where(np.isnan(self.smoothed), -1, np.searchsorted(edges, self.smoothed))
        zone[list(self.on_target)] = -2
        crossings = np.union1d(np.flatnonzero(np.diff(zone)) + 1, [*self.new_baselines, len(zone)])
        at = 0
        while at < len(zone):
            if at in self.new_baselines:
                state.reset()
                trigger.disarm(smoothing.seconds)
            chance = float(self.smoothed[at])
            decided = state.decide([1 - chance, chance]) if zone[at] >= 0 else None
            now = UNKNOWN if decided is None else classes[decided]
            where = (self.participant, float(self.time[at]), float(self.elapsed[at]))
            reason = DICTATED if at in self.on_target else None
            made = Prediction(*where, settings.window or 0, "ok", reason, None, None, now, 1)
            if (change := trigger.update(made)) and change.cue:
                yield change
            at = (
                crossings[np.searchsorted(crossings, at, "right")]
                if trigger.state == now and now in (UNKNOWN, trigger.known)
                else at + 1
            )
