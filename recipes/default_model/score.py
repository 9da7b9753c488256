"""Score the default model's recipe in five folds by person, and bundle the model.

    python -m recipes.default_model.score DATA WORK

Each fold's model is made by the trainer from the other folds' people alone, and is kept as
``WORK/folds/outer-K.safetensors``. Windows do not overlap.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from recipes.default_model import second_render
from recipes.default_model.build import SETTINGS
from recipes.default_model.data import training_study, wandering
from streamgaze.gaze import Floats
from streamgaze.models import Model, load_model
from streamgaze.models.model import DEFAULT
from streamgaze.pipeline import Baseline, Predictor
from streamgaze.training.calibration import BASELINE_SECONDS
from streamgaze.training.dataset import Cut, make_dataset
from streamgaze.training.folds import Fold, Protocol
from streamgaze.training.heldout import HeldOut
from streamgaze.training.jobs import Outcome, score
from streamgaze.training.learning import learn
from streamgaze.training.recipe_choice import recipe_for, single_lengths
from streamgaze.training.rendering import Setup, render
from streamgaze.training.study import Study, Trial, read_study
from streamgaze.training.trainer import join_lengths

Renderer = Callable[[Trial, np.random.Generator], tuple[Floats, Floats]]


def through(setup: Setup, trial: Trial, random: np.random.Generator) -> tuple[Floats, Floats]:
    return render(trial.scanpath, trial.time[0], trial.time[-1], setup, random)


TRACKERS: dict[tuple[str, str], Renderer] = {
    ("videos", "no blinks"): partial(through, Setup(blinks=False)),
    ("videos", "30 Hz, 0.2° noise"): partial(through, Setup(rate=30, noise=0.2)),
    ("videos", "walking"): partial(through, Setup(rate=60, head="dynamic", sway=12)),
    ("videos", "twice as wide"): partial(through, Setup(rate=60, scale=2)),
    ("videos", "0.6 losses a second"): partial(through, Setup(rate=60, losses=0.6)),
    ("videos", "second renderer"): lambda trial, random: second_render.render(
        trial.scanpath, random
    ),
    ("recall", "resting in gaps"): partial(through, Setup(glide=False)),
    ("recall", "blinks added"): partial(through, Setup(added_blinks=0.3)),
}
LEFT_OUT = ("videos", "recall")


def fold_models(study: Study, folder: Path) -> dict[str, Model]:
    """A model without each fold's people, and one without each data set."""
    everything = np.arange(len(study.trials))
    trained = {
        f"outer-{k}": np.setdiff1d(everything, f.test)
        for k, f in enumerate(Protocol().split(study))
    }
    trained |= {f"without-{name}": everything[study.datasets != name] for name in LEFT_OUT}
    paths = {name: folder / f"{name}.safetensors" for name in trained}
    if not all(path.exists() for path in paths.values()):
        parts: dict[str, list[Model]] = {name: [] for name in trained}
        for recipe in single_lengths(recipe_for(study, SETTINGS)):
            dataset = make_dataset(study, Cut.of(recipe, SETTINGS))
            for name, trials in trained.items():
                if dataset.targets[dataset.rows(trials)].any(axis=0).all():
                    own = SETTINGS if "outer" in name else replace(SETTINGS, dictated="answer")
                    parts[name].append(learn(dataset, own, trials, trials[:0]).model)
        folder.mkdir(exist_ok=True)
        for name, trials in trained.items():
            model = join_lengths(parts[name])
            model.people = sorted(set(study.people[trials].tolist()))
            model.save(paths[name])
    return {name: load_model(path) for name, path in paths.items()}


def answers(trials: list[Trial], models: list[Model]) -> Iterator[tuple[float, HeldOut]]:
    """By window length, each trial as read by the model that has not seen its person."""
    study = Study(trials)
    tested = [np.flatnonzero(~np.isin(study.people, model.people)) for model in models]
    folds = [Fold("", test[:0], test[:0], test) for test in tested]
    for recipe in single_lengths(models[0].recipe):
        dataset = make_dataset(study, Cut(recipe))
        rows = [dataset.rows(test) for test in tested]
        outcomes = [
            score(model, dataset, own, SETTINGS) if len(own) else Outcome()
            for model, own in zip(models, rows)
        ]
        if len(dataset.trial):
            yield recipe.windows[0], HeldOut.collect(study, dataset, folds, outcomes)


