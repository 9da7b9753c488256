"""The recipe that follows from settings, with as many inputs as a study has."""

import itertools
import math
import statistics
from dataclasses import replace

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.features import (
    COURSE_FEATURES,
    FEATURES,
    FLOW_FEATURES,
    HOLE_FEATURES,
    IMAGE_SIZE,
    Inputs,
)
from streamgaze.features.own import feature_names
from streamgaze.gaze import LEFT_PUPIL, RIGHT_PUPIL, is_valid
from streamgaze.models import Model, Recipe
from streamgaze.models.model import LONGEST_SPAN
from streamgaze.models.pupil_unit import SIZE, units_differ
from streamgaze.models.recipe import RECORDING_ARCHITECTURES
from streamgaze.models.spans import for_spans
from streamgaze.training.calibration import resting_class
from streamgaze.training.settings import ABLATIONS, Settings
from streamgaze.training.study import Study
from streamgaze.training.weighting import dataset_shares
from streamgaze.windows import Preprocessing
from streamgaze.windows.filling import fill_eyes

HTCE_RATE, SLIM_RATE = 200.0, 60.0
SLIM_OPTIONS = {"units": 320, "dropout": 0.3}
_PUPIL_SIZES = (SIZE, "pupil_left_std", "pupil_right_mean", "pupil_right_std")
_PUPIL_COURSE = tuple(name for name in COURSE_FEATURES if name.startswith("pupil"))
_VERGENCE = tuple(name for name in FEATURES if name.startswith("verg_"))
_MOST = 0.9
"""The share of trials that must have pupil size, or both eyes, for a model to use them."""


def recipe_for(study: Study, settings: Settings) -> Recipe:
    """The model that ``settings`` ask for, with as many inputs as the study's data has."""
    if settings.like is not None:
        recipe = _recipe_like(study, settings, settings.like)
    elif settings.whole_recording:
        rate = settings.rate or HTCE_RATE
        options = {
            name: getattr(settings, name) for name in ("width", "segments", "segment_length")
        }
        recipe = Recipe(
            settings.arch,
            study.classes,
            (settings.segment_length / rate,),
            Inputs(("left_x", "left_y", "right_x", "right_y"), (), ()),
            Preprocessing(rate),
            options | {"multilabel": study.multilabel},
        )
    else:
        recipe = _window_recipe(study, settings)
    if settings.features:
        if recipe.whole_recording or (settings.like and settings.fine_tune):
            raise StreamgazeError("This model's inputs are fixed. Leave out --features.")
        features = feature_names(settings.features, recipe.inputs.features)
        recipe = replace(recipe, inputs=replace(recipe.inputs, features=features))
    if settings.reference is not None and len(recipe.classes) != 2:
        raise StreamgazeError(f"--reference tells two labels apart, not {len(recipe.classes)}.")
    dataset_shares(study, settings.weights)
    resting_class(recipe.classes, settings.baseline_class)
    if SIZE in recipe.inputs.features and (mixed := _mixed_pupil_units(study)):
        raise StreamgazeError(
            f"{mixed}, so they are in different units. Convert them to one, or use --arch slim, "
            "which then reads only how the pupil changes."
        )
    if study.multilabel and not recipe.options.get("multilabel"):
        raise StreamgazeError(
            "Some trials have several labels, and this model gives one at a time. Train with "
            f"--arch {', '.join(RECORDING_ARCHITECTURES)}, or give each trial one label."
        )
    return recipe


def single_lengths(recipe: Recipe) -> list[Recipe]:
    return [replace(recipe, windows=(length,)) for length in recipe.windows]


