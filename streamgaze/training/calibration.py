"""What held-out answers teach: how far to trust a network, and how to read it by a baseline."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats
from streamgaze.models.pupil_unit import SIZE
from streamgaze.training.examples import Indices, Singles
from streamgaze.training.study import Study

BASELINE_SECONDS = 30
RESTING_CLASSES = ("external", "rest", "baseline", "control")
"""The first of these that a study has is what the wearer does during a baseline."""
FAMILIAR_SECONDS = 20
_BASELINES = 5
"""Tried for each person."""
_FOLLOWED = 0.7
"""The share of a baseline's offset that is taken off, until the data say otherwise."""
_MOTION = (
    *("glide_6", "glide_18", "flow_x_1500ms_9", "flow_y_1500ms_9", "jump_rate_10"),
    *("path_slow_speed", "path_spread_x", "path_spread_y", "shift_mean"),
)
"""Features that show head movement and the size of the scene."""
LEVELS = (SIZE, "verg_horizontal_mean")
"""Features that follow the light and the viewing distance."""


class Unseen(NamedTuple):
    """Windows of one length, as read by a network that had seen none of their person's gaze.

    With fewer than three people, none of their trial's.
    """

    trial: Indices
    end: Floats
    """On the recording's clock."""
    label: Indices
    weights: Floats
    logits: Floats
    """(windows, classes)."""


def confidence(unseen: Unseen) -> float:
    """The factor on the logits with which stated probabilities come true."""
    rows, trials = np.arange(len(unseen.label)), len(np.unique(unseen.trial))

    def loss(log_factor: float) -> float:
        chances = special.log_softmax(np.exp(log_factor) * unseen.logits, axis=1)
        return 2 * log_factor**2 - trials * unseen.weights @ chances[rows, unseen.label]

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-2, 1), method="bounded").x))


def resting_class(classes: tuple[str, ...], stated: str | None) -> int:
    """The index of the class that a baseline is taken in."""
    names = [name.casefold() for name in classes]
    if stated is not None and stated.casefold() not in names:
        raise StreamgazeError(
            f"--baseline-class is {stated!r}, but the classes are {', '.join(classes)}."
        )
    wanted = RESTING_CLASSES if stated is None else (stated.casefold(),)
    return next((names.index(name) for name in wanted if name in names), 0)


def baseline_weights(study: Study, unseen: Unseen, resting: int, length: float) -> list[float]:
    """Five numbers for each class after the first, as ``Model.baseline`` holds them."""
    odds = unseen.logits[:, 1:] - unseen.logits[:, :1]
    at_rest = unseen.label == resting
    if (real := at_rest & ~study.simulated[unseen.trial]).any():
        at_rest = real
    usual = np.average(odds[at_rest], 0, unseen.weights[at_rest]) if at_rest.any() else 0 * odds[0]
    if len(usual) > 1:
        return [float(value) for mean in usual for value in (1, -1, mean, mean, mean)]
    rows, bases = _pairs(study, unseen, at_rest, odds[:, 0], length)
    mean = float(usual[0])
    prior = np.array([1, -_FOLLOWED, _FOLLOWED * mean])
    design = np.column_stack([odds[rows, 0], bases, np.ones(len(rows))])
    label, weights = unseen.label[rows], unseen.weights[rows]
    # A person's windows are far from independent, and count as twenty.
    weights *= 10 * len(set(study.people[unseen.trial[rows]])) / np.bincount(label, weights)[label]

    def loss(tried: Floats) -> tuple[float, Floats]:
        read, away = design @ tried, (tried - prior) / 0.3
        slope = (weights * (special.expit(read) - label)) @ design + away / 0.3
        return weights @ (np.logaddexp(0, read) - label * read) + away @ away / 2, slope

    own, theirs, constant = optimize.minimize(loss, prior, jac=True, method="L-BFGS-B").x
    # Within these limits lies the baseline's own reading. Past them all of its offset is taken off.
    near, far = sorted([mean / 2, 3 * mean], key=abs)
    return [float(value) for value in (own, theirs, constant, min(near, far), max(near, far))]


def familiar_ranges(names: tuple[str, ...], features: Singles, length: float) -> dict[str, list]:
    """Where running means of the watched features lay, for windows in order, with room to spare."""
    count = min(max(round(FAMILIAR_SECONDS / length), 1), len(features))
    ranges = {}
    for name in (name for name in (*_MOTION, *LEVELS) if name in names):
        means = np.convolve(features[:, names.index(name)], np.full(count, 1 / count), "valid")
        low, middle, high = np.quantile(means, [0.002, 0.5, 0.998])
        # The fewer windows there were, the less of the true range they have shown.
        spare = (high - low + 0.1 * abs(middle)) * (0.1 + 5 / len(means) ** 0.5)
        low = low - spare if name in LEVELS else min(low, 0) - 1
        ranges[name] = [round(float(low), 4), round(float(high + spare), 4)]
    return ranges


def _pairs(
    study: Study, unseen: Unseen, at_rest: np.ndarray, odds: Floats, length: float
) -> tuple[Indices, Floats]:
    """Windows, each with the mean log odds of a baseline from other trials of its person."""
    people, groups = study.people[unseen.trial], study.groups[unseen.trial]
    count = max(round(BASELINE_SECONDS / length), 1)
    rows, bases = [np.zeros(0, int)], [np.zeros(0)]
    for person in np.unique(people):
        own = np.flatnonzero(people == person)
        resting = own[at_rest[own]]
        if len(resting) in (0, len(own)):
            continue
        firsts = np.unique(groups[resting], return_index=True)[1]
        for first in firsts[:: -(-len(firsts) // _BASELINES)]:
            taken = resting[first : first + count]
            rest = own[~np.isin(groups[own], groups[taken])]
            if len(taken) == count and len(set(unseen.label[rest])) > 1:
                rows.append(rest)
                bases.append(np.full(len(rest), odds[taken].mean()))
    return np.concatenate(rows), np.concatenate(bases)
