"""Which model, settings and journal a recording is predicted with: its own, unless overruled."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamgaze.analysis.named_files import find_named
from streamgaze.analysis.recorded_reference import ReferencePlan
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Entry, Gaze
from streamgaze.models import Model, load_model
from streamgaze.models.model import bundled
from streamgaze.models.own import CODE, ModelLike, as_model
from streamgaze.models.spans import for_spans
from streamgaze.pipeline import Smoothing, TriggerSettings
from streamgaze.pipeline.baseline_source import NONE, BaselineSpec
from streamgaze.pipeline.core import BASELINE_COMMANDS
from streamgaze.pipeline.referenced import ReferenceSpec
from streamgaze.reference.viewings import StimulusSchedule, Texts
from streamgaze.study_rows import Row

OPENINGS = ("start", "resume")
"""The entries that state all settings, and so begin a run."""
_STEP = 0.25


@dataclass
class Choices:
    """What the user asked for. Whatever is None or unnamed comes from the recording."""

    model: ModelLike | None = None
    windows: list[float] | None = None
    step: float | None = None
    smoothing: Smoothing | Mapping[str, float] | None = None
    trigger: TriggerSettings | Mapping[str, float] | None = None
    baseline: BaselineSpec = None
    participant: str | None = None
    reference: ReferenceSpec = None
    stimulus: Texts | StimulusSchedule = None
    stimulus_marker: Texts = None


@dataclass
class RerunPlan:
    """A recording's journal as it is to be replayed, with all choices made."""

    entries: list[Entry]
    """The first is a ``start`` or a ``resume``. Those hold ``Pipeline``'s arguments as ``with``."""
    notes: list[str] = field(default_factory=list)
    """What was taken from the recording and what was left out, in words."""


def plan(
    gaze: Gaze, choices: Choices, folder: Path | None = None, rows: Sequence[Row] = ()
) -> RerunPlan:
    """Combine ``gaze.journal`` with the user's ``choices``.

    ``folder`` holds the recording, and ``rows`` are what a study says of it.
    """
    journal = list(gaze.journal)
    first = next((entry for entry in journal if entry.name in OPENINGS), None)
    if first is None:
        journal.insert(0, first := Entry(-math.inf, "start", {}))
    planner, entries = _Planner(gaze, choices, folder or Path(), rows), []
    for entry in journal[journal.index(first) :]:
        if kept := planner.take(entry):
            starts = planner.references.starts if kept.name in OPENINGS else []
            entries += [kept, *starts]
    return RerunPlan(entries, list(planner.notes(entries)))


