"""A study cut into examples for one recipe: windows, or whole trials for an HTCE model."""

import hashlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgaze.errors import StreamgazeError
from streamgaze.features import encode
from streamgaze.features.images import FACTOR_SHAPE
from streamgaze.gaze import Floats, Tracker
from streamgaze.models import Recipe
from streamgaze.models.recordings import cut_all, make_trace, segment_rows, signals
from streamgaze.probes.cutting import windows_until
from streamgaze.training.examples import Examples, Indices, Singles
from streamgaze.training.head_movement import emulate
from streamgaze.training.rendering import Setup, render
from streamgaze.training.settings import Settings
from streamgaze.training.study import Study, Trial
from streamgaze.training.weighting import dataset_shares
from streamgaze.windows import Window, WindowBuffer

MAX_WINDOWS = 300_000
CACHE_BYTES = 1e9
"""The most that image factors may take; a quarter of that beside the gaze for EMULATE."""
CONFOUNDS = {"mean position": [0, 1], "mean pupil": [2], "lost signal": [3]}
"""What a set-up can give away by itself, as columns of ``Dataset.confounds``."""
PIECE_SECONDS = 44.0
"""A long trial of events meets another simulated tracker this often."""


class Cut(NamedTuple):
    """Everything that decides what a dataset holds. ``recipe`` has one window length."""

    recipe: Recipe
    step: float | None = None
    skip: float = 0.0
    keep_gaze: bool = False
    """EMULATE needs the gaze of each window, besides its factors and features."""
    renderings: int = 0
    """Of trials of events in the weightiest data set, for training; fewer of the others."""
    weights: tuple[tuple[str, float], ...] = ()
    seed: int = 0

    @classmethod
    def of(cls, recipe: Recipe, settings: Settings) -> "Cut":
        """What training with these settings needs."""
        cut = cls(recipe, settings.step, settings.skip, bool(settings.preset))
        if not settings.by_committee:
            return cut
        weights = tuple(settings.weights.items())
        return cut._replace(renderings=settings.renderings, weights=weights, seed=settings.seed)


@dataclass
class Windows:
    recipe: Recipe
    features: Singles
    factors: Singles | None
    """None where gaze is kept instead, which takes less memory, and factorised when needed."""
    windows: list[Window] = field(default_factory=list)
    trackers: list[Tracker] = field(default_factory=list)

    def take(
        self, rows: Indices, rng: np.random.Generator | None, preset: str | None
    ) -> tuple[Singles, Singles]:
        if preset is None:
            return self._factors(rows), self.features[rows]
        turned = self.turned(rows, preset, rng)
        factors, features, reasons = _encode(turned, self.recipe)
        # A window that the turn has spoilt is used as it was recorded.
        spoilt = np.array([reason is not None for reason in reasons])
        factors[spoilt], features[spoilt] = self.take(rows[spoilt], rng, None)
        return factors, features

    def turned(self, rows: Indices, preset: str, rng: np.random.Generator | None) -> list[Window]:
        turned = []
        for row in rows:
            window = self.windows[row]
            time = np.arange(len(window.samples)) / window.rate + window.elapsed - window.length
            samples = _turn(time, window.samples, preset, rng, self.trackers[row], row)
            turned.append(replace(window, samples=samples))
        return turned

    def _factors(self, rows: Indices) -> Singles:
        if self.factors is not None:
            return self.factors[rows]
        windows = [_as_type(self.windows[row], np.float64) for row in rows]
        return _encode(windows, self._images)[0]

    @cached_property
    def _images(self) -> Recipe:
        return replace(self.recipe, inputs=replace(self.recipe.inputs, features=()))


@dataclass
class Traces:
    recipe: Recipe
    traces: list[Singles]
    trackers: list[Tracker]

    def take(
        self, rows: Indices, rng: np.random.Generator | None, preset: str | None
    ) -> tuple[Singles, Singles]:
        segments = []
        for row in rows:
            places = segment_rows(len(self.traces[row]), self.recipe, rng)
            samples = self.traces[row][places.ravel()]
            if preset is not None:
                time = places.ravel() / self.recipe.preprocessing.rate
                turned = _turn(time, samples, preset, rng, self.trackers[row], row)
                samples = np.where(np.isnan(turned), samples, turned)
            segments.append(samples.reshape(*places.shape, 6))
        return signals(np.array(segments)), np.zeros((len(rows), 0), np.float32)


