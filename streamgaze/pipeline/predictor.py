"""Samples in, predictions out: the one path for live use, files and evaluation."""

import logging
import math
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from streamgaze.errors import StreamgazeError
from streamgaze.features import encode
from streamgaze.models.model import Model, load_model
from streamgaze.models.prediction import Prediction
from streamgaze.models.recipe import plain_length
from streamgaze.pipeline.baseline import Baseline, BaselineCollector
from streamgaze.pipeline.familiarity import Familiarity
from streamgaze.pipeline.smoothing import Smoothing, StateFilter
from streamgaze.windows import Window, WindowBuffer
from streamgaze.windows.buffer import as_arrays

if TYPE_CHECKING:
    from streamgaze.models.engine import Engine

log = logging.getLogger(__name__)

_BATCH = 64
_SMOOTHING = Smoothing()


class _Answer(NamedTuple):
    reason: str | None
    logits: list[float]
    features: list[float]


class Predictor:
    """Classifies the sliding windows of one source.

    It owns no thread and no clock, so a recording gives the predictions that it gave live.
    ``windows`` defaults to every length that the model has. ``baseline`` is a ``Baseline``, or
    the number of seconds from the first sample to take one from.
    """

    def __init__(
        self,
        model: Model | str | os.PathLike[str] = "default",
        windows: Iterable[float] | float | None = None,
        step: float = 0.25,
        device: str = "auto",
        *,
        source: str = "",
        smoothing: Smoothing = _SMOOTHING,
        baseline: Baseline | float | None = None,
        participant: str | None = None,
    ) -> None:
        self.model = model = load_model(model)
        if model.recipe.whole_recording:
            raise StreamgazeError(
                f"{model.name} is an {model.recipe.arch.upper()} model, which labels a whole "
                "recording and not windows as they come. Record, then use `streamgaze predict`."
            )
        if isinstance(windows, int | float):
            windows = [windows]
        self.windows = tuple(sorted(set(map(plain_length, windows or model.recipe.windows))))
        for length in self.windows:
            model.require(length)
        if model.participant is not None and model.participant != participant:
            log.warning(
                "%s is the personal model of %s, and may be wrong for %s.",
                model.name,
                model.participant,
                participant or "anyone else (name who is wearing the tracker with --participant)",
            )
        self.step, self.device, self.source, self.participant = step, device, source, participant
        self.skipped = 0
        """Stale windows left unclassified by ``push_together(newest_only=True)``."""
        self.last_windows: dict[float, Window] = {}
        self.baseline: Baseline | None = None
        self._buffers = [WindowBuffer(n, step, model.recipe.preprocessing) for n in self.windows]
        self._filters = {n: StateFilter(len(model.recipe.classes), smoothing) for n in self.windows}
        self._familiarity = Familiarity(model, step)
        self._collector: BaselineCollector | None = None
        self._segment, self._resets = 0, 0
        if isinstance(baseline, Baseline):
            baseline.check(model, self.windows, participant)
            self.baseline = baseline
        elif baseline is not None:
            self.start_baseline(baseline)

        from streamgaze.models.engine import engine_for

        self._engines = {length: engine_for(model, length, device) for length in self.windows}

    def push(self, time: ArrayLike, samples: ArrayLike) -> list[Prediction]:
        """Add ``time`` (n,) and ``samples`` (n, 6), and classify the windows they complete."""
        time, samples = as_arrays(time, samples)
        # A slice holds about two batches even of a slow tracker, which bounds the memory.
        size = max(256, round(8 * _BATCH * 30 * self.step))
        return [
            prediction
            for at in range(0, len(time), size)
            for prediction in push_together(
                [(self, time[at : at + size], samples[at : at + size])]
            )[0]
        ]

    def warm(self) -> None:
        """Load the kernels and run each network once, so that the first window is on time."""
        time = np.arange(0, max(self.windows) + 0.5, 0.01)
        samples = 4 + np.sin(time[:, None] * np.arange(1, 7))
        for length, engine in self._engines.items():
            buffer = WindowBuffer(length, 100, self.model.recipe.preprocessing)
            _classify(self.model, engine, buffer.push(time, samples))

    def reset(self) -> None:
        """After an outage: clear the state, and wait for a whole window of new samples."""
        self._resets += 1
        for buffer in self._buffers:
            buffer.reset()

    @property
    def elapsed(self) -> float:
        """Seconds from the first sample to the latest."""
        return self._buffers[0].elapsed

    @property
    def due(self) -> float:
        """The source time before which no sample completes a window, bar a clock jump."""
        return min(buffer.due for buffer in self._buffers)

    @property
    def dropped(self) -> int:
        """Samples left out because their time was repeated, late or not a number."""
        return self._buffers[0].dropped

    @property
    def unfamiliar(self) -> bool:
        """Whether recent gaze is unlike the training data, with no baseline to read it by."""
        return self.baseline is None and self._collector is None and self._familiarity.unfamiliar

    @property
    def baseline_remaining(self) -> float | None:
        """Seconds until the baseline is complete, or None when none is being taken."""
        return self._collector.remaining(self.elapsed) if self._collector else None

    def start_baseline(self, seconds: float = 30) -> None:
        """Take the coming ``seconds`` as the baseline, in place of any earlier one."""
        start = self.elapsed
        self._collector = BaselineCollector(self.model, self.windows, self.step, start, seconds)
        self.baseline = None

    def take_baseline(self, time: ArrayLike, samples: ArrayLike) -> Baseline:
        """Take a whole recording as the baseline."""
        time, samples = as_arrays(time, samples)
        other = Predictor(
            self.model, self.windows, self.step, self.device, participant=self.model.participant
        )
        windows = other._cut(time, samples)
        seconds = other.elapsed
        collector = BaselineCollector(self.model, self.windows, self.step, 0, seconds)
        for length, engine in self._engines.items():
            own = [window for window in windows if window.length == length]
            for window, answer in zip(own, _classify(self.model, engine, own)):
                if answer.reason is None:
                    collector.add(window.elapsed, length, answer.logits[1] - answer.logits[0])
        if collector.remaining(seconds) > 0:
            raise StreamgazeError(
                "Under half of the baseline recording has a usable signal. Record it again."
            )
        self.baseline, self._collector = collector.result(self.model, self.participant), None
        return self.baseline

    def _cut(self, time: ArrayLike, samples: ArrayLike) -> list[Window]:
        windows = [window for buffer in self._buffers for window in buffer.push(time, samples)]
        windows.sort(key=lambda window: (window.elapsed, window.length))
        segment = self._buffers[0].segment
        if segment > self._segment:
            if not self._resets:
                log.warning(
                    "%s: the clock jumped or the samples paused, so a new segment starts. "
                    "Predictions go on after one full window.",
                    self.source or "gaze",
                )
            self._segment, self._resets = segment, 0
        return windows

    def _conclude(self, window: Window, answer: _Answer) -> Prediction:
        length, logits = window.length, answer.logits
        state, previous = self._filters[length], self.last_windows.get(length)
        if previous is not None and previous.segment != window.segment:
            state.reset()
        self.last_windows[length] = window
        where = (self.source, window.time, window.elapsed, length)
        quality = round(window.quality, 4)
        if answer.reason is not None:
            return Prediction.unknown(*where, answer.reason, quality)
        if length == self.windows[-1]:
            self._familiarity.push(answer.features)
        if self._collector is not None:
            self._collect(self._collector, window, logits[1] - logits[0])
        if self.baseline is not None:
            logits = [0.0, self.baseline.adjust(self.model, length, logits[1] - logits[0])]
        top = max(logits)
        odds = [math.exp(logit - top) for logit in logits]
        total = sum(odds)
        probabilities = [value / total for value in odds]
        classes = self.model.recipe.classes
        return Prediction(
            *where,
            "ok",
            None,
            classes[logits.index(top)],
            dict(zip(classes, probabilities)),
            classes[state.push(window.elapsed, probabilities)],
            quality,
        )

    def _collect(self, collector: BaselineCollector, window: Window, log_odds: float) -> None:
        collector.add(window.elapsed, window.length, log_odds)
        if collector.remaining(window.elapsed) == 0:
            self.baseline, self._collector = collector.result(self.model, self.participant), None
            for state in self._filters.values():
                state.reset()


