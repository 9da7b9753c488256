"""The timeline of recordings as one HTML file, which needs nothing else."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from streamgaze.gaze import Floats, Gaze, Marker
from streamgaze.models import UNKNOWN, Prediction, Recipe
from streamgaze.web.server import STATIC
from streamgaze.web.traces import blink_rows, sample_rows

MAX_SAMPLE_ROWS = 150_000
"""Of all recordings together, which keeps the file under about 10 MB."""
TRACE_RATE = 60.0
_CLASSES = list(Recipe.classes)

StateStart = tuple[float, str]
"""When a state began."""


class Share(NamedTuple):
    """How the time under one marker was spent."""

    marker: str
    occurrences: int
    seconds: dict[str, float]


def write_timeline(
    path: str | os.PathLike[str],
    recordings: Iterable[tuple[str, Gaze, Sequence[Prediction]]],
    *,
    window: float | None = None,
    threshold: float = 0.5,
) -> None:
    """Write each (name, gaze, predictions). States are those of ``window``, or of the longest."""
    recordings = list(recordings)
    rate = min(TRACE_RATE, MAX_SAMPLE_ROWS / (1 + sum(gaze.duration for _, gaze, _ in recordings)))
    sections = [_section(*recording, window, threshold, rate) for recording in recordings]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).parent, STATIC]), autoescape=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("report.html").render(sections=sections)
    Path(path).write_text(page, encoding="utf-8", errors="replace")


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


def _section(
    name: str,
    gaze: Gaze,
    predictions: Sequence[Prediction],
    window: float | None,
    threshold: float,
    rate: float,
) -> dict[str, Any]:
    axis = np.cumsum(np.diff(gaze.time, prepend=gaze.time[:1]).clip(0))
    duration = float(axis.max(initial=0))
    window = window or max((prediction.window for prediction in predictions), default=0)
    leading = [prediction for prediction in predictions if prediction.window == window]
    step = float(np.median(np.diff([p.elapsed for p in leading]))) if len(leading) > 1 else 1.0
    classes = next((list(p.probabilities) for p in predictions if p.probabilities), _CLASSES)
    runs, markers = _runs(leading, step), _markers(gaze, axis)
    probability = defaultdict(list)
    for p in predictions:
        value = p.probabilities and round(p.probabilities[classes[-1]], 3)
        probability[f"{p.window:g}"].append([round(p.elapsed, 3), value])
    return {
        "name": name,
        "tracker": gaze.tracker,
        "warnings": gaze.warnings,
        "answered": np.mean([p.status == "ok" for p in leading] or [False]),
        "states": [*classes, UNKNOWN],
        "shares": time_by_marker(runs, [Marker(0, "Whole recording")], duration)
        + time_by_marker(runs, markers, duration),
        "chart": {
            "pupil_mm": gaze.tracker.pupil_mm,
            "settings": {
                "window": window,
                "threshold": threshold,
                "step": step,
                "classes": classes,
            },
            "track": {
                "probability": probability,
                "end": duration,
                "states": runs,
                "markers": [marker[:2] for marker in markers],
                "samples": sample_rows(axis, gaze.samples, rate),
                "blinks": blink_rows(axis, gaze.samples),
            },
        },
    }


def _runs(predictions: Sequence[Prediction], step: float) -> list[StateStart]:
    """A state holds until the next prediction, and lapses when that does not come."""
    runs = [(0.0, UNKNOWN)]
    following = [prediction.elapsed for prediction in predictions[1:]] + [np.inf]
    for prediction, then in zip(predictions, following):
        if prediction.state != runs[-1][1]:
            runs.append((prediction.elapsed, prediction.state))
        if then - prediction.elapsed > 1.5 * step and prediction.state != UNKNOWN:
            runs.append((prediction.elapsed + step, UNKNOWN))
    return runs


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
