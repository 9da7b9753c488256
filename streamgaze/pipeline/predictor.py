"""One source's windows, from samples to probabilities and a smoothed state."""

import logging
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamgaze.errors import StreamgazeError, worded
from streamgaze.features import refusals
from streamgaze.features.ahead import compiling_ahead
from streamgaze.gaze import Tracker, as_arrays
from streamgaze.models import UNKNOWN, Prediction
from streamgaze.models.classify import BATCH, Answer, classify
from streamgaze.models.dictated import DICTATED, TargetWatch
from streamgaze.models.own import ModelLike, OwnModel, as_model
from streamgaze.models.recipe import lengths
from streamgaze.pipeline.baseline import ON_TARGET, Baseline, BaselineCollector
from streamgaze.pipeline.familiarity import Familiarity
from streamgaze.pipeline.referenced import Referenced, ReferenceSpec
from streamgaze.pipeline.smoothing import Smoothing, StateFilter
from streamgaze.windows import Window, WindowBuffer

log = logging.getLogger(__name__)


class Predictor(Referenced):
    """Classifies the sliding windows of one source.

    It owns no thread and no clock. ``Pipeline`` adds breaks and a trigger to it.

    Args:
        model: A model, its file, the name of a bundled one, or a classifier of your own.
        windows: Window lengths in seconds; by default all that the model has.
        step: Seconds between windows.
        device: ``auto``, ``cpu``, ``cuda`` or ``mps``.
        source: What predictions call their source.
        smoothing: How the state follows the probabilities; or a dict of some of its fields.
        baseline: A ``Baseline``, or the seconds from the first sample to take one from.
        participant: The wearer.
        reference: Other viewers' gaze, or its file, to read windows against once
            ``start_stimulus`` has been called.
    """

    KEPT = ("baseline_fault",)

    def __init__(
        self,
        model: ModelLike = "default",
        windows: Iterable[float] | float | None = None,
        step: float = 0.25,
        device: str = "auto",
        *,
        source: str = "",
        smoothing: Smoothing | Mapping[str, Any] | None = None,
        baseline: Baseline | float | None = None,
        participant: str | None = None,
        reference: ReferenceSpec = None,
    ) -> None:
        self.model = model = as_model(model, windows := lengths(windows))
        if model.recipe.whole_recording:
            raise StreamgazeError(
                f"{model.name} is an {model.recipe.arch.upper()} model, which labels a whole "
                "recording and not windows as they come. Record, then use `streamgaze predict`."
            )
        self.windows = windows or lengths(model.recipe.windows)
        for length in self.windows:
            model.require(length)
        self.step, self.device, self.source, self.participant = step, device, source, participant
        self.smoothing = Smoothing.over(model.smoothing, smoothing)
        super().__init__(reference, model, self.windows, participant)
        if warning := self._wrong_wearer():
            log.warning("%s", worded(warning))
        self.last_windows: dict[float, Window] = {}
        self.baseline: Baseline | None = None
        self.baseline_fault: str | None = None
        """Why the last attempt to take a baseline stopped, if it did."""
        self._buffers = [WindowBuffer(n, step, model.recipe.preprocessing) for n in self.windows]
        classes = len(model.recipe.classes)
        self._filters = {n: StateFilter(classes, self.smoothing) for n in self.windows}
        self._watches = {n: TargetWatch(n) for n in self.windows}
        self._familiarity = Familiarity(model, step)
        self._collector: BaselineCollector | None = None
        self._segment, self._resets = 0, 0
        if isinstance(baseline, Baseline):
            baseline.check(model, self.windows, participant)
            self.baseline = baseline
        elif baseline is not None:
            self.start_baseline(baseline)

        if not isinstance(model, OwnModel):
            with compiling_ahead(model.recipe.inputs) as waiting:
                from streamgaze.models.engine import engine_for

                for length in self.windows:  # so that a wrong device or damaged weights show now
                    engine_for(model, length, device)
                if waiting:
                    refusals(self._made_up(), model.recipe.inputs)

    def push(self, time: ArrayLike, samples: ArrayLike) -> list[Prediction]:
        """Add samples, in any number, and classify the windows that they complete.

        Args:
            time: (n,) seconds on the tracker's clock.
            samples: (n, 6): left x, y and pupil, then right x, y and pupil. Positions are degrees,
                positive right and up, and NaN is missing.

        Returns:
            A prediction for each such window, in order; often none.
        """
        time, samples = as_arrays(time, samples)
        # A slice holds about two batches even of a slow tracker, which bounds the memory.
        size = max(256, round(8 * BATCH * 30 * self.step))
        predictions = []
        for at in range(0, len(time), size):
            windows = self.cut(time[at : at + size], samples[at : at + size])
            predictions += self.conclude(windows, classify(self.model, windows, self.device))
        return predictions

    def cut(self, time: ArrayLike, samples: ArrayLike) -> list[Window]:
        """The first half of ``push``: the windows that these samples complete, in order."""
        windows = [window for buffer in self._buffers for window in buffer.push(time, samples)]
        windows.sort(key=lambda window: (window.elapsed, window.length))
        self._follow(time, samples)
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

    def conclude(self, windows: list[Window], answers: list[Answer]) -> list[Prediction]:
        """The second half of ``push``: what the model's answers mean after the earlier ones."""
        return list(map(self._conclude, windows, answers))

    def warm(self) -> None:
        """Load the kernels and run each network once, so that the first window is on time."""
        classify(self.model, self._made_up(), self.device)
        self._warm_reference()

    def advice(self, tracker: Tracker) -> list[str]:
        """What the experimenter should know of the recent gaze, each in a sentence or two."""
        window = self.last_windows.get(self.windows[-1])
        advice = [self._wrong_wearer(), self.baseline_fault, *self._reference_advice()]
        one_eyed = window and window.quality > max(0.5, 2 * window.binocular.mean())
        if one_eyed and not tracker.combined:
            advice.append(
                "Only one eye is tracked. Predictions go on with that eye. If the tracker should "
                "see both, adjust it."
            )
        if self.unfamiliar and self.model.baseline:
            advice.append(
                "This gaze is unlike what the model was trained on. Take a baseline of the "
                "wearer attending to their ordinary task: --baseline 30."
            )
        return list(filter(None, advice))

    def reset(self, *, new_clock: bool = False) -> None:
        """After an outage: clear the state, and wait for a whole window of new samples."""
        self._resets += 1
        for buffer in self._buffers:
            buffer.reset(new_clock=new_clock)

    @property
    def elapsed(self) -> float:
        """Seconds from the first sample to the latest."""
        return self._buffers[0].elapsed

    @property
    def due(self) -> float:
        """The source time before which no sample completes a window, bar a clock jump."""
        due = min(buffer.due for buffer in self._buffers)
        return min(due, self._follower.due) if self._follower else due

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
        """Take the coming ``seconds`` as the baseline. An earlier one stays in use until then."""
        start = self.elapsed
        self._collector = BaselineCollector(self.model, self.windows, self.step, start, seconds)
        self.baseline_fault = None

    def cancel_baseline(self) -> None:
        """Stop taking a baseline. An earlier one stays in use."""
        self._collector = None

    def use_baseline(self, baseline: Baseline | dict[str, Any] | None) -> None:
        """Read the coming windows against this baseline, or with None against none."""
        if isinstance(baseline, dict):
            baseline = Baseline(**baseline)
        if baseline is not None:
            baseline.check(self.model, self.windows, self.participant)
        if baseline != self.baseline:  # the evidence so far was read in another way
            for state in self._filters.values():
                state.reset()
        self.baseline, self._collector, self.baseline_fault = baseline, None, None

    def take_baseline(self, time: ArrayLike, samples: ArrayLike) -> Baseline:
        """Take a whole recording as the baseline."""
        baseline = self.measure_baseline(time, samples)
        self.use_baseline(baseline)
        return baseline

    def measure_baseline(self, time: ArrayLike, samples: ArrayLike) -> Baseline:
        """The baseline that a whole recording gives, without putting it to use."""
        time, samples = as_arrays(time, samples)
        other = Predictor(
            self.model, self.windows, self.step, self.device, participant=self.model.participant
        )
        windows = other.cut(time, samples)
        seconds = other.elapsed
        collector = BaselineCollector(self.model, self.windows, self.step, 0, seconds)
        for window, answer in zip(windows, classify(self.model, windows, self.device)):
            if (reason := other._reason(window, answer)) in (None, DICTATED):
                collector.add(window.elapsed, window.length, None if reason else answer.logits)
        if collector.remaining(seconds) > 0:
            if 2 * sum(collector.dictated.values()) > sum(map(len, collector.log_odds.values())):
                raise StreamgazeError(ON_TARGET)
            raise StreamgazeError(
                "Under half of the baseline recording has a usable signal. Record it again."
            )
        return collector.result(self.model, self.participant)

    def _made_up(self) -> list[Window]:
        """A window of each length."""
        time = np.arange(0, max(self.windows) + 0.5, 0.01)
        samples = 4 + np.sin(time[:, None] * np.arange(1, 7))
        buffers = [WindowBuffer(n, 100, self.model.recipe.preprocessing) for n in self.windows]
        return [window for buffer in buffers for window in buffer.push(time, samples)]

    def _parts(self) -> dict[str, Any]:
        """All that remembers earlier windows. Each names in ``KEPT`` what a snapshot holds."""
        filters = {f"state {length:g}": state for length, state in self._filters.items()}
        collector = {"collector": self._collector} if self._collector else {}
        follower = {"follower": self._follower} if self._follower else {}
        watches = {f"target {length:g}": watch for length, watch in self._watches.items()}
        return {
            "own": self,
            "familiarity": self._familiarity,
            **follower,
            **filters,
            **watches,
            **collector,
        }

    def _wrong_wearer(self) -> str | None:
        owner = self.model.participant
        if owner is None or owner == self.participant:
            return None
        wearer = self.participant or "anyone else (name the wearer with --participant)"
        return f"{self.model.name} is the personal model of {owner}. It may be wrong for {wearer}."

    def _conclude(self, window: Window, answer: Answer) -> Prediction:
        """The one place where an answer becomes a prediction."""
        length, logits = window.length, answer.logits
        state, previous = self._filters[length], self.last_windows.get(length)
        if previous is not None and previous.segment != window.segment:
            state.reset()
            self._watches[length].reset()
        self.last_windows[length] = window
        self._read(window)
        where = (self.source, window.time, window.elapsed, length)
        quality = round(window.quality, 4)
        reason = self._reason(window, answer)
        if self._collector is not None and reason in (None, DICTATED):
            self._collect(self._collector, window, None if reason else logits)
        if reason is not None:
            return self._sign(Prediction.unknown(*where, reason, quality))
        if length == self.windows[-1]:
            self._familiarity.push(answer.features)
        if self.baseline is not None:
            logits = self.baseline.adjust(self.model, length, logits)
        logits = self._with_reference(length, logits)
        top = max(logits)
        odds = [math.exp(logit - top) for logit in logits]
        total = sum(odds)
        probabilities = [value / total for value in odds]
        classes = self.model.recipe.classes
        decided = state.push(window.elapsed, probabilities)
        label, now = classes[logits.index(top)], UNKNOWN if decided is None else classes[decided]
        chances = dict(zip(classes, probabilities))
        return self._sign(
            Prediction(*where, "ok", None, label, chances, now, quality, smoothed=state.mean[-1])
        )

    def _reason(self, window: Window, answer: Answer) -> str | None:
        """Why the window gets no answer, in the light of those before it."""
        return self._watches[window.length].judge(window.elapsed, answer.reason, answer.dictated)

    def _sign(self, prediction: Prediction) -> Prediction:
        """Add whose it is and how it was read."""
        prediction.participant, prediction.unfamiliar = self.participant, self.unfamiliar
        prediction.baseline = None if self.baseline is None else dict(vars(self.baseline))
        return self._tell_basis(prediction)

    def _collect(
        self, collector: BaselineCollector, window: Window, logits: list[float] | None
    ) -> None:
        collector.add(window.elapsed, window.length, logits)
        if collector.hopeless:
            self._collector, self.baseline_fault = None, ON_TARGET
        elif collector.remaining(window.elapsed) == 0:
            self.use_baseline(collector.result(self.model, self.participant))
