"""From the keywords of ``train`` and ``evaluate``, or their options' text, to ``Settings``."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

from streamgaze.errors import StreamgazeError
from streamgaze.features.own import Features
from streamgaze.models import Model, load_model
from streamgaze.models.recipe import lengths
from streamgaze.options import Options
from streamgaze.reference.file import Reference
from streamgaze.reference.viewings import Texts
from streamgaze.training.settings import Settings, parse_augment

_FIXED_BY_A_MODEL = ("width", "rate", "segments", "segment_length")
KEYWORDS = (
    *(field.name for field in fields(Settings) if field.name not in ("estimator", "fine_tune")),
    "start_from",
)


class TrainOptions(Options, total=False):
    """How to train. ``evaluate`` compares the values of ``arch``, ``windows`` and ``augment``."""

    arch: str | Sequence[str]
    """slim, explicit, simplenet, simplenet-images, htce-max, htce-mean or htcse."""
    windows: float | Iterable[float]
    """Seconds; by default 3 and 8."""
    step: float
    """Seconds between windows; by default their length."""
    skip: float
    """Seconds to leave out at each trial's start."""
    features: Features
    """All that the model reads beside images. ``"default"`` stands for the architecture's own."""
    augment: str | Sequence[str]
    """static, dynamic, dynamic-high, dropout, cutout, mixup or cutmix; several joined with +."""
    test_augment: str | Sequence[str]
    """For ``evaluate``: simulated head movement in the test gaze."""
    start_from: Model | str | os.PathLike[str]
    """Fine-tune this model."""
    like: Model | str | os.PathLike[str]
    """New weights, with this model's inputs and layers."""
    epochs: int
    patience: int
    batch: int
    learning_rate: float
    width: float
    """Scales the network's layers."""
    rate: float
    """Samples a second that windows are resampled to."""
    segments: int
    segment_length: int
    weights: Mapping[str, float]
    """How much each value of the study's ``dataset`` column counts."""
    renderings: int
    dictated: str
    baseline: float
    """For ``evaluate``: the seconds of each person's ordinary gaze to read the rest against."""
    baseline_class: str
    reference: Reference | str | os.PathLike[str]
    """Also read windows against these viewers, or with ``"group"`` against the study's others."""
    stimulus: Texts
    stimulus_marker: Texts
    """These two say when which stimulus played, where the study's rows do not."""
    seed: int
    device: str
    """auto, cpu, cuda or mps."""


def all_settings(keywords: Mapping[str, Any]) -> list[Settings]:
    """Every combination of the keywords that have several values, in a list or with commas."""
    given = dict(keywords)
    named, start = _parts(given.pop("arch", ())), given.pop("start_from", None)
    archs = named or [Settings.arch]
    if start is not None and "like" in given:
        raise StreamgazeError("Use either --from, which keeps a model's weights, or --like.")
    if (base := start or given.get("like")) is not None:
        if not isinstance(base, Model | str | os.PathLike):
            raise StreamgazeError("--from and --like take a model that streamgaze has trained.")
        model = load_model(base)
        fixed = [name for name in _FIXED_BY_A_MODEL if name in given]
        if fixed := fixed + ["arch"] * (named not in ([], [model.recipe.arch])):
            raise StreamgazeError(
                f"{model.name} sets --{fixed[0].replace('_', '-')}. Leave it out."
            )
        archs = [Settings.arch]
        given |= {"like": model, "fine_tune": start is not None}
    given["windows"] = lengths(given.get("windows"))
    augments = dict.fromkeys(map(parse_augment, _parts(given.pop("augment", ())) or ["none"]))
    tests = dict.fromkeys(
        "+".join(parse_augment(name)) for name in _parts(given.pop("test_augment", ())) or ["none"]
    )
    return [
        Settings(name, augment=steps, test_augment=test or None, **given)
        for name, steps, test in itertools.product(archs, augments, tests)
    ]


def _parts(values: str | Iterable[str]) -> list[str]:
    texts = [values] if isinstance(values, str) else values
    return list(dict.fromkeys(part.strip().lower() for text in texts for part in text.split(",")))
