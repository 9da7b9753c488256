"""A function, a scikit-learn estimator or a torch module in the place of a model."""

import os
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeAlias

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.features import FEATURES, Inputs, refusals
from streamgaze.features.inputs import lacking
from streamgaze.features.measuring import measurer
from streamgaze.features.own import Features, feature_names, is_own
from streamgaze.features.registry import families_of
from streamgaze.gaze import Floats
from streamgaze.models.model import Model, load_model
from streamgaze.models.pupil_unit import OTHER_UNIT, SIZE, units_differ
from streamgaze.models.recipe import OWN, Recipe, lengths
from streamgaze.models.spans import for_spans
from streamgaze.windows import Preprocessing, Window


class Estimator(Protocol):
    """A scikit-learn classifier or pipeline."""

    def fit(self, X: Any, y: Any) -> Any: ...
    def predict(self, X: Any) -> Any: ...


Classifier: TypeAlias = Callable[..., Any] | Estimator
"""A function of a ``Window``, a torch module, or a scikit-learn classifier."""
ModelLike: TypeAlias = Model | str | os.PathLike[str] | Classifier
"""A model, its file, the name of a bundled one, or a classifier of your own."""

CODE = "code:"
"""How what stands for the hash of such a model begins."""
NO_ANSWER = "the model gave no answer"
_STATES = ("external", "internal")
_SURE = 1e-12


@dataclass(eq=False)
class OwnModel(Model):
    """The user's classifier for each window length, behind the same checks of the signal."""

    classifiers: dict[float, Any] = field(default_factory=dict, repr=False)
    features: tuple[str, ...] = field(default=(), repr=False)
    """What the classifiers read. Without any, they read the window."""
    pupil_size: float | None = None
    """The usual one in the training data, where they read it and streamgaze fitted them."""

    @cached_property
    def sha256(self) -> str:
        """Code has no file to hash, so this only tells the model from every other."""
        return CODE + uuid.uuid4().hex

    def save(self, path: str | os.PathLike[str]) -> None:
        raise StreamgazeError(
            f"{self.name} is code, and a model file holds none. Keep it with your script, or save "
            "it with joblib.dump."
        )

    def chances(self, windows: Sequence[Window]) -> tuple[Floats, list[str | None]]:
        """For windows of one length, (windows, classes) probabilities and the reasons for none."""
        reasons = refusals(windows, self.recipe.inputs, self.recipe.preprocessing.min_valid)
        chances = np.full((len(windows), len(self.recipe.classes)), np.nan)
        usable = [k for k, reason in enumerate(reasons) if reason is None]
        if not usable:
            return chances, reasons
        classifier, chosen = self.classifiers[windows[0].length], [windows[k] for k in usable]
        values = np.array(list(map(measurer(self.features), chosen)))
        if is_estimator(classifier):
            given = estimate(classifier, values, self.features, self.recipe.classes)
        elif _is_module(classifier):
            given = _forward(classifier, values if self.features else _samples(chosen), self)
        else:
            given = np.array([self._row(classifier(window.copy())) for window in chosen])
        if self.pupil_size:
            foreign = units_differ(values[:, self.features.index(SIZE)], self.pupil_size)
            given[foreign] = np.nan
            for k in np.array(usable)[foreign]:
                reasons[k] = OTHER_UNIT
        chances[usable] = given
        for k, row, own in zip(usable, given, values):
            if reasons[k] is None and np.isnan(row).any():
                missing = np.flatnonzero(~np.isfinite(own))
                reasons[k] = lacking(self.features[missing[0]]) if len(missing) else NO_ANSWER
        return chances, reasons

    def logits(self, windows: Sequence[Window]) -> tuple[list[list[float]], list[str | None]]:
        chances, reasons = self.chances(windows)
        return np.log(np.maximum(chances, _SURE)).tolist(), reasons

    def _row(self, given: Any) -> Floats:
        classes = self.recipe.classes
        try:
            found = [given[name] for name in classes] if isinstance(given, Mapping) else given
            row = np.array(np.nan if found is None else found, np.float64).ravel()
            if np.isnan(row).any():
                return np.full(len(classes), np.nan)
            row = np.array([1 - row[0], row[0]]) if len(row) == 1 else row
            if len(row) == len(classes) and row.min() >= 0 and abs(row.sum() - 1) < 1e-3:
                return row
        except (KeyError, TypeError, ValueError):
            pass
        raise StreamgazeError(
            f"{self.name} returned {given!r:.80}. Return P({classes[-1]}) from 0 to 1, a "
            f"probability for each of {', '.join(classes)}, or None for unknown."
        )


