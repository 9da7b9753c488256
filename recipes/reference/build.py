"""Teach the default model to read a reference: ``python -m recipes.reference.build DATA WORK``

It runs after ``recipes.default_model.score``, whose fold models give every window an answer from a
network that never saw its person. The trainer's second stage is fitted on those answers: for the
bundled model on everyone, and for each fold's model, kept in ``WORK/reference``, on its own people.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from recipes.default_model.data import videos
from recipes.default_model.score import answers
from streamgaze.models import Model, load_model
from streamgaze.models.model import DEFAULT
from streamgaze.reference.file import Reference
from streamgaze.reference.viewings import as_reference
from streamgaze.training.calibration import Unseen
from streamgaze.training.examples import Indices
from streamgaze.training.reference import fit_reference, with_viewings
from streamgaze.training.settings import Settings
from streamgaze.training.study import Study, read_study


def watched(data: Path, work: Path) -> Study:
    """The videos' study, in which each trial is one viewing."""
    return with_viewings(read_study(videos(data, work)), Settings(reference="group"))


def viewers(study: Study, label: str = "external") -> Reference:
    return as_reference(trial.viewings[0] for trial in study.trials if trial.labels == (label,))


def fold_models(folder: Path) -> list[Model]:
    return [load_model(path) for path in sorted(folder.glob("outer-*.safetensors"))]


def held_out(study: Study, models: list[Model]) -> dict[float, Unseen]:
    """By window length, the answered windows that do not overlap."""
    found = {}
    for length, everything in answers(study.trials, models):
        held = everything.answered
        label = study.truth(held.classes)[held.trial].argmax(axis=1)
        logits = np.log(held.probabilities)
        found[length] = Unseen(held.trial, held.end, label, np.ones(len(label)), logits)
    return found


def among(unseen: Unseen, trials: Indices) -> Unseen:
    return Unseen(*(column[np.isin(unseen.trial, trials)] for column in unseen))


def taught(model: Model, study: Study, unseen: dict[float, Unseen], trials: Indices) -> Model:
    """``model``, with a second stage that has learnt from these trials alone."""
    reference = viewers(study)
    weights = {
        f"{length:g}": fit_reference(study, among(own, trials), trials, reference, length, seed=0)
        for length, own in unseen.items()
    }
    return replace(model, reference=weights)


def main(data: Path, work: Path) -> None:
    study, models = watched(data, work), fold_models(work / "folds")
    unseen = held_out(study, models)
    (work / "reference").mkdir(exist_ok=True)
    for k, model in enumerate(models):
        trials = np.flatnonzero(np.isin(study.people, model.people))
        taught(model, study, unseen, trials).save(work / "reference" / f"outer-{k}.safetensors")
    taught(load_model(DEFAULT), study, unseen, np.arange(len(study.trials))).save(DEFAULT)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
