"""One way of training, and the recipe and schedule that follow from it for a study."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.features import ALGORITHMS, IMAGE_SIZE, Inputs
from streamgaze.features.course import COURSE_FEATURES
from streamgaze.gaze import LEFT_PUPIL, RIGHT_PUPIL, is_valid
from streamgaze.models import Model, Recipe
from streamgaze.models.recipe import RECORDING_ARCHITECTURES, WINDOW_ARCHITECTURES
from streamgaze.training.head_movement import PRESETS
from streamgaze.training.study import Study
from streamgaze.windows import Preprocessing
from streamgaze.windows.filling import fill_eyes

_ABLATIONS = {"simplenet-images": ALGORITHMS} | {f"simplenet-{a}": (a,) for a in ALGORITHMS}
ARCHITECTURES = (*WINDOW_ARCHITECTURES, *_ABLATIONS, *RECORDING_ARCHITECTURES)
MIXING = ("dropout", "cutout", "mixup", "cutmix")
HTCE_RATE = 200.0
_RANGES = {
    "epochs": (1, 100_000),
    "patience": (1, 100_000),
    "batch": (2, 65_536),
    "learning_rate": (1e-9, 1),
    "width": (0.01, 4),
    "segments": (1, 1000),
    "segment_length": (64, 100_000),
    "seed": (0, 2**32 - 1),
    "skip": (0, 1e6),
    "step": (0.01, 1e6),
}
_MOST = 0.9
"""The share of trials that must have pupil size, or both eyes, for a model to use them."""


@dataclass(frozen=True)
class Settings:
    """None stands for the default of the architecture."""

    arch: str = "slim"
    windows: tuple[float, ...] = ()
    """Seconds. By default 3 and 8, as far as the trials are long enough."""
    step: float | None = None
    skip: float = 0.0
    augment: tuple[str, ...] = ()
    test_augment: str | None = None
    """An EMULATE preset that is applied to test gaze."""
    epochs: int = 100
    patience: int = 10
    batch: int | None = None
    learning_rate: float | None = None
    width: float = 1.0
    rate: float | None = None
    segments: int = 10
    segment_length: int = 1024
    seed: int = 0
    device: str = "auto"
    like: Model | None = None
    """A model whose architecture, inputs and preprocessing are used."""
    fine_tune: bool = False
    """Whether to start from the weights of ``like``."""

    def __post_init__(self) -> None:
        _require(self.arch, ARCHITECTURES, "architecture")
        for name in self.augment:
            _require(name, ("none", *PRESETS, *MIXING), "augmentation")
        _require(self.test_augment or "none", ("none", *PRESETS), "EMULATE preset")
        if len(set(self.augment) & set(PRESETS)) > 1:
            raise StreamgazeError("Use one EMULATE preset at a time in --augment.")
        if self.arch == "explicit" and {"dropout", "cutout", "cutmix"} & set(self.augment):
            raise StreamgazeError(
                "Dropout, Cutout and CutMix work on images or segments, and the explicit model has "
                "neither. Use EMULATE or mixup with it."
            )
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                option = name.replace("_", "-")
                raise StreamgazeError(f"--{option} must be {low:g} to {high:g}, not {value:g}.")

    @property
    def preset(self) -> str | None:
        return next((name for name in self.augment if name in PRESETS), None)

    @property
    def whole_recording(self) -> bool:
        return self.arch in RECORDING_ARCHITECTURES

    def schedule(self) -> dict[str, Any]:
        """The arguments of ``fitting.Schedule``: the papers' for their networks."""
        batch, rate, decay = 64, 2e-3, 0.01
        if self.whole_recording:
            batch, rate, decay = 16, 1e-4, 1e-5
        elif self.arch.startswith("simplenet"):
            rate, decay = 1e-4, 0.0
        return {
            "epochs": self.epochs,
            "patience": self.patience,
            "batch": self.batch or batch,
            "learning_rate": self.learning_rate or rate,
            "weight_decay": decay,
            "focal": self.whole_recording,
            "augment": tuple(name for name in self.augment if name in MIXING),
        }

    def to_dict(self) -> dict[str, Any]:
        unused = ("windows", "step") if self.whole_recording else ("segments", "segment_length")
        own = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in unused}
        return self.schedule() | {
            name: value.sha256 if isinstance(value, Model) else value
            for name, value in own.items()
            if value is not None
        }


def parse_augment(text: str) -> tuple[str, ...]:
    """``dynamic+cutmix`` as its parts. ``emulate`` is ``dynamic``."""
    names = (name.strip().lower().removeprefix("emulate-") for name in text.split("+"))
    return tuple("dynamic" if name == "emulate" else name for name in names if name != "none")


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
    if study.multilabel and not recipe.options.get("multilabel"):
        raise StreamgazeError(
            "Some trials have several labels, and this model gives one at a time. Train with "
            f"--arch {', '.join(RECORDING_ARCHITECTURES)}, or give each trial one label."
        )
    return recipe


def single_lengths(recipe: Recipe) -> list[Recipe]:
    return [replace(recipe, windows=(length,)) for length in recipe.windows]


def _window_recipe(study: Study, settings: Settings) -> Recipe:
    inputs = _offered(study)
    if settings.arch == "slim":
        course = (n for n in COURSE_FEATURES if inputs.needs_pupil or not n.startswith("pupil"))
        inputs = replace(inputs, features=(*inputs.features, *course))
    if settings.arch in _ABLATIONS:
        inputs = replace(inputs, algorithms=_ABLATIONS[settings.arch], features=())
    elif settings.arch == "explicit":
        inputs = replace(inputs, algorithms=())
    preprocessing = Preprocessing(settings.rate) if settings.rate else Preprocessing()
    windows = settings.windows or _fitting(Recipe.windows, study, settings.skip)
    if not all(IMAGE_SIZE <= length * preprocessing.rate < math.inf for length in windows):
        raise StreamgazeError(
            f"A window needs {IMAGE_SIZE} samples: at {preprocessing.rate:g} Hz, make --window at "
            f"least {IMAGE_SIZE / preprocessing.rate:.2g} s."
        )
    arch = settings.arch.partition("-")[0]
    return Recipe(arch, study.classes, windows, inputs, preprocessing, {"width": settings.width})


def _recipe_like(study: Study, settings: Settings, model: Model) -> Recipe:
    recipe = model.recipe
    windows = recipe.windows
    if not recipe.whole_recording:
        windows = settings.windows or _fitting(windows, study, settings.skip)
    for length in windows if settings.fine_tune else ():
        model.require(length)
    classes = recipe.classes if set(study.classes) <= set(recipe.classes) else study.classes
    return replace(recipe, windows=windows, classes=classes)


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
        if valid := is_valid(trial.samples).sum():  # type: ignore[arg-type]
            known = np.isfinite(trial.samples)
            both = fill_eyes(trial.samples.astype(float), 0).sum() > valid / 2
            abilities.append(
                (both, (known[:, LEFT_PUPIL] | known[:, RIGHT_PUPIL]).sum() > valid / 2)
            )
    binocular, pupil = np.mean(abilities or [(0, 0)], axis=0) >= _MOST
    return Inputs.offered(binocular=bool(binocular), pupil=bool(pupil))


def _require(name: str, known: tuple[str, ...], kind: str) -> None:
    if name not in known:
        raise StreamgazeError(f"There is no {kind} {name!r}. Choose from: {', '.join(known)}.")
