"""Running settings on the same folds, and gathering what a report needs."""

import logging
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from functools import reduce
from typing import Any

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.models import Model, Recipe
from streamgaze.models.own import OwnModel, name_of
from streamgaze.reference.file import Reference
from streamgaze.reference.weights import Weights
from streamgaze.training.baselines import with_baselines
from streamgaze.training.confounds import confound_scores
from streamgaze.training.dataset import Cut, Dataset, digest, make_dataset
from streamgaze.training.folds import Fold, Protocol
from streamgaze.training.heldout import HeldOut
from streamgaze.training.inspection import describe_windows, require_examples, window_lines
from streamgaze.training.jobs import Job, Outcome
from streamgaze.training.progress import progress
from streamgaze.training.recipe_choice import recipe_for, single_lengths
from streamgaze.training.reference import note_bases, with_viewings
from streamgaze.training.results import assemble
from streamgaze.training.settings import Settings
from streamgaze.training.study import Study
from streamgaze.training.trial_table import measure_trials
from streamgaze.training.workers import Workers

log = logging.getLogger(__name__)

SELECTED = "chosen on inner folds"


def evaluate(
    study: Study,
    settings: Settings | list[Settings] | None = None,
    protocol: Protocol | None = None,
    *,
    inner_folds: int = 0,
    importance: bool = False,
    workers: Workers | None = None,
) -> dict[str, Any]:
    """Train and test each setting at each window length. Returns what `results.json` holds.

    With ``inner_folds``, one more row shows the score of choosing, in each fold, the setting with
    the best macro F1 on that many folds of its training data.
    """
    settings = [settings] if isinstance(settings, Settings) else settings
    protocol = protocol or Protocol()
    study = with_baselines(reduce(with_viewings, settings or (), study), settings or [])
    folds = protocol.split(study)
    inner = [
        Protocol(protocol.name, inner_folds, seed=protocol.seed).split(
            study, np.union1d(fold.train, fold.validation)
        )
        for fold in (folds if inner_folds else ())
    ]
    run = _Scoring(study, folds, folds, workers or Workers(), importance, inner)
    entries = run.all(settings or [Settings()])
    if inner:
        entries.append(run.selection(entries))
    starts = [own.like for own in settings or () if own.like and own.fine_tune]
    return assemble(study, protocol, folds, entries, _seen(study, starts))


def evaluate_model(
    study: Study, model: Model, settings: list[Settings] | None = None, *, importance: bool = False
) -> dict[str, Any]:
    """Score a model as it is. Of ``settings``, those that choose and alter test windows count."""
    if strangers := [name for name in study.classes if name not in model.recipe.classes]:
        raise StreamgazeError(
            f"The study has the label {strangers[0]}, and {model.name} knows only "
            f"{', '.join(model.recipe.classes)}. Use those names in the study, or train a model."
        )
    if any(own.reference for own in settings or ()):
        Weights(model, model.recipe.windows[0])  # refuses a model that reads no reference
    if study.conflict:
        raise StreamgazeError(f"This study cannot be evaluated: {study.conflict}")
    settings = [
        replace(own, arch=model.recipe.arch, like=model, fine_tune=True)
        for own in settings or [Settings()]
    ]
    study = with_baselines(reduce(with_viewings, settings, study), settings)
    everything = np.arange(len(study.trials))
    folds = [Fold("all", everything[:0], everything[:0], everything)]
    run = _Scoring(study, folds, _any_folds(study), Workers(processes=1), importance, trains=False)
    entries = run.all(settings)
    seen = _seen(study, [model])
    for entry, held in zip(entries, run.held):
        entry["unseen_balanced_accuracy"] = held.where(
            ~np.isin(held.people, seen)
        ).balanced_accuracy()
    return assemble(study, model, folds, entries, seen)


