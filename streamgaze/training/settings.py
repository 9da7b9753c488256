"""One way of training, and the schedule that follows from it."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from streamgaze.errors import StreamgazeError
from streamgaze.features import (
    ALGORITHMS,
)
from streamgaze.features.own import Features, feature_names
from streamgaze.models import Model, load_model
from streamgaze.models.recipe import RECORDING_ARCHITECTURES, WINDOW_ARCHITECTURES
from streamgaze.models.spans import for_spans
from streamgaze.pipeline.baseline import MIN_SECONDS
from streamgaze.reference.file import Reference, load_reference
from streamgaze.reference.group import GROUP
from streamgaze.reference.viewings import Texts, several
from streamgaze.training.head_movement import PRESETS

ABLATIONS = {"simplenet-images": ALGORITHMS} | {f"simplenet-{a}": (a,) for a in ALGORITHMS}
ARCHITECTURES = (*WINDOW_ARCHITECTURES, *ABLATIONS, *RECORDING_ARCHITECTURES)
MIXING = ("dropout", "cutout", "mixup", "cutmix")
DICTATED_CHOICES = ("auto", "answer", "fit")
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
    "renderings": (1, 100),
    "baseline": (MIN_SECONDS, 3600),
}


@dataclass(frozen=True)
class Settings:
    """One way of training. Each field is the option of ``streamgaze train`` with that name.

    None stands for the default of the architecture.

    Args:
        arch: slim, explicit, simplenet, simplenet-images, htce-max, htce-mean or htcse.
        windows: One or several lengths in seconds. By default 3 and 8, as far as the trials are
            long enough, and a probe's span.
        step: Seconds between windows; by default their length.
        skip: Seconds to leave out at each trial's start.
        augment: static, dynamic, dynamic-high, dropout, cutout, mixup or cutmix; several in a
            tuple, or joined with +.
        test_augment: An EMULATE preset that is applied to test gaze.
        epochs: The most passes over the training data.
        patience: Epochs without a better validation score after which training stops.
        batch: Examples in a step.
        learning_rate: The optimiser's.
        width: Scales the network's layers.
        rate: Samples a second that gaze is resampled to.
        segments: For a model of whole recordings: how many pieces of one it reads.
        segment_length: The samples in each of these.
        seed: Of the folds, the first weights and the augmentation.
        device: auto, cpu, cuda or mps.
        like: A model, its name or its file, whose architecture, inputs and preprocessing are used.
        fine_tune: Whether to start from the weights of ``like``.
        weights: By the study's ``dataset``, how much it counts. Each that is not named counts 1.
        renderings: How many simulated trackers each trial of events is rendered through.
        dictated: For gaze that a target dictates: ``auto`` sets it aside unless the study holds
            such gaze, ``answer`` never does, and ``fit`` learns to tell it from the study's own.
        baseline: In scoring, read each person against this many seconds of their ordinary gaze.
        baseline_class: What the wearer does in a baseline. By default ``external``, or ``rest``.
        features: All that the model reads beside images; ``"default"`` is the architecture's own.
        estimator: A scikit-learn classifier that is fitted in the place of the explicit network.
        reference: Also read windows against these viewers, or with ``"group"`` against the study's
            others.
        stimulus: ``NAME[@SECONDS]``: what played when, where the study's rows do not say.
        stimulus_marker: ``PATTERN[=MEANING]``: the same, from markers.
    """

    arch: str = "slim"
    windows: tuple[float, ...] = ()
    step: float | None = None
    skip: float = 0.0
    augment: tuple[str, ...] = ()
    test_augment: str | None = None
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
    fine_tune: bool = False
    weights: Mapping[str, float] = field(default_factory=dict, hash=False)
    renderings: int = 8
    dictated: str = "auto"
    baseline: float | None = None
    baseline_class: str | None = None
    features: Features = ()
    estimator: Any = field(default=None, hash=False)
    reference: Reference | str | None = None
    stimulus: Texts = None
    stimulus_marker: Texts = None

    def __post_init__(self) -> None:
        self._take_short_forms()
        unsuited = self.whole_recording or self.estimator is not None or self.test_augment
        if self.reference is not None and unsuited:
            raise StreamgazeError(
                "--reference is for networks that classify windows, and without --test-augment."
            )
        _require(self.dictated, DICTATED_CHOICES, "way to treat dictated gaze")
        if not all(0 < weight < math.inf for weight in self.weights.values()):
            raise StreamgazeError(f"--weights must be above 0, not {dict(self.weights)}.")
        if self.like is None:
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
        takes_baseline = self.arch in ARCHITECTURES and not self.whole_recording
        if self.baseline is not None and (self.estimator is not None or not takes_baseline):
            raise StreamgazeError("--baseline is for streamgaze's models of windows. Leave it out.")
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                option = name.replace("_", "-")
                raise StreamgazeError(f"--{option} must be {low:g} to {high:g}, not {value:g}.")

    def _take_short_forms(self) -> None:
        given: dict[str, Any] = vars(self)
        given["windows"] = tuple(np.atleast_1d(given["windows"] or ()).tolist())
        if isinstance(given["augment"], str):
            given["augment"] = parse_augment(given["augment"])
        given["augment"] = tuple(given["augment"] or ())
        if isinstance(given["like"], str | os.PathLike):
            given["like"] = load_model(given["like"])
        if self.reference not in (None, GROUP):
            given["reference"] = load_reference(given["reference"])
        for name in ("stimulus", "stimulus_marker"):
            given[name] = tuple(several(given[name])) or None
        given["features"] = feature_names(given["features"] or (), ["default"])
        if self.estimator is not None:
            given["arch"] = "explicit"
            if self.like is not None or set(self.augment) & set(MIXING):
                raise StreamgazeError(
                    "A scikit-learn classifier takes only EMULATE, and no --like."
                )
        if self.like is not None:
            if self.arch not in (Settings.arch, self.like.recipe.arch):
                raise StreamgazeError(f"{self.like.name} sets --arch. Leave it out.")
            given["arch"] = self.like.recipe.arch
            given["like"] = for_spans(self.like, self.windows)

    @property
    def by_committee(self) -> bool:
        """Whether this is the bundled model's way of fitting."""
        return self.arch == "slim" and not (self.like and self.fine_tune)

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
        elif self.by_committee:
            batch, rate, decay = 512, 4e-3, 0.1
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
        own["weights"], own["features"] = dict(self.weights), self.features or None
        if self.estimator is not None:
            own["estimator"] = " ".join(repr(self.estimator).split())
        return self.schedule() | {
            name: value.sha256 if isinstance(value, Model | Reference) else value
            for name, value in own.items()
            if value is not None
        }


def parse_augment(text: str) -> tuple[str, ...]:
    """``dynamic+cutmix`` as its parts. ``emulate`` is ``dynamic``."""
    names = (name.strip().lower().removeprefix("emulate-") for name in text.split("+"))
    return tuple("dynamic" if name == "emulate" else name for name in names if name != "none")


def _require(name: str, known: tuple[str, ...], kind: str) -> None:
    if name not in known:
        raise StreamgazeError(f"There is no {kind} {name!r}. Choose from: {', '.join(known)}.")
