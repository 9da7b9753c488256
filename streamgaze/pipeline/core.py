"""The one object that `monitor`, `predict`, the plugin and a notebook all drive."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamgaze.devices.cleaning import Cleaner
from streamgaze.gaze import SILENCE, Entry, Floats, as_arrays
from streamgaze.models import UNKNOWN, Prediction
from streamgaze.models.classify import Answer
from streamgaze.models.own import ModelLike
from streamgaze.pipeline.baseline import Baseline
from streamgaze.pipeline.predictor import Predictor
from streamgaze.pipeline.referenced import REFERENCE_COMMANDS
from streamgaze.pipeline.smoothing import Smoothing, StateFilter
from streamgaze.pipeline.triggers import Change, Trigger, TriggerSettings
from streamgaze.reference.playlist import Order
from streamgaze.windows import Window

BASELINE_COMMANDS = {"start_baseline", "cancel_baseline", "use_baseline"}
COMMANDS = {"interrupt", "silence", "fall_behind", "set_clock", "configure", "stop"}
"""The methods that a journal may call. Their names and arguments are part of a recording."""
COMMANDS |= BASELINE_COMMANDS

RESTARTED = "the signal restarted"
NO_SIGNAL = "no signal"
_IN_A_GAP = 0.1
"""Seconds after its last sample from which a window ends in a gap."""


class Pipeline(Predictor):
    """Samples, breaks and commands go in; predictions and changes of the trigger come out.

    It owns no thread, socket or clock, so the same input always gives the same output::

        pipeline = streamgaze.Pipeline(on_change=print)
        for prediction in pipeline.push(time, samples):
            print(prediction.state, prediction.trigger)

    Args:
        model: A model, its file, the name of a bundled one, or a classifier of your own.
        windows: Window lengths in seconds; by default all that the model has.
        step: Seconds between windows.
        device: ``auto``, ``cpu``, ``cuda`` or ``mps``.
        smoothing: How the state follows the probabilities; or a dict of some of its fields.
        trigger: When a change of state fires; or a dict likewise.
        on_change: Called with each ``Change`` of the trigger, from within the call that caused it.
        clean: Whether ``push`` mends glitches, repeats and stamps in bursts. Switch it off for
            gaze from ``read``, which is mended already.
        **options: ``source``, ``participant``, ``baseline`` and ``reference``, as for
            ``Predictor``.
    """

    def __init__(
        self,
        model: ModelLike = "default",
        windows: Iterable[float] | float | None = None,
        step: float = 0.25,
        device: str = "auto",
        *,
        smoothing: Smoothing | Mapping[str, Any] | None = None,
        trigger: TriggerSettings | Mapping[str, Any] | None = None,
        on_change: Callable[[Change], object] | None = None,
        clean: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(model, windows, step, device, smoothing=smoothing, **options)
        self._cleaner = Cleaner() if clean else None
        self.trigger = Trigger(TriggerSettings(), step, self.model.recipe.classes)
        self.configure(trigger=trigger)
        self.on_change = on_change
        self.newest: dict[float, Prediction] = {}
        """By window length. A length is absent while its window fills."""
        self.skipped = 0
        """Windows that were left unclassified because they were stale."""
        self._shift = 0.0
        self._late_until = self._skip_until = -math.inf
        self._stopped = False
        self._concluded = 0  # the segment of the last prediction

    @property
    def state(self) -> str:
        """The trigger's state: a class of the model, or ``unknown``."""
        return self.trigger.state

    @property
    def settings(self) -> dict[str, Any]:
        """All that it takes to build this pipeline again, as JSON values."""
        return {
            "model": self.model.name,
            "model_sha256": self.model.sha256,
            "windows": list(self.windows),
            "step": self.step,
            "smoothing": asdict(self.smoothing),
            "trigger": asdict(self.trigger.settings),
            "participant": self.participant,
            **self._reference_settings(),
        }

    def push(self, time: ArrayLike, samples: ArrayLike) -> list[Prediction]:
        """Add ``time`` (n,) and ``samples`` (n, 6), and classify the windows they complete.

        A few samples after a gap or a large saccade wait for the next call, which tells whether
        they were a glitch.
        """
        if self._cleaner:
            time, samples = as_arrays(time, samples)
            dated = np.isfinite(time)
            time, samples = self._cleaner.push(time[dated], samples[dated])
        return super().push(time, samples)

    def apply(self, entry: Entry) -> list[Prediction]:
        """Carry out a line of a journal. One that is no command changes nothing."""
        if entry.name in REFERENCE_COMMANDS:
            self._obey(Order(entry.name, entry.values))
        if entry.name not in COMMANDS:
            return []
        return getattr(self, entry.name)(**entry.values) or []

    def silence(self, reason: str = NO_SIGNAL, ahead: float = 0.0) -> list[Prediction]:
        """Say that no samples are coming, ``ahead`` seconds after the last one, or after time 0.

        Returns an ``unknown`` for each window length, and makes the trigger ``unknown``. The
        samples held stay, so windows that span a short gap are still answered.
        """
        held = self._flush()
        last = self._buffers[0].latest
        time = ahead if math.isnan(last) else last + ahead
        return held + self._lose(reason, time, self.elapsed + (0.0 if math.isnan(last) else ahead))

    def interrupt(
        self, reason: str = RESTARTED, ahead: float = 0.0, new_clock: bool = False
    ) -> list[Prediction]:
        """Say that the tracker restarted. Nothing fires until a whole new window has come."""
        predictions = self._flush()
        self.reset(new_clock=new_clock)
        predictions += self.silence(reason, ahead) if self._knows() else []
        self.newest = {}
        return predictions

    def fall_behind(self, late_until: float, skip_until: float = -math.inf) -> None:
        """Say that the coming samples are old. Both times are ``elapsed`` seconds.

        Windows up to ``late_until`` fire nothing, and those up to ``skip_until`` are left out.
        """
        self._late_until = max(self._late_until, late_until)
        self._skip_until = max(self._skip_until, skip_until)

    def set_clock(self, shift: float) -> None:
        """Say that the times pushed are ``shift`` seconds ahead of the source's own clock."""
        self._shift = shift

    def configure(
        self,
        smoothing: Smoothing | Mapping[str, Any] | None = None,
        trigger: TriggerSettings | Mapping[str, Any] | None = None,
    ) -> None:
        """Change settings from the next window on. Only the fields that are named change."""
        before = self.smoothing, self.trigger.settings.window
        self.smoothing, self.trigger.settings = self.changed(smoothing, trigger)
        if (self.smoothing, self.trigger.settings.window) != before:
            self.trigger.disarm()
        for state in self._filters.values():
            state.configure(self.smoothing)

    def changed(
        self,
        smoothing: Smoothing | Mapping[str, Any] | None = None,
        trigger: TriggerSettings | Mapping[str, Any] | None = None,
    ) -> tuple[Smoothing, TriggerSettings]:
        """The settings that ``configure`` would lead to. It refuses those that cannot be."""
        smoothing = self.smoothing.changed(smoothing)
        trigger = self.trigger.settings.changed(trigger)
        classes = self.model.recipe.classes
        StateFilter(len(classes), smoothing)  # each refuses what does not suit these classes
        trigger.cued(classes)
        return smoothing, trigger.among(self.windows)

    def use_baseline(self, baseline: Baseline | dict[str, Any] | None) -> None:
        """As for ``Predictor``. A switch of state that the new baseline causes is no cue."""
        before = self.baseline
        super().use_baseline(baseline)
        if self.baseline != before:  # the smoothed value starts afresh, and takes time to settle
            self.trigger.disarm(self.smoothing.seconds)

    def stop(self, ahead: float = 0.0) -> None:
        """End the run: the trigger becomes ``unknown``, and no later window is classified."""
        self._stopped = True
        time, window = self._buffers[0].latest + ahead, self.trigger.settings.window or 0
        last = self.unknown("monitoring stopped", time, self.elapsed + ahead, window)
        self._announce(self.trigger.lose(last, last.reason))

    def unknown(self, reason: str, time: float, elapsed: float, window: float) -> Prediction:
        """A prediction of this source that comes from no window."""
        return self._sign(Prediction.unknown(self.source, time, round(elapsed, 6), window, reason))

    def snapshot(self) -> dict[str, Any]:
        """The whole state but the samples, as JSON values that ``resume`` takes."""
        parts = {
            name: {field: copy.deepcopy(getattr(part, field)) for field in part.KEPT}
            for name, part in self._parts().items()
        }
        return {
            **self.settings,
            "grids": [buffer.grid for buffer in self._buffers],
            "baseline": None if self.baseline is None else self.baseline.to_dict(),
            "parts": parts,
        }

    def resume(self, snapshot: Mapping[str, Any], time: Floats, samples: Floats) -> None:
        """Go on from another pipeline's ``snapshot``, which it took after these samples.

        What the snapshot lacks stays as it is. Settings are not taken from it.
        """
        parts = snapshot.get("parts", {})
        if "baseline" in snapshot:
            self.baseline = Baseline(**snapshot["baseline"]) if snapshot["baseline"] else None
        if "collector" in parts:
            self.start_baseline(parts["collector"]["seconds"])
        for name, part in self._parts().items():
            for field in set(part.KEPT) & set(parts.get(name, ())):
                setattr(part, field, copy.deepcopy(parts[name][field]))
        if self._follower and "follower" in parts:
            self._follower.move(snapshot.get("moved", 0.0))
        for buffer, grid in zip(self._buffers, snapshot.get("grids", ())):
            if grid and len(time):
                buffer.resume(grid, time, samples)
        self._segment = self._concluded = self._buffers[0].segment

    def cut(self, time: ArrayLike, samples: ArrayLike) -> list[Window]:
        windows = [] if self._stopped else super().cut(time, samples)
        if windows and windows[0].elapsed <= self._skip_until:
            stale = [window for window in windows if window.elapsed <= self._skip_until]
            self.skipped += sum(window.silent_for < _IN_A_GAP for window in stale)
            return windows[len(stale) :]
        return windows

    def conclude(self, windows: list[Window], answers: list[Answer]) -> list[Prediction]:
        predictions = []
        for window, answer in zip(windows, answers):
            predictions += self._enter(window.segment)
            prediction = self._conclude(window, answer)
            if window.silent_for > SILENCE:
                self._announce(self.trigger.lose(prediction, NO_SIGNAL))
            else:
                late = window.elapsed <= self._late_until
                change = self.trigger.update(prediction, late=late)
                prediction.cue = change is not None and change.cue
                self._announce(change)
            predictions.append(self._keep(prediction))
        return predictions + self._enter(self._segment)

    def _parts(self) -> dict[str, Any]:
        return {**super()._parts(), "trigger": self.trigger}

    def _flush(self) -> list[Prediction]:
        return super().push(*self._cleaner.flush()) if self._cleaner else []

    def _knows(self) -> bool:
        states = (self.state, *(prediction.state for prediction in self.newest.values()))
        return any(state != UNKNOWN for state in states)

    def _enter(self, segment: int) -> list[Prediction]:
        """Where the stamps alone show a break, the old state ends when its next window was due."""
        if segment == self._concluded:
            return []
        self._concluded, predictions = segment, []
        if self.newest and self._knows():
            last = max(self.newest.values(), key=lambda prediction: prediction.elapsed)
            time = last.time + last.shift + self.step
            predictions = self._lose(RESTARTED, time, last.elapsed + self.step)
        self.newest = {}
        return predictions

    def _lose(self, reason: str, time: float, elapsed: float) -> list[Prediction]:
        predictions = [self.unknown(reason, time, elapsed, length) for length in self.windows]
        driving = predictions[self.windows.index(self.trigger.settings.window or 0)]
        self._announce(self.trigger.lose(driving, reason))
        return list(map(self._keep, predictions))

    def _sign(self, prediction: Prediction) -> Prediction:
        prediction.time, prediction.shift = prediction.time - self._shift, self._shift
        return super()._sign(prediction)

    def _keep(self, prediction: Prediction) -> Prediction:
        prediction.trigger = self.state
        self.newest[prediction.window] = prediction
        return prediction

    def _announce(self, change: Change | None) -> None:
        if change and self.on_change:
            self.on_change(change)