@dataclass
class Dataset:
    """A row for each example, answerable or not."""

    study: Study
    """Without its gaze."""
    recipe: Recipe
    trial: Indices
    end: Floats
    """Where the example ends, on its recording's clock."""
    reasons: NDArray[np.object_]
    """Why a model would not answer; empty where it would."""
    targets: Singles
    confounds: Floats
    inputs: Windows | Traces
    variants: "Dataset | None" = None
    """The same trials through many simulated trackers, in a study of events."""

    @property
    def for_training(self) -> "Dataset":
        return self.variants or self

    @property
    def features(self) -> Singles:
        if isinstance(self.inputs, Windows):
            return self.inputs.features
        return np.zeros((len(self.trial), 0), np.float32)

    @cached_property
    def labels(self) -> Indices:
        """The index of each example's class."""
        return self.targets.argmax(axis=1)

    def imaged(self, rows: Indices) -> Indices:
        """Those of ``rows`` whose images can be had: of variants, the first rendering's."""
        assert isinstance(self.inputs, Windows)
        return rows[rows < len(self.inputs.windows)] if self.inputs.factors is None else rows

    def moved(self, rows: Indices, preset: str, rng: np.random.Generator) -> Singles:
        """The features of those rows under a new head movement each."""
        assert isinstance(self.inputs, Windows)
        recipe = _without_images(self.recipe)
        features = self.features[rows]
        for some in np.array_split(np.arange(len(rows)), len(rows) // 256 + 1):
            _, found, reasons = _encode(self.inputs.turned(rows[some], preset, rng), recipe)
            whole = np.array([reason is None for reason in reasons])
            features[some[whole]] = found[whole]
        return features

    def rows(self, trials: Indices) -> Indices:
        """The answerable examples of those trials."""
        return np.flatnonzero(np.isin(self.trial, trials) & (self.reasons == ""))

    def examples(self, rows: Indices, preset: str | None = None) -> Examples:
        """Those rows. With a preset, a head moves: afresh in training, else always alike."""
        return Examples(
            lambda some, rng: self.inputs.take(rows[some], rng, preset),
            self.targets[rows],
            images=not self.recipe.whole_recording,
            costly=preset is not None,
        )


def digest(study: Study) -> str:
    """A hash of everything in a study that can change a result."""
    found = hashlib.sha256()
    for trial in study.trials:
        found.update(repr((trial.participant, trial.labels, trial.group, trial.tracker)).encode())
        found.update(repr((trial.task, trial.dataset, trial.probe)).encode())
        for viewing in trial.viewings:
            found.update(viewing.stimulus.encode() + viewing.times.tobytes())
        found.update(trial.opening.samples.tobytes() if trial.opening else b"")
        found.update(trial.time.tobytes())
        found.update(trial.samples.tobytes())
    return found.hexdigest()


def make_dataset(study: Study, cut: Cut) -> Dataset:
    """The examples of every trial as it was recorded, and for a study of events its variants."""
    light = study.without_gaze()
    if cut.recipe.whole_recording:
        return _assemble(light, cut.recipe, *_traces(study, cut))
    dataset = _assemble(light, cut.recipe, *_windows(study, cut))
    if cut.renderings and any(trial.scanpath for trial in study.trials):
        dataset.variants = _assemble(light, cut.recipe, *_variants(study, cut))
    return dataset


class _Example(NamedTuple):
    trial: int
    end: float
    reason: str | None
    confounds: list[float]


def _assemble(
    study: Study, recipe: Recipe, table: list[_Example], inputs: Windows | Traces
) -> Dataset:
    trial = np.array([row.trial for row in table], np.int64)
    return Dataset(
        study,
        recipe,
        trial,
        np.array([row.end for row in table]),
        np.array([row.reason or "" for row in table], object),
        study.truth(recipe.classes)[trial].astype(np.float32),
        np.array([row.confounds for row in table]).reshape(-1, 4),
        inputs,
    )


def _traces(study: Study, cut: Cut) -> tuple[list[_Example], Traces]:
    table, traces = [], Traces(cut.recipe, [], [trial.tracker for trial in study.trials])
    for index, trial in enumerate(study.trials):
        samples, quality, reason = make_trace(
            trial.time, trial.samples.astype(float), cut.recipe, cut.skip
        )
        table.append(_Example(index, float(trial.time[-1]), reason, _confounds(samples, quality)))
        traces.traces.append(samples.astype(np.float32))
    return table, traces


def _windows(study: Study, cut: Cut) -> tuple[list[_Example], Windows]:
    recipe, (length,) = cut.recipe, cut.recipe.windows
    step = cut.step or length
    kept = _room_for_windows(study, cut, step)
    encoded = recipe if kept.factors is not None else _without_images(recipe)
    table: list[_Example] = []
    for index, trial in enumerate(study.trials):
        time, samples = trial.time, trial.samples.astype(float)
        if trial.probe:
            span = trial.probe.start + cut.skip, trial.probe.time
            windows = windows_until(time, samples, span, length, step, recipe.preprocessing)
        else:
            buffer = WindowBuffer(length, step, recipe.preprocessing, cut.skip)
            windows = cut_all(buffer, time, samples)
        rows = slice(len(table), len(table) + len(windows))
        factors, kept.features[rows], reasons = _encode(windows, encoded)
        for window, reason in zip(windows, reasons):
            table.append(
                _Example(index, window.time, reason, _confounds(window.samples, window.quality))
            )
        if kept.factors is not None:
            kept.factors[rows] = factors
        if kept.factors is None or cut.keep_gaze:
            kept.windows += [_as_type(window, np.float32) for window in windows]
            kept.trackers += [trial.tracker] * len(windows)
    kept.features = kept.features[: len(table)]
    kept.factors = None if kept.factors is None else kept.factors[: len(table)]
    return table, kept


def _variants(study: Study, cut: Cut) -> tuple[list[_Example], Windows]:
    recipe, (length,) = _without_images(cut.recipe), cut.recipe.windows
    shares = dataset_shares(study, dict(cut.weights))
    counts = np.ceil(cut.renderings * shares / shares.max())
    table, features, first = [], [np.zeros((0, len(recipe.inputs.features)), np.float32)], []
    for number in range(cut.renderings):
        for index, trial in enumerate(study.trials):
            if number >= (counts[index] if trial.scanpath else 1):
                continue
            random = np.random.default_rng([cut.seed, number, index])
            for time, samples in _pieces(trial, cut.skip, length, random):
                skip = random.uniform(0, np.clip(time[-1] - time[0] - length - 0.1, 0, length / 2))
                buffer = WindowBuffer(
                    length, max(cut.step or 0, length), recipe.preprocessing, skip
                )
                windows = cut_all(buffer, time, samples)
                _, found, reasons = _encode(windows, recipe)
                features.append(found)
                table += [_Example(index, w.time, r, []) for w, r in zip(windows, reasons)]
                if number == 0:
                    first += [_as_type(window, np.float32) for window in windows]
    return table, Windows(cut.recipe, np.concatenate(features), None, first)


def _pieces(
    trial: Trial, skip: float, length: float, random: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """A trial of events through random trackers. One of samples is given as it is."""
    start, end = trial.time[0] + skip, trial.time[-1] + 1 / Setup.rate
    if end - start < length - 0.01:
        return
    if trial.scanpath is None:
        late = np.argmax(trial.time >= start)
        yield trial.time[late:], trial.samples[late:].astype(float)
        return
    edges = np.linspace(
        start, end, max(1, round((end - start) / max(PIECE_SECONDS, 5 * length))) + 1
    )
    for begin, finish in itertools.pairwise(edges):
        part, setup = trial.scanpath.between(begin, finish), Setup.draw(random)
        if len(part.fixations):
            yield render(part, begin, finish, setup, random)


def _without_images(recipe: Recipe) -> Recipe:
    return replace(recipe, inputs=replace(recipe.inputs, algorithms=()))


def _room_for_windows(study: Study, cut: Cut, step: float) -> Windows:
    inputs, (length,) = cut.recipe.inputs, cut.recipe.windows
    seconds = np.array([trial.seconds for trial in study.trials]) + 0.1
    expected = int(np.sum(((seconds - cut.skip - length) // step + 1).clip(min=0)))
    if expected > MAX_WINDOWS:
        raise StreamgazeError(
            f"That makes about {expected:,} windows, and the limit is {MAX_WINDOWS:,}. Use a "
            "longer --step: windows that overlap add little."
        )
    # Gaps can make more than expected. Memory is only used where it is written.
    room = int(np.sum(seconds // min(step, length) + 1))
    shape = (len(inputs.images), *FACTOR_SHAPE)
    cached = 4 * expected * math.prod(shape) <= CACHE_BYTES / (4 if cut.keep_gaze else 1)
    cached &= not cut.renderings  # a committee looks at few of the images
    return Windows(
        cut.recipe,
        np.zeros((room, len(inputs.features)), np.float32),
        np.zeros((room, *shape), np.float32) if cached else None,
    )


def _as_type(window: Window, kind: type) -> Window:
    return replace(window, samples=window.samples.astype(kind))


def _encode(windows: list[Window], recipe: Recipe) -> tuple[Singles, Singles, list[str | None]]:
    return encode(windows, recipe.inputs, recipe.preprocessing.min_valid)


def _turn(
    time: Floats,
    samples: NDArray[np.floating],
    preset: str,
    rng: np.random.Generator | None,
    tracker: Tracker,
    row: int,
) -> Floats:
    return emulate(
        time,
        samples.astype(float),
        preset,
        seed=rng or row,
        head_mounted=tracker.head_mounted,
        distance=tracker.distance,
        start=0.0,
    )


def _confounds(samples: Floats, quality: float) -> list[float]:
    """Mean position, mean pupil size and the lost share."""
    eyes = samples.reshape(-1, 3).T
    known = np.isfinite(eyes)
    means = np.where(known, eyes, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    return [*means, 1 - quality]