class _Planner:
    def __init__(self, gaze: Gaze, choices: Choices, folder: Path, rows: Sequence[Row]) -> None:
        asked = (choices.reference, choices.stimulus, choices.stimulus_marker)
        self.references = ReferencePlan(gaze, *asked, rows, folder)
        self._gaze, self._choices, self._folder = gaze, choices, folder
        recorded = {
            n
            for entry in gaze.journal
            if entry.name in OPENINGS
            for n in entry.values.get("windows", ())
        }
        windows = choices.windows or recorded
        self._model = None if choices.model is None else as_model(choices.model, windows)
        self._given = {
            "smoothing": Smoothing.named(choices.smoothing),
            "trigger": TriggerSettings.named(choices.trigger),
        }
        self._recorded: dict[str, Any] = {}
        self._now: dict[str, Any] = {}
        self._no_baseline: str | None = None  # why the recorded ones are left out
        self._left_out: str | None = None
        self._fresh = False  # whether an overruled run ignores its checkpoints

    def take(self, entry: Entry) -> Entry | None:
        if entry.name in OPENINGS:
            return self._open(entry)
        if not self.references.keeps(entry):
            return None
        if entry.name == "configure":
            return entry._replace(values=self._settings(entry.values))
        if entry.name in {"baseline", *BASELINE_COMMANDS}:
            values = self._baseline(entry.values)
            return None if values is None else entry._replace(values=values)
        return None if self._fresh and entry.name in ("stop", "fall_behind") else entry

    def notes(self, entries: list[Entry]) -> Iterator[str]:
        choices, recorded, now = self._choices, self._recorded, entries[0].values["with"]
        taken = []
        if recorded.get("model") and choices.model is None:
            taken.append(f"model {now['model'].name}")
        if recorded.get("windows") and choices.windows is None:
            taken.append(f"windows of {' and '.join(f'{n:g}' for n in now['windows'])} s")
        if "step" in recorded and choices.step is None:
            taken.append(f"step {now['step']:g} s")
        for group, given in self._given.items():
            for name, value in now[group].items():
                if name in recorded.get(group, ()) and name not in given and value is not None:
                    word = {"seconds": "smoothing", "window": "trigger window"}.get(name, name)
                    taken.append(f"{word} {value if isinstance(value, str) else f'{value:g}'}")
        baselines = {
            json.dumps(entry.values["baseline"])
            for entry in entries
            if entry.values.get("baseline")
        }
        begun = {entry.time for entry in entries if entry.name == "start_baseline"}
        counts = {
            "baseline": len(baselines),
            "start of a baseline": 0 if baselines else len(begun),
            "change of settings": sum(entry.name == "configure" for entry in entries),
            "break": sum(entry.name == "interrupt" for entry in entries),
        }
        for what, count in counts.items():
            plural = what.replace(" of", "s of") if " of" in what else f"{what}s"
            taken += [f"{count:d} {what if count == 1 else plural}"] if count else []
        if taken:
            yield f"as recorded: {', '.join(taken)}"
        yield from self.references.notes
        if self._left_out:
            yield f"the recorded baseline is left out, {self._left_out}"
        if (wearer := self._gaze.participant) and choices.participant not in (None, wearer):
            yield f"it was recorded as {wearer}, and is read as {choices.participant}"

    def _open(self, entry: Entry) -> Entry | None:
        choices, values = self._choices, entry.values
        self._recorded = self._recorded or values
        model = self._model or _find_model(values, self._folder)
        same_model = model.sha256 == values.get("model_sha256", model.sha256)
        able = for_spans(model, values.get("windows", ())).recipe.windows
        offered = [n for n in values.get("windows", ()) if n in able]
        windows = sorted(choices.windows or offered or model.recipe.windows)
        step = values.get("step", _STEP) if choices.step is None else choices.step
        if choices.baseline is not None:
            self._no_baseline = "as asked" if choices.baseline == NONE else "for the one given"
        else:
            self._no_baseline = None if same_model else "since it belongs to another model"
        before, self._now = self._now, {"model": model, "windows": windows, "step": step}
        self._now["participant"] = (
            choices.participant or values.get("participant") or self._gaze.participant
        )
        self._now["reference"] = self.references.open(values, model)
        arguments = {**self._now, **self._settings(values)}
        same_windows = (windows, step) == (values.get("windows", windows), values.get("step", step))
        kept = self._baseline(values) or {**values, "baseline": None}
        if self._no_baseline or not self.references.as_recorded:
            kept["parts"] = {}  # the state so far was read against it
        if entry.name == "start" or (same_model and same_windows):
            return entry._replace(values={**kept, "with": arguments})
        # Checkpoints are of other windows, so the run is predicted from its first sample.
        self._fresh = True
        opening = {"with": arguments, "baseline": kept.get("baseline")}
        return None if before else Entry(-math.inf, "start", opening)

    def _settings(self, values: Mapping[str, Any]) -> dict[str, Any]:
        merged = {name: {**values.get(name, {}), **given} for name, given in self._given.items()}
        trigger = merged["trigger"]
        if trigger.get("window") not in self._now["windows"]:
            trigger["window"] = self._given["trigger"].get("window")
        return merged

    def _baseline(self, values: Mapping[str, Any]) -> dict[str, Any] | None:
        """``values`` with their baseline as the wearer's, or None if it is left out."""
        baseline, why = values.get("baseline"), self._no_baseline
        if baseline and any(f"{n:g}" not in baseline["log_odds"] for n in self._now["windows"]):
            why = why or "since it was taken with other window lengths"
        if why and (baseline or "seconds" in values):
            self._left_out = why
        if why:
            return None
        if baseline:
            return {**values, "baseline": {**baseline, "participant": self._now["participant"]}}
        return dict(values)


def _find_model(settings: Mapping[str, Any], folder: Path) -> Model:
    """The model with the recorded hash: bundled, where it was, or beside the recording or here."""
    wanted = settings.get("model_sha256")
    if wanted is None:
        return load_model("default")
    if wanted.startswith(CODE):
        raise StreamgazeError(
            f"It was recorded with {settings.get('model')}, a classifier of your own, and holds no "
            "code. Pass it as the model from Python, or choose another: --model default."
        )
    return bundled(wanted) or find_named("model", load_model, settings, folder)
