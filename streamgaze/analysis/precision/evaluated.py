"""The threshold of an evaluation, whose model may be trained on the pilot itself."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from streamgaze.analysis.precision.choice import (
    SETTINGS,
    Choice,
    check_precision,
    choose_among,
    require_one_cue,
    saved,
)
from streamgaze.analysis.prediction_table import Predicting
from streamgaze.errors import StreamgazeError
from streamgaze.models import Model
from streamgaze.models.own import OwnModel, as_model
from streamgaze.paths import claim_results
from streamgaze.pipeline import Smoothing, TriggerSettings
from streamgaze.training import trainer
from streamgaze.training.settings import Settings
from streamgaze.training.study import Study
from streamgaze.training.trial_table import leading

log = logging.getLogger(__name__)

MODEL = "model.safetensors"
Folder = str | os.PathLike[str] | None


def check(
    study: Study, wanted: list[Settings], precision: float, live: Mapping[str, Any], by_person: bool
) -> None:
    """Refuse, before any training, what would not give cues of held-out recordings."""
    check_precision(precision)
    if len(wanted) > 1 or wanted[0].whole_recording or wanted[0].test_augment or not by_person:
        raise StreamgazeError(
            "--precision is for one model of windows, in folds by person. Leave out --protocol, "
            "--test-augment and settings to compare."
        )
    people = {
        (trial.path, trial.columns.get("stream"), trial.participant) for trial in study.trials
    }
    if study.recordings is None or len(people) > len({own[:2] for own in people}):
        raise StreamgazeError("--precision needs recordings that are each of one person.")
    if any(trial.scanpath for trial in study.trials):
        raise StreamgazeError("--precision replays samples, and this study lists tables of events.")
    if len(study.classes) != 2:
        raise StreamgazeError(f"--precision needs two labels, not {len(study.classes)}.")
    Smoothing(live["smoothing"] or 0)
    trigger = TriggerSettings(None, live["dwell"] or 0, live["refractory"] or 0, live["cue"])
    require_one_cue(trigger, study.classes)


def claim_files(study: Study, out: Folder, force: bool, *, trains: bool) -> None:
    """Make sure that the settings can be written, and the model if one is trained."""
    names = [SETTINGS, MODEL] if trains else [SETTINGS]
    claim_results([Path(out, name) for name in names if out], force, keep=study.files)


def choose_for(
    study: Study,
    results: Mapping[str, Any],
    settings: Settings,
    given: Any,
    precision: float,
    live: Mapping[str, Any],
    out: Folder,
) -> Choice:
    """For the longest window of an evaluation's ``results``, with the model ``given`` if any.

    Without one, each fold's people are predicted by a model of the others, and the settings get
    a model of everyone. ``live`` holds keywords of ``predict``.
    """
    window = leading(results["settings"])["window"]
    settings = replace(settings, windows=(window,))
    shared = ("baseline", "reference", "stimulus", "stimulus_marker", "device")
    options = {**live, **{name: getattr(settings, name) for name in shared}}
    work = []
    for number, fold in enumerate(results["folds"], 1):
        model = given
        if given is None:
            log.info("Cues of held-out people: fold %d of %d", number, len(results["folds"]))
            trials = sorted(fold["train"]["trials"] + fold["validation"]["trials"])
            model = _trained(replace(study, trials=[study.trials[k] for k in trials]), settings)
        job = Predicting(study, model, window, **options)
        paths = {
            (study.trials[k].path, study.trials[k].columns.get("stream"))
            for k in fold["test"]["trials"]
        }
        work += [
            (job, listed)
            for listed in job.recordings.listed
            if (listed.rows[0].path, listed.rows[0].columns.get("stream")) in paths
        ]
    choice = choose_among(work, precision)
    if choice.reached:
        choice.settings["model"] = given if given is not None else _trained(study, settings)
    if not out or isinstance(as_model(model), OwnModel):  # which has no file
        return choice
    if choice.reached and given is None:
        choice.settings["model"].save(Path(out, MODEL))
        choice.settings["model"] = Path(out, MODEL)
    return saved(choice, Path(out, SETTINGS))


def _trained(study: Study, settings: Settings) -> Model:
    model = trainer.train(study, settings)
    if model.notes.get("interrupted"):
        raise KeyboardInterrupt
    return model
