"""The timeline of recordings as one HTML file, which needs nothing else."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from streamgaze.gaze import Floats, Gaze, Marker, elapsed_seconds
from streamgaze.models import UNKNOWN, Prediction
from streamgaze.reference.weights import REFERENCE
from streamgaze.text import headline
from streamgaze.web.rendering import write_page
from streamgaze.web.traces import TRACE_RATE, ChartRows, chart_settings, group_rows, traces

if TYPE_CHECKING:
    from streamgaze.pipeline import Pipeline

MAX_SAMPLE_ROWS = 150_000
"""Of all recordings together, which keeps the file under about 10 MB."""
_FILLING = "no whole window yet, at the start or after a break"
_NOT_PLAYING = "no stimulus was playing"

StateStart = tuple[float, str]
"""When a state began."""


class Share(NamedTuple):
    """How the time under one marker was spent."""

    marker: str
    occurrences: int
    seconds: dict[str, float]


class Timeline:
    """One recording's part of the report. ``add`` its predictions in order."""

    def __init__(self, name: str, gaze: Gaze, pipeline: Pipeline) -> None:
        self.name, self.gaze, self._pipeline = name, gaze, pipeline
        self.notes: list[str] = []
        """What was taken from the recording, in words."""
        self._rows: dict[str, list[list[Any]]] = defaultdict(list)
        self._charted = ChartRows(lambda kind, row: self._rows[kind].append(row))
        self._deciding: list[tuple[float, str, str | None]] = []  # elapsed, state, reason
        self._baselines: list[tuple[float, dict[str, Any] | None]] = [(0.0, None)]
        self._unreferenced: Counter[str | None] = Counter()  # answers, by why; None if it was used
        self._grouped = 0.0  # the seconds up to which other viewers' gaze is held
        self._advice = {text: text for text in pipeline.advice(gaze.tracker)}

    def add(self, predictions: Sequence[Prediction], pipeline: Pipeline) -> None:
        """``pipeline`` has just made them, and still has the settings that it used."""
        self._pipeline = pipeline
        for text in pipeline.advice(self.gaze.tracker):
            self._advice.setdefault(text, f"Noticed by {pipeline.elapsed:,.0f} s: {text}")
        if predictions and (seconds := predictions[-1].elapsed - self._grouped) > 0:
            self._rows["group"] += group_rows(pipeline, predictions[-1], seconds)
            self._grouped = predictions[-1].elapsed
        for prediction in predictions:
            self._charted.add(prediction, pipeline)
            if prediction.window == pipeline.trigger.settings.window:
                self._deciding.append((prediction.elapsed, prediction.state, prediction.reason))
                why = None if prediction.basis == REFERENCE else prediction.mismatch or _NOT_PLAYING
                self._unreferenced[why] += prediction.status == "ok"
            if prediction.status == "ok" and prediction.baseline != self._baselines[-1][1]:
                self._baselines.append((prediction.elapsed, prediction.baseline))

    def section(self, rate: float) -> dict[str, Any]:
        """What the template shows, with the gaze at no more than ``rate`` rows a second."""
        gaze, settings = self.gaze, chart_settings(self._pipeline)
        axis = np.maximum.accumulate(elapsed_seconds(gaze.time))
        duration, markers = float(axis.max(initial=0)), _markers(gaze, axis)
        runs, unknown = _runs(self._deciding, self._pipeline.step, duration)
        track = {kind: self._rows[kind] for kind in (*ChartRows.KINDS, "group")} | {
            "states": runs,
            "markers": [marker[:2] for marker in markers],
            "end": duration,
            **traces(axis, gaze.samples, gaze.tracker, rate),
        }
        return {
            "name": self.name,
            "title": self._pipeline.participant or self.name,
            "simulated": gaze.tracker.simulated,
            "facts": self._facts(duration, sum(unknown.values())),
            "notes": [f"{note[:1].upper()}{note[1:].rstrip('.')}." for note in self.notes],
            "warnings": [*gaze.warnings, *self._advice.values()],
            "states": {name: at for at, name in enumerate(settings["classes"])} | {UNKNOWN: -1},
            "shares": time_by_marker(runs, [Marker(0, "Whole recording")], duration)
            + time_by_marker(runs, markers, duration),
            "unknown": sorted(unknown.items(), key=lambda item: -item[1]),
            "chart": {"settings": settings, "track": track},
        }

    def _facts(self, duration: float, unknown: float) -> dict[str, str]:
        pipeline, model = self._pipeline, self._pipeline.model
        owner = f", the personal model of {model.participant}" if model.participant else ""
        baselines = [
            f"{values['seconds']:g} s long, used from {since:.0f} s"
            if values
            else f"none from {since:.0f} s"
            for since, values in self._baselines[1:]
        ]
        return {
            "Recording": self.name,
            **({"Recorded": self.gaze.date.replace("T", " ")} if self.gaze.date else {}),
            "Wearer": pipeline.participant or "not named",
            "Tracker": self.gaze.tracker.name,
            "Length": f"{duration:,.1f} s",
            "State known": f"{1 - unknown / duration if duration else 0:.0%} of the time",
            "Model": f"{model.name}{owner} ({model.sha256[:12]})",
            "State from": f"{pipeline.trigger.settings.window:g} s windows, "
            f"smoothed over {pipeline.smoothing.seconds:g} s",
            "Baseline": "; ".join(baselines) or "none",
            "Reference": self._reference(),
            "Cues": f"{len(self._rows['cues']):,}",
        }

    def _reference(self) -> str:
        if not (name := self._pipeline.settings.get("reference")):
            return "none"
        answers = self._unreferenced
        whys = [why for why, count in answers.most_common() if why and count]
        used = f"{name}, used in {answers[None] / max(answers.total(), 1):.0%} of answers"
        return f"{used}; otherwise mostly: {whys[0]}" if whys else used


