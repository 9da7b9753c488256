"""From a study to a model."""

import logging
from collections.abc import Callable
from dataclasses import asdict, replace

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from streamgaze.gaze import Floats
from streamgaze.models import Model, Recipe
from streamgaze.models.engine import pick_device
from streamgaze.models.networks import build
from streamgaze.models.recordings import label_probabilities
from streamgaze.training import scores
from streamgaze.training.dataset import Cut, Dataset, make_dataset
from streamgaze.training.examples import Examples, Indices
from streamgaze.training.fitting import Fitted, Schedule, fit, logits_of
from streamgaze.training.folds import hold_out, require_classes
from streamgaze.training.inspection import require_examples, window_lines
from streamgaze.training.progress import progress
from streamgaze.training.settings import Settings, recipe_for, single_lengths
from streamgaze.training.study import Study

log = logging.getLogger(__name__)


def train(study: Study, settings: Settings | None = None) -> Model:
    """Fit a network for each window length, stopping early on people held out for that.

    After Ctrl-C the model holds the best weights so far, and ``notes["interrupted"]`` is true.
    """
    settings = settings or Settings()
    require_classes(study)
    pick_device(settings.device)
    recipe = recipe_for(study, settings)
    split = hold_out(study, np.arange(len(study.trials)), settings.seed)
    networks, measured = {}, {}
    interrupted = False
    try:
        for single in single_lengths(recipe):
            (length,) = single.windows
            networks[length], measured[f"{length:g}"] = _train_one(study, single, settings, *split)
            if interrupted := measured[f"{length:g}"].pop("interrupted"):
                break
    except KeyboardInterrupt:
        if not networks:
            raise
        interrupted = True
    inherited = settings.like.people if settings.like and settings.fine_tune else []
    return Model.from_networks(
        replace(recipe, windows=tuple(networks)),
        networks,
        scores={"validation": measured},
        people=sorted({*study.people.tolist(), *inherited}),
        notes={"settings": settings.to_dict(), "interrupted": interrupted},
    )


def fit_rows(
    dataset: Dataset,
    settings: Settings,
    train: Indices,
    validation: Indices,
    on_epoch: Callable[[Fitted], None] = lambda _: None,
) -> tuple[nn.Module, Fitted]:
    network = _starting_network(dataset.recipe, settings)
    fitted = fit(
        network,
        dataset.examples(train, settings.preset),
        dataset.examples(validation),
        Schedule(**settings.schedule()),
        seed=settings.seed,
        device=settings.device,
        on_epoch=on_epoch,
    )
    return network, fitted


def probabilities_of(network: nn.Module, recipe: Recipe, examples: Examples, device: str) -> Floats:
    if not examples:
        return np.empty((0, len(recipe.classes)))
    logits = logits_of(network, examples, device).astype(float)
    return label_probabilities(logits, recipe) if recipe.whole_recording else softmax(logits, 1)


def _train_one(
    study: Study, recipe: Recipe, settings: Settings, train: Indices, validation: Indices
) -> tuple[nn.Module, dict]:
    dataset = make_dataset(study, Cut(recipe, settings.step, settings.skip, bool(settings.preset)))
    log.info("%s", "\n".join(window_lines(dataset)))
    require_examples(study, dataset, study.classes)
    rows, held = dataset.rows(train), dataset.rows(validation)
    if not len(held) or (dataset.targets[held].any(0) > dataset.targets[rows].any(0)).any():
        log.warning("Too few trials to hold some out: training for all %d epochs.", settings.epochs)
        rows, held = np.union1d(rows, held), held[:0]
    with progress("Epoch", settings.epochs) as advance:
        network, fitted = fit_rows(
            dataset,
            settings,
            rows,
            held,
            lambda so_far: advance(
                f"validation loss {so_far.validation_loss:.4f} (epoch {so_far.best_epoch})"
                if len(held)
                else "no validation"
            ),
        )
    if not fitted.best_epoch:
        raise KeyboardInterrupt
    measured = asdict(fitted) | {"windows": len(held)}
    if len(held) and not fitted.interrupted:
        multilabel = bool(recipe.options.get("multilabel"))
        chances = probabilities_of(network, recipe, dataset.examples(held), settings.device)
        counts = scores.tally(dataset.targets[held] > 0, scores.decide(chances, multilabel))
        measured |= {
            "balanced_accuracy": float(scores.balanced_accuracy(counts, multilabel)),
            "answered": len(held) / int(np.isin(dataset.trial, validation).sum()),
            "people": np.unique(study.people[validation]).tolist(),
        }
    return network, measured


def _starting_network(recipe: Recipe, settings: Settings) -> nn.Module:
    """New weights, or a model's. Other classes than the model's get a new last layer."""
    torch.manual_seed(settings.seed)
    network = build(recipe)
    if settings.like is not None and settings.fine_tune:
        weights = settings.like.network(recipe.windows[0]).state_dict()
        if recipe.classes != settings.like.recipe.classes:
            last = [name for name, m in network.named_modules() if isinstance(m, nn.Linear)][-1]
            del weights[f"{last}.weight"], weights[f"{last}.bias"]
        network.load_state_dict(weights, strict=False)
    return network