@dataclass
class _Scoring:
    study: Study
    folds: list[Fold]
    confound_folds: list[Fold]
    workers: Workers
    explains: bool
    inner: list[list[Fold]] = field(default_factory=list)
    trains: bool = True
    held: list[HeldOut] = field(default_factory=list)
    inner_scores: list[list[float]] = field(default_factory=list)
    differing: list[str] = field(default_factory=list)
    """The fields in which the settings differ, beyond those that every name shows."""

    def all(self, wanted: list[Settings]) -> list[dict[str, Any]]:
        """One dataset is held at a time, and serves consecutive settings with the same inputs."""
        pairs = [pair for own in wanted for pair in _single(self.study, own)]
        pairs = list({repr((own.to_dict(), r)): (own, r) for own, r in pairs}.values())
        self.differing = _differing([own for own, _ in pairs], self.trains)
        pairs.sort(key=lambda pair: 0 if pair[1].whole_recording else pair[1].windows[0])
        study_digest, entries = digest(self.study), []
        last: Cut | None = None
        gaze = any(
            own.preset or own.test_augment or isinstance(own.like, OwnModel) for own, _ in pairs
        )
        shown = set()
        for settings, recipe in pairs:
            cut = Cut.of(recipe, settings)._replace(keep_gaze=gaze)
            if cut != last:
                dataset = None  # freed before the next is made
                dataset, last = make_dataset(self.study, cut), cut
                if (lines := "\n".join(window_lines(dataset))) not in shown:
                    shown.add(lines)
                    log.info("%s", lines)
                require_examples(self.study, dataset, self.study.classes)
                confounds = confound_scores(self.study, dataset, self.confound_folds)
            assert dataset is not None
            entries.append(self._one(dataset, settings, study_digest) | {"confounds": confounds})
        return entries

    def selection(self, entries: list[dict[str, Any]]) -> dict[str, Any]:
        best = np.argmax(self.inner_scores, axis=0)
        parts = [self.held[k].where(self.held[k].fold == fold) for fold, k in enumerate(best)]
        held = HeldOut.join(parts)
        return {
            "name": SELECTED,
            "chosen": [entries[k]["name"] for k in best],
            "inner_folds": len(self.inner[0]),
            "inner_macro_f1": dict(zip((entry["name"] for entry in entries), self.inner_scores)),
            "classes": held.classes,
            **held.summary(),
            "predictions": held.records(),
        }

    def _one(self, dataset: Dataset, settings: Settings, study_digest: str) -> dict[str, Any]:
        facets = _facets(settings, dataset.recipe, self.trains) | {
            name: _stated(settings, name) for name in self.differing
        }
        name = ", ".join(filter(None, facets.values()))
        jobs = [Job(dataset.recipe, settings, f, self.trains, self.explains) for f in self.folds]
        jobs += [Job(dataset.recipe, settings, fold) for folds in self.inner for fold in folds]
        with progress(f"{name}: finished", len(jobs)) as advance:
            pending = iter(self.workers.run(dataset, jobs, study_digest, advance))
        outcomes = [next(pending) for _ in self.folds]
        held = HeldOut.collect(self.study, dataset, self.folds, outcomes)
        if held.balanced_accuracy() is None:
            if set_aside := Counter(reason for one in outcomes for reason in one.reasons):
                reason = set_aside.most_common(1)[0][0]
                raise StreamgazeError(f"{name} answers no window of this study: {reason}.")
            raise StreamgazeError(
                f"No fold of {name} has usable windows both to train and to test on. Look at the "
                "rejected windows with `streamgaze check`."
            )
        self.held.append(held)
        self.inner_scores.append(
            [
                HeldOut.collect(
                    self.study, dataset, folds, [next(pending) for _ in folds]
                ).macro_f1()
                for folds in self.inner
            ]
        )
        entry = {
            "name": name,
            "facets": facets,
            "window": None if dataset.recipe.whole_recording else dataset.recipe.windows[0],
            "classes": held.classes,
            **held.summary(),
            "settings": settings.to_dict(),
            "recipe": asdict(dataset.recipe),
            "windows": describe_windows(dataset),
            "set_aside": dict(Counter(r for one in outcomes for r in one.reasons if r)),
            "epochs": [outcome.epochs for outcome in outcomes],
            "best_epochs": [outcome.best_epoch for outcome in outcomes],
            "measures": measure_trials(dataset),
            "importance": _mean_importance(outcomes),
            "predictions": held.records(),
        }
        if settings.reference is not None:
            rows = [row for outcome in outcomes for row in outcome.referenced]
            note_bases(entry, settings, dataset.trial[rows], dataset.end[rows])
        return entry


def _single(study: Study, settings: Settings) -> list[tuple[Settings, Recipe]]:
    recipes = single_lengths(recipe_for(study, settings))
    return [(replace(settings, windows=recipe.windows), recipe) for recipe in recipes]


def _facets(settings: Settings, recipe: Recipe, trains: bool) -> dict[str, str]:
    """The words by which settings of one run differ."""
    arch = settings.arch if settings.estimator is None else name_of(settings.estimator)
    if settings.like is not None:
        how = "from " if settings.fine_tune else "like "
        arch = f"{how if trains else ''}{settings.like.name}"
    return {
        "arch": arch,
        "window": "" if recipe.whole_recording else f"{recipe.windows[0]:g} s",
        "augment": "+".join(settings.augment),
        "test": f"tested with {settings.test_augment}" if settings.test_augment else "",
    }


def _differing(wanted: list[Settings], trains: bool) -> list[str]:
    named = ("arch", "windows", "augment", "test_augment", "fine_tune", "device")
    names = [own.name for own in fields(Settings) if own.name not in named]
    models = {own.like.sha256: own.like.name for own in wanted if own.like}
    if len(set(models.values())) == len(models) or not trains:
        names.remove("like")
    if len({"" if own.estimator is None else name_of(own.estimator) for own in wanted}) == len(
        {_stated(own, "estimator") for own in wanted}
    ):
        names.remove("estimator")
    return [name for name in names if len({_stated(own, name) for own in wanted}) > 1]


def _stated(settings: Settings, name: str) -> str:
    """A setting in words, such as ``epochs 5``; nothing where it is left to the architecture."""
    value = getattr(settings, name)
    if isinstance(value, Model | Reference):
        return value.sha256[:8]
    return "" if value in (None, {}, ()) else f"{name.replace('_', ' ')} {value}"


def _mean_importance(outcomes: list[Outcome]) -> dict[str, float]:
    tested = sum(len(outcome.rows) for outcome in outcomes)
    total: dict[str, float] = defaultdict(float)
    for outcome in outcomes:
        for name, rise in outcome.importance.items():
            total[name] += rise * len(outcome.rows) / tested
    return dict(sorted(total.items(), key=lambda item: -item[1]))


def _seen(study: Study, models: list[Model]) -> list[str]:
    known = {name.casefold() for m in models for name in (*m.people, m.participant) if name}
    return [name for name in np.unique(study.people).tolist() if name.casefold() in known]


def _any_folds(study: Study) -> list[Fold]:
    """Folds for the confound checks, which must be fitted even when the model is not."""
    for name in ("person-independent", "person-dependent"):
        with suppress(StreamgazeError):
            return Protocol(name).split(study)
    return []
