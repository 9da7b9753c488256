"""Fitting the default network to some people, and calibrating it on people it has not seen."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from recipes.default_model.events import Viewing
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from recipes.default_model.render import Setup, render
from streamgaze.features import SCANPATH_FEATURES, Inputs, encode
from streamgaze.features.course import COURSE_FEATURES
from streamgaze.models import Recipe
from streamgaze.models.networks import build
from streamgaze.training.examples import Examples
from streamgaze.training.fitting import Schedule, fit, logits_of
from streamgaze.windows import Preprocessing, WindowBuffer

FEATURES = (
    *SCANPATH_FEATURES,
    *(name for name in COURSE_FEATURES if "pupil" not in name),
)
RECIPE = Recipe(
    inputs=Inputs(channels=("x", "y"), features=FEATURES),
    preprocessing=Preprocessing(rate=60),
    options={"dropout": 0.5, "units": 256},
)
LEARNING_RATES = (6e-3, 6e-3, 4e-3, 2e-3, 7e-4, 3e-4)
"""One for each epoch."""
FEATURE_DROPOUT = 0.15
BASELINE_SECONDS = 30
_LOST_EDGES = (0.001, 0.06, 0.12, 0.2, 0.3)
_WATCHED = ("path_slow_speed", "path_spread_x", "path_spread_y", "shift_mean")


class Windows(NamedTuple):
    """The answered windows of one length, a row each."""

    factors: np.ndarray
    features: np.ndarray
    person: np.ndarray
    video: np.ndarray
    internal: np.ndarray
    elapsed: np.ndarray

    def of(self, people: Iterable[str]) -> np.ndarray:
        return np.flatnonzero(np.isin(self.person, list(people)))

    def examples(self, rows: np.ndarray) -> Examples:
        return Examples(
            lambda part, _: (
                self.factors[rows[part]].astype(np.float32),
                self.features[rows[part]],
            ),
            np.eye(2, dtype=np.float32)[self.internal[rows].astype(int)],
        )


def cut(viewings: list[Viewing], passes: int, seed: int, varied: bool) -> dict[float, Windows]:
    """Render each viewing ``passes`` times: under a random setup each, or a plain one."""
    random = np.random.default_rng(seed)
    parts: dict[float, list[tuple]] = {length: [] for length in RECIPE.windows}
    for viewing in viewings * passes:
        plain = Setup(rate=120, noise=random.uniform(0.02, 0.2), drift=random.random())
        time, samples = render(viewing, Setup.draw(random) if varied else plain, random)
        for length, rows in parts.items():
            step, skip = (8, random.uniform(0, 8)) if varied else (length / 2, 0)
            windows = WindowBuffer(length, step, RECIPE.preprocessing, skip).push(time, samples)
            factors, features, reasons = encode(windows, RECIPE.inputs)
            ok = np.array([reason is None for reason in reasons])
            facts = (viewing.participant, viewing.video, viewing.label == "internal")
            rows.append(
                (
                    factors[ok].astype(np.float16),
                    features[ok],
                    *(np.full(ok.sum(), fact) for fact in facts),
                    np.array([window.elapsed for window in windows])[ok],
                )
            )
    return {length: Windows(*map(np.concatenate, zip(*rows))) for length, rows in parts.items()}


class _WithPersonalOffsets(nn.Module):
    """Gives each training person an offset, so that the network learns what changes within one.

    The last columns of the features say whose window it is.
    """

    def __init__(self, network: nn.Module, people: int) -> None:
        super().__init__()
        self.network, self.offsets = network, nn.Parameter(torch.zeros(people, 2))

    def forward(self, images: Tensor, features: Tensor) -> Tensor:
        own, person = features.tensor_split([-len(self.offsets)], dim=1)
        return self.network(images, own) + 2 * person @ self.offsets


def train(windows: Windows, people: list[str], share: float = 1) -> nn.Module:
    """An uncalibrated network, from ``share`` of these people's windows in each epoch.

    The features are learnt first, and the images, which take ten times as long, join at the end.
    """
    torch.manual_seed(0)
    random, rows = np.random.default_rng(0), windows.of(people)
    wrapped = _WithPersonalOffsets(build(replace(RECIPE, arch="explicit")), len(people))
    for epoch, rate in enumerate(LEARNING_RATES):
        if last := epoch == len(LEARNING_RATES) - 1:
            wrapped.network = _with_images(wrapped.network)
        examples = _blends(windows, rows, share / (1 + last), random, images=last)
        schedule = Schedule(epochs=1, batch=512, learning_rate=rate, weight_decay=0.1)
        with wrapped.network.norm.register_forward_hook(_drop_features):
            fit(wrapped, examples, None, schedule, seed=epoch, device="cpu")
    return wrapped.network


def _drop_features(norm: nn.Module, _: object, features: Tensor) -> Tensor:
    return nn.functional.dropout(features, FEATURE_DROPOUT, norm.training)


def _with_images(explicit: nn.Module) -> nn.Module:
    network, weights = build(RECIPE), explicit.state_dict()
    missing = network.hidden.in_features - explicit.hidden.in_features
    weights["hidden.weight"] = nn.functional.pad(weights["hidden.weight"], (missing, 0))
    network.load_state_dict(weights, strict=False)
    return network


def _blends(
    windows: Windows, rows: np.ndarray, share: float, random: np.random.Generator, images: bool
) -> Examples:
    """MixUp of features, people and labels. The images are those of the larger part."""
    # Both labels are drawn equally often at each level of lost tracking, which then tells nothing.
    level = np.digitize(windows.features[rows, FEATURES.index("lost_share")], _LOST_EDGES)
    cell = 2 * level + windows.internal[rows]
    chance = np.bincount(level)[level] / np.bincount(cell)[cell]
    pairs = random.choice(len(rows), (2, round(share * len(rows))), p=chance / chance.sum())
    lesser = random.uniform(0, 0.5, (pairs.shape[1], 1)).astype(np.float32)

    def blend(values: np.ndarray) -> np.ndarray:
        return (1 - lesser) * values[pairs[0]] + lesser * values[pairs[1]]

    def one_hot(values: np.ndarray) -> np.ndarray:
        return (values[rows, None] == np.unique(values[rows])).astype(np.float32)

    features = np.sinh(blend(np.arcsinh(windows.features[rows])))
    features = np.hstack([features, blend(one_hot(windows.person))])
    factors = windows.factors if images else windows.factors[:, :0]
    return Examples(
        lambda part, _: (factors[rows[pairs[0, part]]].astype(np.float32), features[part]),
        blend(one_hot(windows.internal)),
    )


def log_odds(network: nn.Module, windows: Windows, rows: np.ndarray) -> np.ndarray:
    return np.diff(logits_of(network, windows.examples(rows), "cpu"))[:, 0].astype(float)


def calibration(windows: Windows, held_out: np.ndarray) -> tuple[float, float, list[float]]:
    """From held-out log odds (NaN elsewhere): a slope, an offset, and the baseline's weights."""
    known = np.isfinite(held_out)
    slope, offset = _regress(held_out[known, None], windows.internal[known])
    odds = slope * held_out + offset
    pairs, labels = [], []
    for person in np.unique(windows.person[known]):
        own = windows.person == person
        for video in np.unique(windows.video[own]):
            shown = windows.video == video
            start = own & shown & ~windows.internal & (windows.elapsed <= BASELINE_SECONDS)
            if start.any():
                rest = odds[own & ~shown]
                pairs.append(np.column_stack([rest, np.full(len(rest), odds[start].mean())]))
                labels.append(windows.internal[own & ~shown])
    return slope, offset, _regress(np.concatenate(pairs), np.concatenate(labels))


def rescale(network: nn.Module, slope: float, offset: float) -> nn.Module:
    """Fold a calibration into the last layer."""
    with torch.no_grad():
        network.out.weight *= slope
        network.out.bias *= slope
        network.out.bias[1] += offset
    return network


def familiar_ranges(windows: Windows) -> dict[str, list[float]]:
    """Where 20 s means of the features that show head movement and scene size usually lie."""
    ranges = {}
    for name in _WATCHED:
        values = windows.features[:, FEATURES.index(name)]
        means = np.convolve(values, np.full(5, 0.2), "valid")
        ranges[name] = [0.0, round(float(np.quantile(means, 0.998)), 2)]
    return ranges


def _regress(inputs: np.ndarray, internal: np.ndarray) -> list[float]:
    fitted = LogisticRegression(C=1e6, class_weight="balanced").fit(inputs, internal)
    return [*fitted.coef_[0].tolist(), float(fitted.intercept_[0])]