def write_timeline(
    path: str | os.PathLike[str], timelines: Sequence[Timeline], command: str | None = None
) -> None:
    """Write the report of these recordings. ``command`` is the one that asked for it."""
    seconds = sum(timeline.gaze.duration for timeline in timelines)
    rate = min(TRACE_RATE, MAX_SAMPLE_ROWS / (1 + seconds))
    sections = [timeline.section(rate) for timeline in timelines]
    write_page(path, "recordings.html", sections=sections, command=command)


def time_by_marker(runs: list[StateStart], markers: list[Marker], duration: float) -> list[Share]:
    """Seconds in each state, from each marker to the next of its stream or to the end."""
    starts = np.array([start for start, _ in runs] + [max(duration, runs[-1][0])])
    spent = {
        state: np.cumsum([0, *np.diff(starts) * [other == state for _, other in runs]])
        for state in {state for _, state in runs}
    }
    spans: dict[str, list[tuple[float, float]]] = defaultdict(list)
    following: dict[str, tuple[float, float]] = {}
    for time, label, stream in reversed(markers):
        start, end = following.get(stream, (duration, duration))
        following[stream] = (time, start if time < start else end)  # tied markers share a span
        spans[label].append(following[stream])
    return [
        Share(
            label,
            occurrences,
            {s: float(np.diff(np.interp(spans[label], starts, spent[s])).sum()) for s in spent},
        )
        for label, occurrences in Counter(marker.label for marker in markers).items()
    ]


def _runs(
    deciding: list[tuple[float, str, str | None]], step: float, duration: float
) -> tuple[list[StateStart], dict[str, float]]:
    """When each state began, and the seconds without one by reason.

    A state holds until the next prediction, and lapses when that does not come.
    """
    moments: list[tuple[float, str, str | None]] = [(0.0, UNKNOWN, _FILLING)]
    following = [elapsed for elapsed, _, _ in deciding[1:]] + [duration]
    for (elapsed, state, reason), then in zip(deciding, following):
        moments.append((elapsed, state, headline(reason or "undecided")))
        if then - elapsed > 1.5 * step:
            moments.append((elapsed + step, UNKNOWN, _FILLING))
    moments = [moment for moment in moments if moment[0] <= duration]
    runs: list[StateStart] = []
    unknown: dict[str, float] = defaultdict(float)
    for (start, state, reason), end in zip(moments, [*(m[0] for m in moments[1:]), duration]):
        if not runs or state != runs[-1][1]:
            runs.append((start, state))
        if state == UNKNOWN:
            unknown[str(reason)] += end - start
    return runs, unknown


def _markers(gaze: Gaze, axis: Floats) -> list[Marker]:
    """The experiment's markers on the chart's axis; with none, the label column's changes."""
    markers = [marker for marker in gaze.markers if not marker.is_ours]
    if not len(axis):
        return []
    if not markers and gaze.labels is not None and gaze.labels.any():
        changes = np.flatnonzero(np.append(True, gaze.labels[1:] != gaze.labels[:-1]))
        return [Marker(float(axis[at]), str(gaze.labels[at]) or "(no label)") for at in changes]
    order = np.argsort(gaze.time, kind="stable")
    places = np.interp([marker.time for marker in markers], gaze.time[order], axis[order])
    placed = [marker._replace(time=at) for marker, at in zip(markers, places.tolist())]
    return sorted(placed, key=lambda marker: marker.time)