def push_together(
    pushes: Sequence[tuple[Predictor, ArrayLike, ArrayLike]], newest_only: bool = False
) -> list[list[Prediction]]:
    """``Predictor.push`` for several sources, whose windows go through the network together.

    With ``newest_only``, each push gives only its last window of each length.
    """
    cuts = []
    queues: dict[Engine, tuple[Model, list[Window]]] = {}
    for predictor, time, samples in pushes:
        windows = predictor._cut(time, samples)
        if newest_only:
            newest = {window.length: window for window in windows}
            predictor.skipped += len(windows) - len(newest)
            windows = [window for window in windows if newest[window.length] is window]
        cuts.append((predictor, windows))
        for window in windows:
            engine = predictor._engines[window.length]
            queues.setdefault(engine, (predictor.model, []))[1].append(window)
    answers: dict[Window, _Answer] = {}
    for engine, (model, windows) in queues.items():
        answers.update(zip(windows, _classify(model, engine, windows)))
    return [
        [predictor._conclude(window, answers[window]) for window in windows]
        for predictor, windows in cuts
    ]


def _classify(model: Model, engine: "Engine", windows: list[Window]) -> list[_Answer]:
    recipe = model.recipe
    answers: list[_Answer] = []
    for at in range(0, len(windows), _BATCH):
        factors, features, reasons = encode(
            windows[at : at + _BATCH], recipe.inputs, recipe.preprocessing.min_valid
        )
        logits = engine.logits(factors, features) if None in reasons else [[]] * len(reasons)
        answers += map(_Answer, reasons, logits, features.tolist())
    return answers
