"""Predictions for recordings, as a table."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgaze.analysis.as_recorded import Choices
from streamgaze.analysis.prediction_report import TimelineReport
from streamgaze.analysis.recorded_group import RecordedGroup
from streamgaze.analysis.rerun import Rerun
from streamgaze.analysis.tables import Columns, Context, as_frame, joined
from streamgaze.analysis.trigger_scores import TriggerScore, score
from streamgaze.errors import StreamgazeError, worded
from streamgaze.formats.recorded import was_in_group
from streamgaze.models import Model, Prediction
from streamgaze.models.own import ModelLike, as_model
from streamgaze.models.recipe import lengths
from streamgaze.options import NAMES, Options, refuse_unknown
from streamgaze.paths import claim_results
from streamgaze.pipeline import Smoothing, TriggerSettings
from streamgaze.pipeline.baseline_source import BaselineSpec, is_one_persons
from streamgaze.pipeline.referenced import ReferenceSpec
from streamgaze.recording_parts import Part, Recording
from streamgaze.recordings import Data, Listed, Recordings
from streamgaze.reference.group import GROUP
from streamgaze.reference.viewings import Texts

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

log = logging.getLogger(__name__)

_LEADING = ("time", "elapsed", "window", "status", "reason", "label")
_TRAILING: tuple[str, ...] = ("state", "quality", "trigger")
_TRAILING += tuple(
    name
    for name in Prediction.unknown("", 0, 0, 0, "").to_dict()
    if name not in ("source", "probabilities", "participant", *_LEADING, *_TRAILING)
)
_NUMBERS = ("time", "elapsed", "quality", "smoothed", "latency_ms")
_SETTINGS = {
    "threshold": ("smoothing", "threshold"),
    "hysteresis": ("smoothing", "hysteresis"),
    "undecided": ("smoothing", "undecided"),
    "trigger_window": ("trigger", "window"),
    "dwell": ("trigger", "dwell"),
    "refractory": ("trigger", "refractory"),
    "cue": ("trigger", "cue"),
}
"""The keywords that each set one field of ``Smoothing`` or ``TriggerSettings``."""
_CHOICES = [field.name for field in fields(Choices)]


class PredictOptions(Options, total=False):
    """How to predict. What is left out comes from the recording, and else from the model."""

    step: float
    """Seconds between windows; by default 0.25."""
    baseline: BaselineSpec
    """The wearer's ordinary gaze: the first so many seconds, a recording, or ``"none"``."""
    reference: ReferenceSpec
    """Others who saw the same thing: a reference or its file, ``"group"``, or ``"none"``."""
    stimulus: Texts
    """``NAME[@SECONDS]``: one that starts so long after the first sample; or several."""
    stimulus_marker: Texts
    """``PATTERN[=MEANING]``, or several: markers that start, pause or stop a stimulus."""
    smoothing: Smoothing | Mapping[str, float] | float
    """How ``state`` follows the probabilities. A number is the seconds that evidence counts."""
    threshold: float
    """The probability of internal that divides the states."""
    hysteresis: float
    """How far past the threshold the state changes."""
    undecided: float
    """From this probability to the threshold, the state is ``unknown``."""
    trigger: TriggerSettings | Mapping[str, float]
    """When a change of state fires; or, one at a time, the next four."""
    trigger_window: float
    dwell: float
    refractory: float
    cue: str
    device: str
    """auto, cpu, cuda or mps."""
    participant: str
    """The wearer of the recordings that no study names."""


def predict(
    data: Data,
    model: ModelLike | None = None,
    windows: float | Iterable[float] | None = None,
    *,
    report: str | os.PathLike[str] | None = None,
    force: bool = False,
    **options: "Unpack[PredictOptions]",
) -> "pd.DataFrame":
    """Predict attention from recordings, exactly as ``Monitor`` does live.

    A recording by streamgaze is replayed with its own model, settings, baselines and breaks, as
    far as the arguments do not overrule them.

    Args:
        data: A recording's path, a ``Gaze``, several of them, or a study.
        model: A model, its file, the name of a bundled one, or a classifier of your own as
            ``own_model`` describes it.
        windows: Window lengths in seconds; by default all that the model has.
        report: Also write a page with a timeline of each recording to this file.
        force: Replace the report if it exists.
        **options: The smoothing, trigger and baseline, and how to read and label the recordings;
            see ``PredictOptions``.

    Returns:
        The table that ``predict --out`` writes, with a row for each window: its ``source``; its
        end as ``time`` on the gaze's clock, ``elapsed`` and ``xdf_time``; the fields of a
        ``Prediction``; and ``p_CLASS`` for each class, NaN where the ``status`` is unknown. The
        participant, condition, ``true_label``, task and the study's own columns follow. A window
        has a label only if it lies wholly within it. ``table.attrs["summary"]`` tells for each
        source what was taken from the recording, and how the triggers followed its labels.
    """
    return table_of(Predicting(data, model, windows, **options), report, force)


