"""From a labelled pilot and a wanted precision to the settings for a live run."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamgaze.analysis.precision.pilot import Course
from streamgaze.analysis.precision.sweep import LEAST_CUES, USUAL_RATE, Sweep
from streamgaze.analysis.prediction_table import Predicting, PredictOptions, Run, table_of
from streamgaze.errors import StreamgazeError
from streamgaze.models.own import ModelLike, OwnModel, as_model
from streamgaze.paths import claim_results
from streamgaze.pipeline import TriggerSettings
from streamgaze.pipeline.saved_settings import save_settings
from streamgaze.recordings import Data, Listed
from streamgaze.reference.group import GROUP
from streamgaze.reference.playlist import parse_stimulus
from streamgaze.reference.viewings import several

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

log = logging.getLogger(__name__)

SETTINGS = "cue-settings.json"
"""What the commands call the file of settings."""


@dataclass(repr=False)
class Choice:
    """A threshold for cues, and what to expect of it. Printed, it says so in words."""

    figures: dict[str, Any]
    """The ``wanted`` precision, whether it was ``reached``, the ``pilot``, what is ``expected``
    (of the most precise threshold, if none reached it), and the ``curve`` over thresholds."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Keywords for ``Monitor`` and ``predict``; none unless the precision was reached."""
    pilot: Predicting | None = None
    """The pilot's recordings with these settings, if one model predicted them all."""

    @property
    def reached(self) -> bool:
        return self.figures["reached"]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> Iterator[str]:
        figures, pilot, own = self.figures, self.figures["pilot"], self.figures["expected"]
        cued, wanted = figures["cue"], figures["wanted"]
        yield (
            f"Pilot: {pilot['people']} {'person' if pilot['people'] == 1 else 'people'}, "
            f"{pilot['minutes']:.0f} minutes, of which {pilot['labelled_minutes']:.0f} are "
            f"labelled; {pilot['rate']:.0%} of that time is {cued}."
        )
        if own is None:
            yield (
                f"It cannot show a precision of {wanted:g}: no threshold gives {LEAST_CUES} cues "
                "in labelled time. Record a longer pilot, or label more of it."
            )
            return
        if self.reached:
            yield f"For a precision of {wanted:g}, the threshold is {own['threshold']:g}:"
        else:
            yield (
                f"It cannot reach a precision of {wanted:g}. Ask for less, or try a baseline, a "
                f"reference or a model of this task. The best threshold is {own['threshold']:g}:"
            )
        yield f"  precision {_stated(own, 'precision', '.2f')}, from {own['cues']} labelled cues"
        if others := figures["on_others"]:
            yield (
                f"  precision {others['precision']:.2f} with each person's threshold chosen on the "
                f"others ({others['people']} people, {others['cues']} cues)"
            )
        at_usual = _stated(own, "precision_at_20", ".2f")
        yield f"  precision {at_usual} if {USUAL_RATE:.0%} of the time were {cued}"
        yield f"  cues a minute {_stated(own, 'cues_a_minute', '.2f')}"
        if own["delay"] is None:
            yield f"  delay not known, as no cue followed a labelled onset of {cued}"
        else:
            yield (
                f"  median delay in seconds {_stated(own, 'delay', '.1f')}; {own['followed']} of "
                f"{own['switches']} switches were cued"
            )

    def predict(
        self, *, report: str | os.PathLike[str] | None = None, force: bool = False
    ) -> "pd.DataFrame":
        """The pilot's table, as from ``streamgaze.predict``, with the chosen threshold."""
        if self.pilot is None:
            raise StreamgazeError(
                "Only a precision that choose_threshold has reached comes with predictions."
            )
        return table_of(self.pilot, report, force)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file for ``monitor --settings`` and ``load_settings``."""
        if not self.reached:
            raise StreamgazeError("The precision was not reached, so there are no settings.")
        save_settings(Path(path), self.settings, self.figures)


def choose_threshold(
    data: Data,
    precision: float,
    model: ModelLike | None = None,
    windows: float | Iterable[float] | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    **options: "Unpack[PredictOptions]",
) -> Choice:
    """Choose the threshold at which a share of cues is right, on a labelled pilot.

    The pilot is predicted as it would be live, so it must be new to the model. To train on it
    too, use ``evaluate`` with ``precision``.

    Args:
        data: Labelled recordings, or a study. Probes label the time before them.
        precision: The share of cues that is to come while the cued class is labelled.
        model: As for ``predict``.
        windows: The window length that drives the trigger; by default the model's longest.
        out: Also save the settings to this file, if the precision is reached.
        force: Replace that file if it exists.
        **options: As for ``predict``: the smoothing, dwell, baseline and reference of the study
            to come, and how to read and label the recordings.

    Returns:
        The ``settings``, and the precision, rate of cues and delay to expect.
    """
    check_precision(precision)
    job = Predicting(data, model, windows, **options)
    claim_results([out], force, keep=job.inputs)
    if out and model is not None and isinstance(as_model(model), OwnModel):
        raise StreamgazeError("A classifier of your own has no file. Leave out --out.")
    asked = dict(job.choices)
    choice = choose_among([(job, listed) for listed in job.recordings.listed], precision)
    if choice.reached:
        chosen = {name: choice.settings[name] for name in ("model", "step", "smoothing", "trigger")}
        job.choices, choice.pilot = asked | chosen, job
        choice.settings["model"] = model if model is not None else choice.settings["model"]
    return saved(choice, out)


def check_precision(precision: float) -> None:
    if not 0 < precision < 1:
        raise StreamgazeError(
            f"--precision is a share between 0 and 1, as in 0.8, not {precision:g}."
        )


def require_one_cue(trigger: TriggerSettings, classes: tuple[str, ...]) -> None:
    if len(trigger.cued(classes)) > 1:
        raise StreamgazeError(f"Say which class is to be cued: --cue {' or '.join(classes)}.")


def saved(choice: Choice, out: str | os.PathLike[str] | None) -> Choice:
    """With its settings in ``out``, which has been claimed. No earlier ones stay there."""
    if out and choice.reached:
        choice.save(out)
    elif out:
        Path(out).unlink(missing_ok=True)
    return choice


def choose_among(work: Sequence[tuple[Predicting, Listed]], precision: float) -> Choice:
    """``choose_threshold`` for recordings that each come with the job that predicts them."""
    courses, seen = [], []
    settings: dict[str, Any] = {}
    for job, listed in work:
        run = _run(job, listed, settings)
        courses.append(course := Course.of(run))
        own = _settings_of(run, job.choices)
        settings = settings or own
        if own["baseline"] != settings["baseline"] or (own["reference"] is None) != (
            settings["reference"] is None
        ):
            raise StreamgazeError(
                f"{run.name} was recorded with another baseline or reference than the first "
                "recording. Give --baseline or --reference, so that all are read alike."
            )
        if course.participant.casefold() in map(str.casefold, run.model.people):
            seen.append(course.participant)
    if seen:
        log.warning(
            "Warning: the model was trained on people of the same name, whose cues will look "
            "better than a new person's: %s.",
            ", ".join(dict.fromkeys(seen)),
        )
    classes = run.classes
    if {label for course in courses for _, _, label in course.spans} != set(classes):
        raise StreamgazeError(
            f"--precision needs a pilot in which some time is labelled {classes[0]} and some "
            f"{classes[1]}. `streamgaze check` shows its labels; for probes, give --before."
        )
    sweep = Sweep(courses, classes, settings["smoothing"], settings["trigger"], settings["step"])
    chosen, figures = sweep.choose(precision), sweep.figures(precision)
    if chosen is None:
        return Choice(figures)
    settings |= {
        "smoothing": asdict(sweep.candidates[chosen]),
        "trigger": asdict(settings["trigger"]),
    }
    return Choice(figures, {name: value for name, value in settings.items() if value is not None})


def _run(job: Predicting, listed: Listed, first: Mapping[str, Any]) -> Run:
    """A recording's run with the ``first`` one's settings, where a recording has its own."""
    for name in first.keys() & {"windows", "step", "smoothing", "trigger"}:
        job.choices[name] = first[name]
    if first and job.choices["model"] is None:
        job.choices["model"] = first["model"]
    run = job.run(listed)
    if run.rerun is None or len(run.classes) != 2:
        raise StreamgazeError("--precision is for models that tell two classes apart in windows.")
    require_one_cue(run.rerun.pipeline.trigger.settings, run.classes)
    return run


def _settings_of(run: Run, choices: Mapping[str, Any]) -> dict[str, Any]:
    """What a live run needs in order to read gaze as this one did."""
    assert run.rerun is not None
    pipeline, baselines = run.rerun.pipeline, run.rerun.baselines
    baseline = choices.get("baseline")
    if not isinstance(baseline, int | float):
        baseline = round(baselines[0][1].seconds) if baselines else None
    grouped = GROUP in (choices.get("reference"), pipeline.settings.get("reference"))
    markers = choices.get("stimulus_marker")
    # Beside markers, a name says which stimulus they start. When one starts is the pilot's own.
    named = [text for text in several(choices.get("stimulus")) if parse_stimulus(text)[1] is None]
    return {
        "model": pipeline.model,
        "windows": [pipeline.trigger.settings.window],
        "step": pipeline.step,
        "smoothing": pipeline.smoothing,
        "trigger": pipeline.trigger.settings,
        "baseline": baseline,
        "reference": GROUP if grouped else pipeline.reference,
        "stimulus": named if markers and named else None,
        "stimulus_marker": markers,
    }


def _stated(figures: Mapping[str, Any], name: str, form: str) -> str:
    low, high = figures[f"{name}_interval"]
    return f"{figures[name]:{form}} (95% interval {low:{form}} to {high:{form}})"
