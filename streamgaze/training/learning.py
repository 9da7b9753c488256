"""From some trials of a dataset to a whole model of one window length.

``train`` and each fold of ``evaluate`` make their models here, and so is the bundled one made.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from streamgaze.gaze import Floats
from streamgaze.models import Model, Recipe
from streamgaze.models.networks import Slim, build
from streamgaze.training import calibration, detectors
from streamgaze.training.calibration import Unseen
from streamgaze.training.dataset import Dataset
from streamgaze.training.ensemble import MEMBERS, WindowRows, fit_committee, fit_images
from streamgaze.training.examples import Indices
from streamgaze.training.fitting import Fitted, Schedule, fit, logits_of
from streamgaze.training.folds import parts_of
from streamgaze.training.reference import fit_reference, reference_for
from streamgaze.training.settings import Settings
from streamgaze.training.weighting import window_weights

OnEpoch = Callable[[Fitted], None]


class Learnt(NamedTuple):
    model: Model
    fitted: Fitted
    unseen: Unseen | None
    """Calibrated, held-out answers. None where there were too few trials to hold any out."""


def learn(
    dataset: Dataset,
    settings: Settings,
    train: Indices,
    validation: Indices,
    on_epoch: OnEpoch = lambda _: None,
) -> Learnt:
    """Fit a model to the trials ``train`` and ``validation``.

    A new slim network holds out each part of them in turn. Any other is stopped on ``validation``.
    """
    recipe, trials = dataset.recipe, np.union1d(train, validation)
    network = _starting_network(recipe, settings)
    if settings.by_committee:
        assert isinstance(network, Slim)
        fitted, unseen = _by_committee(network, dataset, settings, trials, on_epoch)
    else:
        fitted, unseen = _singly(network, dataset, settings, train, validation, on_epoch)
    (length,) = recipe.windows
    model = Model.from_networks(recipe, {length: network})
    if not recipe.whole_recording and fitted.best_epoch:
        rows = dataset.rows(trials)
        # Without held-out answers, those on the training data have to do.
        answers = unseen or _answers(network, dataset, settings, rows)
        resting = calibration.resting_class(recipe.classes, settings.baseline_class)
        weights = calibration.baseline_weights(dataset.study, answers, resting, length)
        model.baseline[f"{length:g}"] = weights
        if settings.reference is not None:
            others = reference_for(dataset.study, settings)
            model.reference[f"{length:g}"] = fit_reference(
                dataset.study, answers, trials, others, length, settings.seed
            )
        real = rows[~dataset.study.simulated[dataset.trial[rows]]]
        seen = dataset.features[real if len(real) else rows]
        model.familiar = calibration.familiar_ranges(recipe.inputs.features, seen, length)
        model.tensors |= _detector(dataset, settings, trials, fitted.interrupted)
    return Learnt(model, fitted, unseen)


def _by_committee(
    network: Slim, dataset: Dataset, settings: Settings, trials: Indices, on_epoch: OnEpoch
) -> tuple[Fitted, Unseen | None]:
    study, schedule = dataset.study, Schedule(**settings.schedule())
    plain, varied = dataset.rows(trials), dataset.for_training.rows(trials)
    members = min(MEMBERS, network.hidden.out_features)
    part = parts_of(study, np.unique(dataset.trial[plain]), members, settings.seed)
    # An offset of one's own would take up the label of a person who has only one.
    people, person = np.unique(study.people, return_inverse=True)
    shown = np.zeros((len(people), len(dataset.recipe.classes)), bool)
    shown[person[dataset.trial[plain]], dataset.labels[plain]] = True
    both = shown.sum(axis=1) > 1
    person = (np.cumsum(both) * both)[person]

    def seen(source: Dataset, rows: Indices) -> WindowRows:
        trial, weights = source.trial[rows], _weights(source, settings, rows)
        return WindowRows(
            source.features[rows], source.targets[rows], weights, part[trial], person[trial]
        )

    lessons = seen(dataset.for_training, varied)
    held = seen(dataset, plain) if part.max() >= 0 else None
    if settings.preset:
        lessons = seen(dataset, plain)
    fitted, logits = fit_committee(
        network,
        lessons,
        held,
        schedule,
        seed=settings.seed,
        fresh=partial(dataset.moved, plain, settings.preset) if settings.preset else None,
        on_epoch=on_epoch,
    )
    if network.patches is not None and not fitted.interrupted:
        source = dataset if settings.preset else dataset.for_training
        rows = source.imaged(source.rows(trials))
        examples, weights = source.examples(rows, settings.preset), _weights(source, settings, rows)
        done = fit_images(network, examples, weights, schedule, settings.seed, settings.device)
        fitted.interrupted = not done
    if held is None:
        return fitted, None
    unseen = _unseen(dataset, settings, plain, logits)
    factor = calibration.confidence(unseen)
    with torch.no_grad():
        for values in network.out.parameters():
            values.mul_(factor)
    return fitted, unseen._replace(logits=factor * unseen.logits)


def _singly(
    network: nn.Module,
    dataset: Dataset,
    settings: Settings,
    train: Indices,
    validation: Indices,
    on_epoch: OnEpoch,
) -> tuple[Fitted, Unseen | None]:
    rows, held = dataset.rows(train), dataset.rows(validation)
    if (dataset.targets[held].any(0) > dataset.targets[rows].any(0)).any():
        rows, held = np.union1d(rows, held), held[:0]
    if len(set(dataset.study.datasets)) > 1:
        weights = _weights(dataset, settings, rows)
        rows = np.random.default_rng(settings.seed).choice(rows, len(rows), p=weights)
    fitted = fit(
        network,
        dataset.examples(rows, settings.preset),
        dataset.examples(held),
        Schedule(**settings.schedule()),
        seed=settings.seed,
        device=settings.device,
        on_epoch=on_epoch,
    )
    return fitted, _answers(network, dataset, settings, held) if len(held) else None


def _answers(network: nn.Module, dataset: Dataset, settings: Settings, rows: Indices) -> Unseen:
    logits = logits_of(network, dataset.examples(rows), settings.device)
    return _unseen(dataset, settings, rows, logits)


def _unseen(dataset: Dataset, settings: Settings, rows: Indices, logits: np.ndarray) -> Unseen:
    weights = _weights(dataset, settings, rows)
    places = dataset.trial[rows], dataset.end[rows]
    return Unseen(*places, dataset.labels[rows], weights, logits.astype(float))


def _weights(dataset: Dataset, settings: Settings, rows: Indices) -> Floats:
    names, labels = dataset.recipe.inputs.features, dataset.labels[rows]
    lost = np.zeros(len(rows))
    if "lost_share" in names:
        lost = dataset.features[rows, names.index("lost_share")]
    return window_weights(dataset.study, settings.weights, dataset.trial[rows], labels, lost)


def _detector(
    dataset: Dataset, settings: Settings, trials: Indices, interrupted: bool
) -> dict[str, np.ndarray]:
    """The tensors with which the model sets dictated gaze aside; none if it is to answer it."""
    recipe, (length,) = dataset.recipe, dataset.recipe.windows
    if settings.dictated == "answer" or not detectors.reads_flow(recipe):
        return {}
    if settings.dictated == "fit" and not interrupted:
        source = dataset.for_training
        rows = source.rows(trials)
        weights = _weights(source, settings, rows)
        own = detectors.fit_detector(recipe, source.features[rows], weights, settings.seed)
        return own.tensors(length)
    detector = detectors.borrowed(length, settings.like if settings.fine_tune else None)
    rows = dataset.rows(trials)
    kind = dataset.study.kinds[dataset.trial[rows]]
    kinds = (kind == one for one in np.unique(kind))
    names, features = recipe.inputs.features, dataset.features[rows]
    if detector is None or detectors.holds_dictated(detector, names, features, kinds):
        return {}
    return detector.tensors(length)


def _starting_network(recipe: Recipe, settings: Settings) -> nn.Module:
    """New weights, or a model's. Other classes than the model's get a new last layer."""
    torch.manual_seed(settings.seed)
    network = build(recipe)
    if settings.like is not None and settings.fine_tune:
        weights = settings.like.network(recipe.windows[0]).state_dict()
        if recipe.classes != settings.like.recipe.classes:
            layers = [name for name, m in network.named_modules() if isinstance(m, nn.Linear)]
            last = ("out.", "personal.") if isinstance(network, Slim) else f"{layers[-1]}."
            weights = {name: value for name, value in weights.items() if not name.startswith(last)}
        network.load_state_dict(weights, strict=False)
    return network