def table_of(
    job: "Predicting", report: str | os.PathLike[str] | None, force: bool
) -> "pd.DataFrame":
    """``predict``, once its choices are made."""
    claim_results([report], force, keep=job.inputs)
    page = TimelineReport(report) if report else None
    tables, summary = [], {}
    for listed in job.recordings.listed:
        run = job.run(listed, page)
        tables.append(joined([run.columns(made) for made in run.slices()]))
        summary[run.name] = run.summary()
        log.info("%s", "\n  ".join([run.heading, *summary[run.name]]))
    if page:
        page.write()
    table = as_frame(tables)
    table.attrs["summary"] = summary
    return table


class Predicting:
    """Recordings, and the choices with which each is to be predicted."""

    def __init__(
        self,
        data: Data,
        model: ModelLike | None = None,
        windows: float | Iterable[float] | None = None,
        **options: Any,
    ) -> None:
        refuse_unknown(options, [*_CHOICES, *_SETTINGS, "device", *NAMES])
        given = {name: value for name, value in options.items() if value is not None}
        reading = {name: given.pop(name) for name in (*NAMES, "participant") if name in given}
        self.recordings = Recordings(data, **reading)
        self.model: Model | None = None
        """The one that was asked for, if it is not a classifier of the user's own."""
        if isinstance(model, Model | str | os.PathLike):
            self.model = model = as_model(model)
        self.choices: dict[str, Any] = {
            "model": model,
            "windows": list(lengths(windows)) or None,
            **_folded(given),
        }
        self._classes: Sequence[str] | None = None
        listed = self.recordings.listed
        people = {row.participant.casefold() for one in listed for row in one.rows}
        unnamed = sum(not one.named for one in listed)
        if is_one_persons(given.get("baseline")) and max(len(people), unnamed) > 1:
            raise StreamgazeError(
                "A baseline file is one person's. If all these files are of that person, name them "
                "with --participant; otherwise give the baseline in seconds."
            )

    @property
    def inputs(self) -> list[Any]:
        """All that is read, which no result may replace."""
        return [*self.recordings.files, *map(self.choices.get, ("baseline", "reference"))]

    @property
    def labels_whole(self) -> bool:
        """Whether the model labels whole recordings, and not windows."""
        return self.model is not None and self.model.recipe.whole_recording

    def choices_for(self, recording: Recording) -> dict[str, Any]:
        """``choices``, with a group that was not one live made up of the other recordings."""
        if self.choices.get("reference") != GROUP or was_in_group(recording.gaze.journal):
            return self.choices
        return self.choices | self._group.choices(recording)

    @cached_property
    def _group(self) -> RecordedGroup:
        return RecordedGroup(
            self.recordings, *map(self.choices.get, ("stimulus", "stimulus_marker"))
        )

    def run(self, listed: Listed, report: TimelineReport | None = None) -> "Run":
        """Read a recording, and make ready to predict it."""
        context = Context(self.recordings.read(listed), self.recordings)
        folder = listed.place.parent if isinstance(listed.place, Path) else None
        try:
            run = Run(context, self, folder, report)
            self._classes = self._classes or run.classes
            if run.classes != self._classes:
                raise StreamgazeError(
                    "Its model has other classes. Predict it apart, or give --model."
                )
        except StreamgazeError as error:
            if len(self.recordings) == 1:
                raise
            raise StreamgazeError(f"{listed.name}: {error}") from None
        return run


