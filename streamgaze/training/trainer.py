"""From a study to a model."""

import logging
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from streamgaze.models import Model, Recipe
from streamgaze.models.dictated import Detector
from streamgaze.models.engine import pick_device
from streamgaze.models.recordings import label_probabilities
from streamgaze.training import scores
from streamgaze.training.dataset import Cut, Dataset, make_dataset
from streamgaze.training.detectors import reads_flow
from streamgaze.training.examples import Indices
from streamgaze.training.folds import hold_out, require_classes
from streamgaze.training.inspection import require_examples, window_lines
from streamgaze.training.learning import Learnt, learn
from streamgaze.training.own import train_estimator
from streamgaze.training.progress import progress
from streamgaze.training.recipe_choice import recipe_for, single_lengths
from streamgaze.training.reference import with_viewings
from streamgaze.training.settings import Settings
from streamgaze.training.study import Study

log = logging.getLogger(__name__)


def train(study: Study, settings: Settings | None = None) -> Model:
    """Fit a model to a study: for each window length a network, and how to read it by a baseline.

    After Ctrl-C the model holds the best weights so far, and ``notes["interrupted"]`` is true.
    """
    settings = settings or Settings()
    if settings.estimator is not None:
        return train_estimator(study, settings)
    require_classes(study)
    pick_device(settings.device)
    recipe, study = recipe_for(study, settings), with_viewings(study, settings)
    split = hold_out(study, np.arange(len(study.trials)), settings.seed)
    parts: list[Learnt] = []
    measured = {}
    interrupted = False
    try:
        for single in single_lengths(recipe):
            own = replace(settings, windows=single.windows)
            learnt, measured[f"{single.windows[0]:g}"] = _train_one(study, single, own, *split)
            parts.append(learnt)
            if interrupted := learnt.fitted.interrupted:
                break
    except KeyboardInterrupt:
        if not parts:
            raise
        interrupted = True
    model = join_lengths([part.model for part in parts])
    inherited = settings.like.people if settings.like and settings.fine_tune else []
    model.people = sorted({*study.people.tolist(), *inherited})
    model.scores = {"validation": measured}
    model.notes = {"settings": settings.to_dict(), "interrupted": interrupted}
    return model


def join_lengths(models: list[Model]) -> Model:
    """One model from those of single window lengths.

    If any of them was trained on dictated gaze, all lengths answer it.
    """
    lengths = tuple(model.recipe.windows[0] for model in models)
    joined = Model(replace(models[0].recipe, windows=lengths), {})
    guarded = all(
        Detector.of(model, length)
        for model, length in zip(models, lengths)
        if reads_flow(model.recipe)
    )
    for model in sorted(models, key=lambda model: model.recipe.windows):
        tensors = model.tensors.items()
        joined.tensors |= {k: v for k, v in tensors if guarded or not k.startswith("dictated.")}
        joined.baseline |= model.baseline
        joined.reference |= model.reference
        joined.familiar = model.familiar
    return joined


def _train_one(
    study: Study, recipe: Recipe, settings: Settings, train: Indices, validation: Indices
) -> tuple[Learnt, dict[str, Any]]:
    dataset = make_dataset(study, Cut.of(recipe, settings))
    log.info("%s", "\n".join(window_lines(dataset)))
    require_examples(study, dataset, study.classes)
    with progress("Epoch", settings.epochs) as advance:
        learnt = learn(
            dataset,
            settings,
            train,
            validation,
            lambda so_far: advance(
                f"validation loss {so_far.validation_loss:.4f} (epoch {so_far.best_epoch})"
                if so_far.validation_loss
                else "no validation"
            ),
        )
    if not learnt.fitted.best_epoch:
        raise KeyboardInterrupt
    if learnt.unseen is None:
        log.warning("Too few trials to hold some out: trained for all %d epochs.", settings.epochs)
    return learnt, _measured(dataset, learnt)


def _measured(dataset: Dataset, learnt: Learnt) -> dict[str, Any]:
    recipe, unseen = dataset.recipe, learnt.unseen
    measured = asdict(learnt.fitted) | {"windows": len(unseen.trial) if unseen else 0}
    if measured.pop("interrupted") or unseen is None:
        return measured
    multilabel, logits = bool(recipe.options.get("multilabel")), unseen.logits
    chances = label_probabilities(logits, recipe) if recipe.whole_recording else softmax(logits, 1)
    truth = dataset.study.truth(recipe.classes)[unseen.trial]
    counts = scores.tally(truth, scores.decide(chances, multilabel))
    people = np.unique(dataset.study.people[unseen.trial])
    return measured | {
        "balanced_accuracy": float(scores.balanced_accuracy(counts, multilabel)),
        "answered": len(unseen.trial) / int(np.isin(dataset.trial, unseen.trial).sum()),
        "people": people.tolist(),
    }