def own_model(
    classifier: Classifier,
    windows: float | Iterable[float] = 8,
    *,
    classes: Sequence[str] | None = None,
    features: Features | None = None,
    preprocessing: Preprocessing | None = None,
    name: str | None = None,
) -> Model:
    """Make a classifier of your own a model. Where these defaults fit, pass it as it is instead.

    It is only given windows with a usable signal. The others are ``unknown``.

    Args:
        classifier: One of three. A function takes a ``Window`` and returns P(internal), or a
            probability for each class as a list or dict, or None for ``unknown``. A fitted
            scikit-learn classifier takes features as ``window_features`` gives them. A torch
            module takes float32 of shape (windows, 6, samples), with the channels of
            ``Gaze.samples`` and 0 for what is missing, and returns logits: one for each class, or
            that of the second class alone.
        windows: The window lengths that it takes, in seconds.
        classes: Their names. By default an estimator's own; else external and internal.
        features: What an estimator reads: by default the columns that it was fitted on, or the
            75 explicit features. With them, a module takes (windows, features) and no samples.
        preprocessing: How windows are prepared; by default at 250 Hz.
        name: What reports and recordings call it.

    Returns:
        A model for ``predict``, ``evaluate``, ``Pipeline`` and ``Monitor``. It cannot be saved.
    """
    name = name or name_of(classifier)
    names = () if features is None else feature_names(features, FEATURES)
    if isinstance(classifier, type) or not (callable(classifier) or is_estimator(classifier)):
        raise StreamgazeError(
            "A model is a name, a file, a function of a window, a scikit-learn classifier or a "
            f"torch module, not {classifier!r:.80}."
        )
    if is_estimator(classifier):
        names = _estimator_features(classifier, name, names, preprocessing)
        classes = _estimator_classes(classifier, name, classes)
    elif names and not _is_module(classifier):
        raise StreamgazeError("A function takes the window itself. Leave out its features.")
    recipe = Recipe(
        OWN,
        tuple(classes or _STATES),
        lengths(windows),
        Inputs((), (), ()),
        preprocessing or Preprocessing(),
    )
    classifiers = dict.fromkeys(recipe.windows, classifier)
    return OwnModel(recipe, {}, name=name, classifiers=classifiers, features=names)


def as_model(model: ModelLike, windows: float | Iterable[float] | None = None) -> Model:
    """Load a name or a file. A classifier of the user's own takes ``windows``, by default 8 s."""
    if isinstance(model, Model | str | os.PathLike):
        return for_spans(load_model(model), lengths(windows))
    return own_model(model, lengths(windows) or 8)


def is_estimator(model: object) -> bool:
    return hasattr(model, "fit") and hasattr(model, "predict")


def name_of(classifier: Any) -> str:
    if steps := getattr(classifier, "steps", None) if is_estimator(classifier) else None:
        return "+".join(type(step).__name__ for _, step in steps)
    return getattr(classifier, "__name__", type(classifier).__name__).strip("<>")