class Run:
    """One recording's predictions. ``slices`` goes through it once."""

    def __init__(
        self, context: Context, job: Predicting, folder: Path | None, report: TimelineReport | None
    ) -> None:
        self.context, recording = context, context.recording
        self.name, self.gaze, self._job = recording.name, recording.gaze, job
        self.rerun: Rerun | None = None
        """None for a model that labels whole recordings."""
        self._whole: list[Any] = []
        if not job.labels_whole:
            people = {row.participant for row in recording.rows}
            who = people.pop() if recording.named and len(people) == 1 else None
            where: dict[str, Any] = {
                "source": self.name,
                "folder": folder,
                "layout": job.recordings.layout,
                "rows": recording.rows,
            }
            self.rerun = Rerun(self.gaze, participant=who, **where, **job.choices_for(recording))
        model = self.rerun.pipeline.model if self.rerun else job.model
        assert model is not None
        self.model, self.classes = model, model.recipe.classes
        self._watch = report.follow(self.name, self.rerun) if report else None
        self._unbroken = bool((np.diff(self.gaze.time) >= 0).all())

    def slices(self) -> Iterator[list[Any]]:
        """The predictions in order, some at a time."""
        if self.rerun is None:
            self._whole = list(map(self._label_whole, self.context.parts))
            yield self._whole
            return
        yield []  # so that a recording without a window has the columns too
        for predictions in self.rerun.predictions():
            if self._watch:
                self._watch(predictions)
            yield predictions
        for warning in self.rerun.warnings():
            log.warning("%s: %s", self.name, worded(warning))

    def columns(self, predictions: list[Any], *, all_rows: bool = False) -> Columns:
        """The table of one slice: the rows that the study covers, or bare ``all_rows``."""

        def column(name: str) -> Any:
            known = predictions and hasattr(predictions[0], name)
            cells = list(map(attrgetter(name), predictions)) if known else [None] * len(predictions)
            if name == "baseline" and known:  # only its use is told
                cells = [cell is not None for cell in cells]
            return np.array(cells, float if name in (*_NUMBERS, "shift") else object)

        table = {name: column(name) for name in _LEADING}
        for name in self.classes:
            chances = [(one.probabilities or {}).get(name) for one in predictions]
            table[f"p_{name}"] = np.array(chances, float)
        table |= {name: column(name) for name in _TRAILING}
        time = table["time"] + column("shift")
        end = time - self.gaze.time[0] if self._unbroken else table["elapsed"]
        table["xdf_time"] = self.context.xdf_time(time, end)
        if all_rows:
            return table
        if self.rerun is None:
            return self.context.attach_to_parts(table)
        begin = end - table["window"].astype(float)
        if self.context.recording.labelling.before is not None:
            # The last window before a probe ends up to a step early, and so begins.
            begin += min(self.rerun.pipeline.step, 1) - 1e-3
        return self.context.attach(table, begin, end)

    @property
    def heading(self) -> str:
        if self.rerun is None:
            return self.name
        pipeline = self.rerun.pipeline
        who = f" ({pipeline.participant})" if pipeline.participant else ""
        return f"{self.name}{who}: {pipeline.elapsed:,.1f} s"

    def summary(self) -> list[str]:
        """What came of it, in words."""
        if self.rerun is None:
            return [one.label or f"{one.status}: {one.reason}" for one in self._whole]
        scored = self.trigger_score()
        return [*self.rerun.summary(), *([f"against the labels: {scored}"] if scored else [])]

    def trigger_score(self) -> TriggerScore | None:
        """How the triggers followed the labels; None without any that the model knows."""
        if self.rerun is None or not self.rerun.pipeline.last_windows:
            return None
        spans = [span for span in self.context.spans() if span[2] in self.classes]
        return score(self.rerun.changes, spans) if spans else None

    def _label_whole(self, part: Part) -> Any:
        from streamgaze.models.recordings import predict_recording

        gaze, rows = self.gaze, part.samples
        own = replace(gaze, time=gaze.time[rows], samples=gaze.samples[rows])
        return predict_recording(
            self.model, own, self.name, self._job.choices.get("device", "auto")
        )


def _folded(given: dict[str, Any]) -> dict[str, Any]:
    """With the keywords of single settings moved into ``smoothing`` and ``trigger``."""
    for kind in (Smoothing, TriggerSettings):
        given[kind.KEYWORD] = kind.named(given.get(kind.KEYWORD))
    for keyword, (group, name) in _SETTINGS.items():
        if keyword in given:
            given[group][name] = given.pop(keyword)
    return given
