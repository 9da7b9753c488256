"""Giving a model its detector of dictated gaze, unless it was trained on such gaze."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from streamgaze.features import FLOW_FEATURES, Inputs, encode
from streamgaze.gaze import Floats
from streamgaze.models import Model, Recipe, load_model
from streamgaze.models.dictated import Detector, flow_columns
from streamgaze.training import targets
from streamgaze.training.examples import Singles
from streamgaze.windows import Preprocessing, WindowBuffer

KNOWN_SHARE = 0.25
"""A model that saw this share of dictated gaze in some class or task answers such gaze."""
SHORTEST = 2.0
"""Seconds. In a shorter window, one fixation is all of it."""
_RECORDINGS = 3500
_FREE_SHARE = 0.45
"""Of the free gaze that a detector learns from, the share that is simulated."""


def reads_flow(recipe: Recipe) -> bool:
    """Whether a detector can work on this recipe's features."""
    return set(FLOW_FEATURES) <= set(recipe.inputs.features) and min(recipe.windows) >= SHORTEST


def borrowed(length: float, model: Model | None = None) -> Detector | None:
    """The detector of ``model``, or of the default model, for the nearest window length."""
    model = model or _default()
    return Detector.of(model, min(model.recipe.windows, key=lambda n: abs(np.log(n / length))))


def holds_dictated(
    detector: Detector,
    names: tuple[str, ...],
    features: NDArray[np.floating],
    kinds: Iterable[np.ndarray],
) -> bool:
    """Whether much of any one kind of window is dictated. Each of ``kinds`` selects rows."""
    dictated = detector.log_odds(features[:, flow_columns(names)].astype(np.float32)) > 0
    return any(dictated[rows].mean() > KNOWN_SHARE for rows in kinds if dictated[rows].size)


def fit_detector(recipe: Recipe, features: Singles, weights: Floats, seed: int) -> Detector:
    """Learn simulated dictated gaze against these windows of free viewing."""
    import torch

    from streamgaze.models.networks import Slim
    from streamgaze.training.ensemble import WindowRows, fit_committee
    from streamgaze.training.fitting import Schedule

    (length,) = recipe.windows
    free = features[:, flow_columns(recipe.inputs.features)]
    parts = (free, *_simulated(length, recipe.preprocessing, seed))
    sizes = [len(part) for part in parts]
    shares = [(1 - _FREE_SHARE) * weights / weights.sum()]
    shares += [np.full(n, share / n) for n, share in zip(sizes[1:], (_FREE_SHARE, 1))]
    labels = np.eye(2, dtype=np.float32)[np.repeat([0, 0, 1], sizes)]
    nobody = np.zeros(len(labels), np.int64)
    rows = WindowRows(np.vstack(parts), labels, np.concatenate(shares) / 2, nobody - 1, nobody)
    torch.manual_seed(seed)
    network = Slim(0, len(FLOW_FEATURES), 2, dropout=0.05, units=64)
    epochs = -(-1_500_000 // len(labels))
    schedule = Schedule(epochs, epochs, 512, learning_rate=4e-3, weight_decay=0.1)
    if fit_committee(network, rows, None, schedule, seed=seed, mix=False)[0].interrupted:
        raise KeyboardInterrupt
    own = {name: values.numpy() for name, values in network.state_dict().items()}
    return Detector(
        own["norm.running_mean"],
        1 / np.sqrt(own["norm.running_var"] + 1e-5),
        np.ascontiguousarray(own["hidden.weight"].T),
        own["hidden.bias"],
        own["out.weight"][1] - own["out.weight"][0],
        np.diff(own["out.bias"]),
    )


@cache
def _default() -> Model:
    return load_model()


@cache
def _simulated(length: float, preprocessing: Preprocessing, seed: int) -> tuple[Singles, Singles]:
    """The flow features of simulated free and dictated gaze."""
    random, inputs = np.random.default_rng(seed), Inputs((), (), FLOW_FEATURES)

    def windows(eyes: tuple[targets.Eye, ...], count: int) -> Singles:
        found = []
        for k in range(count):
            gaze = targets.simulate_eye(eyes[k % len(eyes)], length + 16.1, random)
            _, features, reasons = encode(
                WindowBuffer(length, 4, preprocessing).push(*gaze), inputs
            )
            found.append(features[[reason is None for reason in reasons]])
        return np.vstack(found)

    return windows(targets.FREE, _RECORDINGS), windows(targets.DICTATED, _RECORDINGS)
