"""Fitting a scikit-learn classifier of the user's own, and scoring any classifier of theirs."""

from dataclasses import replace

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.features.own import is_own
from streamgaze.features.registry import families_of
from streamgaze.gaze import Floats
from streamgaze.models import Model
from streamgaze.models.classify import BATCH
from streamgaze.models.own import OwnModel, estimate, name_of
from streamgaze.models.pupil_unit import SIZE
from streamgaze.models.recipe import OWN
from streamgaze.training.dataset import Cut, Dataset, Windows, make_dataset
from streamgaze.training.examples import Indices
from streamgaze.training.folds import require_classes
from streamgaze.training.inspection import require_examples
from streamgaze.training.recipe_choice import recipe_for, single_lengths
from streamgaze.training.settings import Settings
from streamgaze.training.study import Study


def train_estimator(study: Study, settings: Settings) -> Model:
    """A fitted copy of ``settings.estimator`` for each window length."""
    require_classes(study)
    recipe, fitted = recipe_for(study, settings), {}
    for single in single_lengths(recipe):
        dataset = make_dataset(study, Cut.of(single, settings))
        require_examples(study, dataset, study.classes)
        fitted[single.windows[0]] = _fit(dataset, settings, np.arange(len(study.trials)))
    names = recipe.inputs.features
    sizes = dataset.features[:, names.index(SIZE)] if SIZE in names else np.empty(0)
    return OwnModel(
        replace(recipe, arch=OWN, options={}),
        {},
        people=sorted(set(study.people.tolist())),
        notes={"settings": settings.to_dict()},
        name=name_of(settings.estimator),
        classifiers=fitted,
        features=names,
        pupil_size=float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else None,
    )


def held_out(dataset: Dataset, settings: Settings, trials: Indices, rows: Indices) -> Floats:
    """The probabilities of ``rows``, by a copy of the estimator that was fitted to ``trials``."""
    _, features = dataset.inputs.take(rows, None, settings.test_augment)
    names, classes = dataset.recipe.inputs.features, dataset.recipe.classes
    return estimate(_fit(dataset, settings, trials), features.astype(float), names, classes)


def answers(
    model: OwnModel, dataset: Dataset, rows: Indices, preset: str | None
) -> tuple[Floats, list[str]]:
    """The probabilities of ``rows``, and for each the reason why it has none, or nothing."""
    assert isinstance(dataset.inputs, Windows)
    parts, reasons = [], []
    for some in np.array_split(rows, len(rows) // BATCH + 1):
        kept = [dataset.inputs.windows[row] for row in some]
        windows = dataset.inputs.turned(some, preset, None) if preset else kept
        chances, why = model.chances([replace(w, samples=w.samples.astype(float)) for w in windows])
        parts.append(chances)
        reasons += [reason or "" for reason in why]
    return np.concatenate(parts), reasons


def runs_own_code(study: Study, settings: Settings) -> bool:
    """Whether results depend on code that no hash covers, and that other processes may lack."""
    features = recipe_for(study, settings).inputs.features
    return settings.estimator is not None or any(map(is_own, families_of(features)))


def _fit(dataset: Dataset, settings: Settings, trials: Indices) -> object:
    import pandas as pd
    from sklearn.base import clone

    rows = dataset.rows(trials)
    features, labels = (
        dataset.features[rows],
        np.array(dataset.recipe.classes)[dataset.labels[rows]],
    )
    if settings.preset:
        moved = dataset.moved(rows, settings.preset, np.random.default_rng(settings.seed))
        features, labels = np.concatenate([features, moved]), np.tile(labels, 2)
    estimator = clone(settings.estimator)
    unseeded = [
        k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, settings.seed))
    table = pd.DataFrame(features.astype(float), columns=list(dataset.recipe.inputs.features))
    try:
        return estimator.fit(table, labels)
    except ValueError as error:
        raise StreamgazeError(
            f"{name_of(estimator)} could not be fitted to {len(labels):,} windows with the labels "
            f"{', '.join(dataset.recipe.classes)}: {error}"
        ) from error
