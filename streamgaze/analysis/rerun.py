"""A recording through the same pipeline as a live source."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from streamgaze.analysis.as_recorded import OPENINGS, Choices, plan
from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError, worded
from streamgaze.gaze import Entry, Gaze
from streamgaze.models import UNKNOWN, Prediction
from streamgaze.pipeline import Baseline, Change, Pipeline
from streamgaze.pipeline.baseline_source import baseline_command
from streamgaze.pipeline.triggers import UNDECIDED
from streamgaze.study_rows import Row

log = logging.getLogger(__name__)

_SLICE = 20_000
"""Samples pushed at a time, which bounds the predictions that are held."""


class Rerun:
    """``predictions`` goes through the recording once; the rest tells of what it has given.

    A recording that streamgaze made is replayed with the model, settings, baselines and breaks
    that it holds, as far as ``choices`` (the fields of ``Choices``) do not overrule them.
    ``source`` names it, and its model is looked for in ``folder``. A study's ``rows`` may say
    which stimulus played when.
    """

    def __init__(
        self,
        gaze: Gaze,
        *,
        source: str = "",
        folder: Path | None = None,
        device: str = "auto",
        layout: Layout | None = None,
        rows: Sequence[Row] = (),
        **choices: Any,
    ) -> None:
        self.gaze, self._source, self._device = gaze, source, device
        self.changes: list[Change] = []
        self.baselines: list[tuple[float, Baseline]] = []
        """Each that was used, with the time on the gaze's clock from which it was."""
        self.samples_done = 0
        self._states: dict[float, Counter[str]] = defaultdict(Counter)
        self._reasons: Counter[str] = Counter()
        self._bases: Counter[tuple[str | None, str | None]] = Counter()
        self._said: set[str] = set()
        try:
            chosen = Choices(**choices)
            planned = plan(gaze, chosen, folder, rows)
            self.pipeline = self._build(planned.entries[0])
        except (KeyError, AttributeError) as error:
            raise _damaged(error) from None
        self.notes, self._entries = planned.notes, planned.entries
        """What was taken from the recording and what was left out, in words."""
        self._opening = baseline_command(self.pipeline, chosen.baseline, layout or Layout())

    def predictions(self) -> Iterator[list[Prediction]]:
        """The predictions in order, a slice of the recording at a time."""
        for number, entry in enumerate(self._entries):
            end = int(self.gaze.time.searchsorted(entry.time, "right"))
            if number:
                yield from self._push(end)
            else:
                self.samples_done = end  # a checkpoint is the first that is known of its run
            try:
                if entry.name in OPENINGS:
                    self._open(entry, anew=number > 0)
                made = self.pipeline.apply(entry)
            except (KeyError, TypeError) as error:
                raise _damaged(error) from None
            if made:
                yield self._count(made)
        yield from self._push(len(self.gaze.time))

    def summary(self) -> Iterator[str]:
        yield from self.notes
        for length, states in sorted(self._states.items()):
            total = states.total()
            answered = total - states[UNKNOWN]
            classes = self.pipeline.model.recipe.classes if answered else ()
            classes += (UNDECIDED,) * (UNDECIDED in states)
            shares = "".join(f", {name} {states[name] / total:.0%}" for name in classes)
            yield f"{length:g} s windows: {total:,}, answered {answered / total:.0%}{shares}"
        for reason, count in self._reasons.most_common(1):
            yield f"commonest reason for no answer ({count:,} windows): {reason}"
        for stimulus in dict.fromkeys(name for name, _ in self._bases):
            counts = Counter({why: n for (name, why), n in self._bases.items() if name == stimulus})
            share = counts.pop(None, 0) / (counts.total() + self._bases[stimulus, None])
            rest = "".join(f"; otherwise mostly: {why}" for why, _ in counts.most_common(1))
            yield f"{stimulus}: {share:.0%} of answers read against the reference{rest}"
        if self.pipeline.skipped:
            yield f"windows that the live run skipped while behind: {self.pipeline.skipped:,}"
        if (window := self.pipeline.trigger.settings.window) in self._states:
            fired = sum(change.state != UNKNOWN for change in self.changes)
            yield f"triggers from the {window:g} s window: {fired}"
            yield f"cues among them: {sum(change.cue for change in self.changes)}"

    def warnings(self) -> Iterator[str]:
        seconds = self.pipeline.elapsed
        for length in (n for n in self.pipeline.windows if n not in self.pipeline.last_windows):
            what = f"At {seconds:.1f} s, it" if seconds < length else "Each unbroken stretch of it"
            yield f"{what} is shorter than a window of {length:g} s, so none was classified."
        if self.pipeline.baseline_remaining is not None:
            yield "It ends before the baseline is complete, so no window was read against it."

    def _build(self, entry: Entry) -> Pipeline:
        where: dict[str, Any] = {"source": self._source, "device": self._device}
        return Pipeline(**entry.values["with"], **where, on_change=self.changes.append, clean=False)

    def _open(self, entry: Entry, *, anew: bool) -> None:
        before, done = self.pipeline, self.samples_done
        if anew:
            self.pipeline = self._build(entry)
        self.pipeline.resume(entry.values, self.gaze.time[:done], self.gaze.samples[:done])
        if self._opening and anew and before.baseline:
            self.pipeline.baseline = before.baseline
        elif self._opening:
            self.pipeline.apply(self._opening)

    def _push(self, end: int) -> Iterator[list[Prediction]]:
        gaze = self.gaze
        while (start := self.samples_done) < end:
            self.samples_done = stop = min(start + _SLICE, end)
            made = self.pipeline.push(gaze.time[start:stop], gaze.samples[start:stop])
            for advice in set(self.pipeline.advice(gaze.tracker)) - self._said:
                self._said.add(advice)
                log.warning("%s: %s", self._source, worded(advice))
            yield self._count(made)

    def _count(self, predictions: list[Prediction]) -> list[Prediction]:
        for prediction in predictions:
            doubted = prediction.state == UNKNOWN and prediction.reason is None
            self._states[prediction.window][UNDECIDED if doubted else prediction.state] += 1
            if prediction.stimulus and prediction.basis:
                self._bases[prediction.stimulus, prediction.mismatch] += 1
            if prediction.reason:
                self._reasons[prediction.reason] += 1
            values = prediction.baseline
            if values and not (self.baselines and values == vars(self.baselines[-1][1])):
                self.baselines.append((prediction.time + prediction.shift, Baseline(**values)))
        return predictions


def _damaged(error: Exception) -> StreamgazeError:
    return StreamgazeError(
        f"Its journal cannot be replayed ({error!r}). It is damaged, or from a later streamgaze."
    )