def baselines(
    own: HeldOut, trials: list[Trial], model: Model, length: float
) -> Iterator[tuple[HeldOut, Baseline]]:
    """One person's baselines, each with their windows of other stimuli.

    The first 30 s of each attentive video are taken as in a live run. Pictures are shown for one
    window each, so there the first ten are averaged.
    """
    attentive = own.study.truth(("external",))[own.trial, 0]
    tasks = np.array([trials[k].task for k in own.trial])
    if not tasks[0]:
        taken = np.flatnonzero(attentive)[: int(BASELINE_SECONDS // length)]
        mean = {f"{length:g}": logit(own.probabilities[taken, 1]).mean()}
        yield own.where(~np.isin(own.trial, own.trial[taken])), Baseline(mean, BASELINE_SECONDS, "")
        return
    for trial in (trials[k] for k in np.unique(own.trial[attentive])):
        early = trial.time <= trial.time[0] + BASELINE_SECONDS + 1
        predictor = Predictor(model, length, device="cpu", baseline=BASELINE_SECONDS)
        predictor.push(trial.time[early], trial.samples[early])
        if predictor.baseline:
            yield own.where(tasks != trial.task), predictor.baseline


def with_baselines(
    held: HeldOut, trials: list[Trial], models: list[Model], length: float
) -> Iterator[tuple[str, HeldOut]]:
    """Windows as read against each of their person's baselines, and the same ones without."""
    held, plain, adjusted = held.answered, [], []
    for person in np.unique(held.people):
        own = held.where(held.people == person)
        model = models[own.fold[0]]
        for rest, baseline in baselines(own, trials, model, length):
            odds = logit(rest.probabilities[:, 1])
            read = expit([baseline.adjust(model, length, [0, value])[1] for value in odds])
            plain.append(rest)
            adjusted.append(replace(rest, probabilities=np.column_stack([1 - read, read])))
    yield "with a baseline", HeldOut.join(adjusted)
    yield "those windows without", HeldOut.join(plain)


def figures(held: HeldOut) -> dict[str, float]:
    summary, (hits, misses, _, _) = held.summary(), held.counts()
    people = [person["balanced_accuracy"] for person in summary["people"] if person["answered"]]
    found = {
        "balanced_accuracy": summary["balanced_accuracy"],
        **dict(zip(("low", "high"), summary["interval"])),
        "answered": summary["answered"],
        "calibration_error": summary["calibration"]["expected_error"],
        **dict(zip(("recall_external", "recall_internal"), hits / (hits + misses))),
        **dict(zip(("worst_person", "best_person"), np.quantile(people, [0, 1]))),
    }
    return {name: round(float(value), 4) for name, value in found.items()}


def main(data: Path, work: Path) -> None:
    study, random = training_study(data, work), np.random.default_rng(3)
    models = fold_models(study, work / "folds")
    outer = [model for name, model in models.items() if name.startswith("outer")]
    sets = {name: [trial for trial in study.trials if trial.dataset == name] for name in LEFT_OUT}
    scores = {}
    for name, trials in sets.items():
        for length, held in answers(trials, outer):
            scores[name, "as rendered", length] = figures(held)
            for how, own in with_baselines(held, trials, outer, length):
                scores[name, how, length] = figures(own)
        for length, held in answers(trials, [models[f"without-{name}"]]):
            scores[name, "left out of training", length] = figures(held)
    for (name, how), renderer in TRACKERS.items():
        drawn = ((trial, *renderer(trial, random)) for trial in sets[name])
        trials = [replace(t, time=time, samples=own.astype(np.float32)) for t, time, own in drawn]
        scores |= {(name, how, n): figures(held) for n, held in answers(trials, outer)}
    model = load_model(work / "default.safetensors")
    for length, held in answers(read_study(wandering(data, work)).trials, [model]):
        scores["wandering", "left out of training", length] = figures(held)
    print(pd.DataFrame(scores).T.to_string())

    model.scores = {"protocol": "person-independent, 5 folds, rendered from recorded events"}
    for (name, how, length), own in scores.items():
        if how == "as rendered":
            model.scores[f"{length:g} s" if name == "videos" else f"{length:g} s, {name}"] = own
    model.save(DEFAULT)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