def _window_recipe(study: Study, settings: Settings) -> Recipe:
    inputs, options = _offered(study), {"width": settings.width}
    windows = settings.windows or _usual(Recipe.windows, study, settings)
    rate = Preprocessing.rate
    if settings.arch == "slim":
        inputs, options = _slim_inputs(study, inputs), SLIM_OPTIONS | options
        # Half of a window may be lost, and the rest must still fill an image.
        rate = SLIM_RATE if min(windows) * SLIM_RATE >= 2 * IMAGE_SIZE else rate
    elif settings.arch in ABLATIONS:
        inputs = replace(inputs, algorithms=ABLATIONS[settings.arch], features=())
    elif settings.arch == "explicit":
        inputs = replace(inputs, algorithms=())
    preprocessing = Preprocessing(settings.rate or rate)
    if not all(IMAGE_SIZE <= length * preprocessing.rate < math.inf for length in windows):
        raise StreamgazeError(
            f"A window needs {IMAGE_SIZE} samples: at {preprocessing.rate:g} Hz, make --window at "
            f"least {IMAGE_SIZE / preprocessing.rate:.2g} s."
        )
    arch = settings.arch.partition("-")[0]
    return Recipe(arch, study.classes, windows, inputs, preprocessing, options)


def _slim_inputs(study: Study, offered: Inputs) -> Inputs:
    """The bundled model's inputs, with pupil and vergence where the study has them."""
    features = FLOW_FEATURES + HOLE_FEATURES + _VERGENCE * offered.needs_both_eyes
    if not offered.needs_pupil:
        return Inputs(("x", "y"), features=features)
    sizes = () if _mixed_pupil_units(study) else _PUPIL_SIZES
    return Inputs(("x", "y", "pupil"), features=features + _PUPIL_COURSE + sizes)


def _mixed_pupil_units(study: Study) -> str | None:
    """Two recordings whose pupil sizes cannot be in one unit, in words."""
    sizes: dict[str, list[float]] = {}
    for trial in study.trials:
        pupils = trial.samples[:: len(trial.samples) // 50 + 1, LEFT_PUPIL::3]
        sizes.setdefault(trial.path, []).extend(pupils[pupils > 0].tolist())
    usual = sorted((float(np.median(own)), path) for path, own in sizes.items() if own)
    for (small, one), (large, other) in itertools.pairwise(usual):
        if units_differ(np.array(large), small):
            return f"Pupils measure about {small:.3g} in {one} and {large:.3g} in {other}"
    return None


def _recipe_like(study: Study, settings: Settings, model: Model) -> Recipe:
    recipe = model.recipe
    windows = recipe.windows
    if not recipe.whole_recording:
        windows = settings.windows or _usual(windows, study, settings)
    for length in windows if settings.fine_tune else ():
        for_spans(model, windows).require(length)
    classes = recipe.classes if set(study.classes) <= set(recipe.classes) else study.classes
    if "personal" in recipe.options and not settings.fine_tune:
        options = {name: value for name, value in recipe.options.items() if name != "personal"}
        inputs = replace(recipe.inputs, features=tuple(dict.fromkeys(recipe.inputs.features)))
        recipe = replace(recipe, inputs=inputs, options=options)
    return replace(recipe, windows=windows, classes=classes)


def _usual(lengths: tuple[float, ...], study: Study, settings: Settings) -> tuple[float, ...]:
    """Those that fit, and for a slim model also the whole span before a probe."""
    fitting = _fitting(lengths, study, settings.skip)
    spans = [trial.seconds - settings.skip for trial in study.trials if trial.probe]
    span = round(min(statistics.median_high(spans or [0]), LONGEST_SPAN), 6)
    whole = settings.arch == "slim" and span > max(lengths) and span == round(span, 1)
    return (*fitting, span) if whole else fitting


def _fitting(lengths: tuple[float, ...], study: Study, skip: float) -> tuple[float, ...]:
    """The lengths that some trial of every class can fill, or failing that the shortest."""
    longest = min(
        max(trial.seconds for trial in study.trials if name in trial.labels)
        for name in study.classes
    )
    return tuple(n for n in lengths if skip + n <= longest + 0.05) or (min(lengths),)


def _offered(study: Study) -> Inputs:
    abilities = []
    for trial in study.trials:
        samples = trial.samples[:: len(trial.samples) // 200 + 1].astype(float)
        if valid := is_valid(samples).sum():
            known = np.isfinite(samples)
            both = fill_eyes(samples, 0).sum() > valid / 2
            abilities.append(
                (both, (known[:, LEFT_PUPIL] | known[:, RIGHT_PUPIL]).sum() > valid / 2)
            )
    binocular, pupil = np.mean(abilities or [(0, 0)], axis=0) >= _MOST
    return Inputs.offered(binocular=bool(binocular), pupil=bool(pupil))
