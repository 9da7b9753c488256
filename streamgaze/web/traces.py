"""Gaze and settings as the charts take them, on a time axis that never steps back."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamgaze.gaze import CHANNELS, MAX_GAP, Floats, Tracker
from streamgaze.models import Prediction
from streamgaze.pipeline import Pipeline
from streamgaze.windows import Preprocessing, WindowBuffer

TRACE_RATE = 60.0
"""The most rows of gaze a second that a chart is given."""
_BLINK_WINDOW = MAX_GAP - 1
_COARSE = Preprocessing(rate=1)  # blinks are found before resampling


class ChartRows:
    """Turns one source's predictions into the rows of a track, and calls ``keep(kind, row)``."""

    KINDS = ("windows", "smoothed", "states", "thresholds", "cues")

    def __init__(self, keep: Callable[[str, list[Any]], object]) -> None:
        self._keep = keep
        self._steps: dict[str, object] = {}

    def add(self, prediction: Prediction, pipeline: Pipeline) -> None:
        time, chances = round(prediction.elapsed, 3), prediction.probabilities
        classes, smoothed = pipeline.model.recipe.classes, prediction.smoothed
        self._keep("windows", [time, chances and round(chances[classes[-1]], 3), prediction.window])
        if prediction.window == pipeline.trigger.settings.window:
            self._keep("smoothed", [time, smoothed and round(smoothed, 3)])
            self._step("states", time, prediction.state)
        if prediction.cue:
            self._keep("cues", [time])
        if len(classes) == 2:  # no one threshold decides among more
            since = time if "thresholds" in self._steps else 0
            self._step("thresholds", since, *pipeline.smoothing.band)

    def _step(self, kind: str, time: float, *values: object) -> None:
        if values != self._steps.get(kind):
            self._steps[kind] = values
            self._keep(kind, [time, *values])


def chart_settings(pipeline: Pipeline) -> dict[str, Any]:
    return {
        "classes": pipeline.model.recipe.classes,
        "window": pipeline.trigger.settings.window,
        "step": pipeline.step,
    }


def traces(axis: Floats, samples: Floats, tracker: Tracker, rate: float) -> dict[str, Any]:
    """The part of a chart's track that shows the gaze, at no more than ``rate`` rows a second."""
    return {
        "samples": _sample_rows(axis, samples, rate),
        "blinks": blink_rows(axis, samples),
        "pupil_mm": tracker.pupil_mm,
    }


def group_rows(pipeline: Pipeline, latest: Prediction, seconds: float) -> list[list[float | None]]:
    """Where the middle half of the other viewers looked, in so many seconds up to ``latest``.

    A row holds the time, and the lower and upper quartile of x and then of y.
    """
    end = latest.time + latest.shift
    if (group := pipeline.group_gaze(end - seconds, end)) is None:
        return []
    ordered = np.sort(group.positions, axis=0)  # viewers who were lost come last
    last = np.maximum(np.isfinite(ordered).sum(axis=0, keepdims=True) - 1, 0)
    low, high = (np.take_along_axis(ordered, at, 0)[0] for at in (last // 4, last - last // 4))
    edges = np.stack([low, high], axis=-1).reshape(-1, 4)
    return _sample_rows(group.time - end + latest.elapsed, edges, TRACE_RATE)


def _sample_rows(axis: Floats, samples: Floats, rate: float) -> list[list[float | None]]:
    """Time and values, with None for what is missing."""
    _, kept = np.unique(np.floor(axis * rate), return_index=True)
    rows = np.column_stack([axis[kept].round(3), samples[kept].round(2)])
    return np.where(np.isfinite(rows), rows, None).tolist()  # type: ignore[call-overload]


def blink_rows(axis: Floats, samples: Floats) -> list[list[float]]:
    """The start and end of each blink, found as they are for a model."""
    if not len(axis):
        return []
    breaks = np.flatnonzero(np.diff(axis) > MAX_GAP) + 1
    blinks = []
    for time, values in zip(np.split(axis, breaks), np.split(samples, breaks)):
        buffer = WindowBuffer(_BLINK_WINDOW, _BLINK_WINDOW, _COARSE)
        windows = buffer.push(time, values)
        windows += buffer.push([time[-1] + _BLINK_WINDOW], np.full((1, len(CHANNELS)), np.nan))
        for window in windows:
            blinks += (window.blinks + window.time - window.length).round(3).tolist()
    return blinks