def estimate(
    estimator: Any, values: Floats, features: Sequence[str], classes: Sequence[str]
) -> Floats:
    """(rows, classes) probabilities; NaN where it cannot bear a missing value."""
    from scipy.special import softmax

    def ask(rows: Floats) -> Floats:
        given: Any = rows
        if hasattr(estimator, "feature_names_in_"):
            import pandas as pd

            given = pd.DataFrame(rows, columns=list(features))
        if hasattr(estimator, "predict_proba"):
            return estimator.predict_proba(given)
        if hasattr(estimator, "decision_function"):
            return softmax(_two_sided(estimator.decision_function(given)), axis=1)
        return (estimator.predict(given)[:, None] == estimator.classes_).astype(float)

    known = list(estimator.classes_)
    named = set(known) <= set(classes)
    columns = [classes.index(name) if named else k for k, name in enumerate(known)]
    chances = np.zeros((len(values), len(classes)))
    whole = np.isfinite(values).all(axis=1)
    if whole.any():
        chances[np.flatnonzero(whole)[:, None], columns] = ask(values[whole])
    if not whole.all():
        try:
            chances[np.flatnonzero(~whole)[:, None], columns] = ask(values[~whole])
        except ValueError:
            chances[~whole] = np.nan
    return chances


def _estimator_features(
    estimator: Any, name: str, given: tuple[str, ...], preprocessing: Preprocessing | None
) -> tuple[str, ...]:
    if not hasattr(estimator, "classes_"):
        raise StreamgazeError(
            f"{name} is not a fitted classifier. Fit it with streamgaze.train(study, model=...)."
        )
    names = given or feature_names(list(getattr(estimator, "feature_names_in_", FEATURES)))
    if (count := getattr(estimator, "n_features_in_", len(names))) != len(names):
        raise StreamgazeError(
            f"{name} was fitted on {count} features, not {len(names)}. Name them, in their order: "
            "streamgaze.own_model(estimator, features=[...])."
        )
    others = [f.name for f in families_of(names) if f.name != "explicit" and not is_own(f)]
    if others and preprocessing is None:
        raise StreamgazeError(
            f"{name} reads {others[0]} features, which depend on how windows are prepared. Say how "
            "they were: streamgaze.own_model(estimator, preprocessing=model.recipe.preprocessing)."
        )
    return names


def _estimator_classes(estimator: Any, name: str, given: Sequence[str] | None) -> Sequence[str]:
    own = list(estimator.classes_)
    if given is None and all(isinstance(one, str) for one in own):
        return list(map(str, own))
    if len(given or _STATES) != len(own) or (given is None and own != [0, 1]):
        raise StreamgazeError(
            f"{name} has the classes {', '.join(map(str, own))}. Name them, in that order: "
            "streamgaze.own_model(estimator, classes=[...])."
        )
    return given or _STATES


def _is_module(model: object) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _samples(windows: Sequence[Window]) -> Floats:
    return np.nan_to_num(np.stack([window.samples.T for window in windows]))


def _forward(module: Any, inputs: Floats, model: OwnModel) -> Floats:
    """Without dropout, and leaving each of the module's parts in the mode that it was in."""
    import torch

    like = next(module.parameters(), torch.zeros(0))
    modes = [(part, part.training) for part in module.modules()]
    try:
        with torch.no_grad():
            given = module.eval()(torch.from_numpy(inputs).to(like))
    except RuntimeError as error:
        raise StreamgazeError(
            f"{model.name} cannot take a tensor of shape {inputs.shape}: {error}. For a module "
            "that reads features, use streamgaze.own_model(module, features=[...])."
        ) from error
    finally:
        for part, training in modes:
            part.training = training
    logits = _two_sided(given.cpu().double().numpy())
    if logits.shape != (wanted := (len(inputs), len(model.recipe.classes))):
        raise StreamgazeError(
            f"{model.name} returned the shape {tuple(given.shape)}. Return logits of shape "
            f"{wanted}, or name its classes with streamgaze.own_model(module, classes=[...])."
        )
    return torch.from_numpy(logits).softmax(dim=1).numpy()


def _two_sided(logits: Floats) -> Floats:
    """A single logit is that of the second class against the first."""
    if logits.ndim == 1 or logits.shape[1:] == (1,):
        return np.column_stack([np.zeros(len(logits)), logits])
    return logits
