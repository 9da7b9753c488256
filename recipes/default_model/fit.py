"""Fitting the default network to some people, and calibrating it on people it has not seen."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from recipes.default_model.events import Viewing
from recipes.default_model.render import Setup, render
from streamgaze.features import SCANPATH_FEATURES, Inputs, encode
from streamgaze.models import Recipe
from streamgaze.models.networks import build
from streamgaze.training.examples import Examples
from streamgaze.training.fitting import Schedule, fit, logits_of
from streamgaze.windows import Preprocessing, WindowBuffer

RECIPE = Recipe(
    inputs=Inputs(channels=("x", "y"), features=SCANPATH_FEATURES),
    preprocessing=Preprocessing(rate=60),
    options={"dropout": 0.5},
)
LEARNING_RATES = (6e-3, 2e-3, 3e-4)
"""One for each epoch."""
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

    def examples(self, rows: np.ndarray, features: np.ndarray | None = None) -> Examples:
        features = self.features if features is None else features
        return Examples(
            lambda part, _: (self.factors[rows[part]].astype(np.float32), features[rows[part]]),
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
    """Gives each training person an offset, so that the network learns what changes within one."""

    def __init__(self, network: nn.Module, people: int) -> None:
        super().__init__()
        self.network, self.offsets = network, nn.Parameter(torch.zeros(people, 2))

    def forward(self, images: Tensor, features: Tensor) -> Tensor:
        return self.network(images, features[:, :-1]) + 2 * self.offsets[features[:, -1].long()]


def train(windows: Windows, people: list[str], share: float = 1) -> nn.Module:
    """An uncalibrated network, from ``share`` of these people's windows."""
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    names, index = np.unique(windows.person, return_inverse=True)
    features = np.column_stack([windows.features, index]).astype(np.float32)
    rows = windows.of(people)
    # Both labels are drawn equally often at each level of lost tracking, which then tells nothing.
    level = np.digitize(features[rows, SCANPATH_FEATURES.index("lost_share")], _LOST_EDGES)
    cell = 2 * level + windows.internal[rows]
    chance = np.bincount(level)[level] / np.bincount(cell)[cell]
    wrapped = _WithPersonalOffsets(build(RECIPE), len(names))
    for epoch, rate in enumerate(LEARNING_RATES):
        drawn = random.choice(rows, round(share * len(rows)), p=chance / chance.sum())
        schedule = Schedule(epochs=1, batch=256, learning_rate=rate, weight_decay=0.1)
        fit(wrapped, windows.examples(drawn, features), None, schedule, seed=epoch, device="cpu")
    return wrapped.network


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
        values = windows.features[:, SCANPATH_FEATURES.index(name)]
        means = np.convolve(values, np.full(5, 0.2), "valid")
        ranges[name] = [0.0, round(float(np.quantile(means, 0.998)), 2)]
    return ranges


def _regress(inputs: np.ndarray, internal: np.ndarray) -> list[float]:
    fitted = LogisticRegression(C=1e6, class_weight="balanced").fit(inputs, internal)
    return [*fitted.coef_[0].tolist(), float(fitted.intercept_[0])]
