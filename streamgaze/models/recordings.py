"""Labelling a whole recording: from samples to a clean trace, its segments and a prediction."""

import json
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from streamgaze.errors import StreamgazeError
from streamgaze.features.inputs import FROZEN, LOW_QUALITY, LOW_RATE, MIN_SOURCE_RATE
from streamgaze.gaze import Floats, Gaze
from streamgaze.models.model import Model
from streamgaze.models.prediction import UNKNOWN
from streamgaze.models.recipe import ANGLES, Recipe
from streamgaze.windows import Window, WindowBuffer
from streamgaze.windows.filling import bridge

SMOOTHING = 0.004
"""Seconds: the deviation of a Gaussian that is 3 dB down at 33 Hz."""
OUTLIER_Z = 2.5
TOO_SHORT = "shorter than one segment"


class CleanTrace(NamedTuple):
    """A recording, evenly sampled. Unless there is a ``reason``, its angles have no holes."""

    samples: Floats
    quality: float
    reason: str | None


@dataclass
class RecordingPrediction:
    source: str
    status: str
    reason: str | None
    label: str | None
    """The most probable class; for a model of several labels, each that is likely, joined by |."""
    probabilities: dict[str, float] | None
    quality: float

    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict())


def predict_recording(
    model: Model, gaze: Gaze, source: str = "", device: str = "auto"
) -> RecordingPrediction:
    """A probability for each label of an HTCE model."""
    import torch

    from streamgaze.models.engine import full_precision, pick_device

    recipe = model.recipe
    if not recipe.whole_recording:
        raise StreamgazeError(f"{model.name} classifies windows. Use it through a Predictor.")
    samples, quality, reason = make_trace(gaze.time, gaze.samples, recipe)
    if reason is not None:
        return RecordingPrediction(source, UNKNOWN, reason, None, None, round(quality, 4))
    place = pick_device(device)
    segments = torch.from_numpy(signals(samples[segment_rows(len(samples), recipe)]))
    with full_precision(place):
        logits = model.network(recipe.windows[0]).to(place)(segments[None].to(place))
    chances = label_probabilities(logits.cpu().numpy(), recipe)[0]
    given = chances >= (0.5 if recipe.options["multilabel"] else chances.max())
    label = "|".join(name for name, likely in zip(recipe.classes, given) if likely)
    probabilities = dict(zip(recipe.classes, chances.tolist()))
    return RecordingPrediction(source, "ok", None, label, probabilities, round(quality, 4))


def label_probabilities(logits: NDArray[np.floating], recipe: Recipe) -> Floats:
    """Each label has a sigmoid of its own. Classes that exclude each other are scaled to sum 1."""
    chances = expit(logits.astype(float))
    return chances if recipe.options["multilabel"] else chances / chances.sum(-1, keepdims=True)


def cut_all(buffer: WindowBuffer, time: Floats, samples: Floats) -> list[Window]:
    """Every window of samples that have ended, including one that ends where they do."""
    if len(time) < 2:
        return []
    closing = time[-1] + min(2 * np.median(np.diff(time[-100:])), 0.1)
    return buffer.push(time, samples) + buffer.push([closing], np.full((1, 6), np.nan))


def make_trace(time: Floats, samples: Floats, recipe: Recipe, skip: float = 0) -> CleanTrace:
    """Resample, remove blinks and outliers, join up what is left, and smooth."""
    from scipy.ndimage import gaussian_filter1d

    settings = recipe.preprocessing
    seconds = cut_all(WindowBuffer(1, 1, settings, skip), time, samples)
    trace = np.concatenate([np.empty((0, 6)), *(second.samples for second in seconds)])
    quality = float(np.mean([second.quality for second in seconds] or 0))
    if len(trace) < recipe.options["segment_length"]:
        return CleanTrace(trace, quality, TOO_SHORT)
    if quality and np.median([second.source_rate for second in seconds]) < MIN_SOURCE_RATE:
        return CleanTrace(trace, quality, LOW_RATE)
    if np.isfinite(trace[:, ANGLES]).all(axis=1).mean() <= settings.min_valid:
        return CleanTrace(trace, quality, LOW_QUALITY)
    if np.mean([second.frozen for second in seconds]) > 0.9:
        return CleanTrace(trace, quality, FROZEN)
    for column in ANGLES:
        series = trace[:, column].copy()
        series[np.abs(series - np.nanmean(series)) > OUTLIER_Z * np.nanstd(series)] = np.nan
        bridge(series, len(series))
        trace[:, column] = gaussian_filter1d(series, SMOOTHING * settings.rate)
    return CleanTrace(trace, quality, None)


def segment_rows(
    samples: int, recipe: Recipe, rng: np.random.Generator | None = None
) -> NDArray[np.int64]:
    """(segments, length) rows of a trace: at random for training, else evenly spaced."""
    count, length = recipe.options["segments"], recipe.options["segment_length"]
    last = samples - length
    starts = rng.integers(0, last + 1, count) if rng else np.linspace(0, last, count).astype(int)
    return starts[:, None] + np.arange(length)


def signals(segments: NDArray[np.floating]) -> NDArray[np.float32]:
    """(..., 12, time) network input, as in ``SIGNALS``, from (..., time, 6) samples."""
    angles = segments[..., ANGLES].swapaxes(-1, -2).astype(np.float32)
    velocities = np.gradient(angles, axis=-1)
    return np.concatenate([angles, velocities, np.gradient(velocities, axis=-1)], axis=-2)
