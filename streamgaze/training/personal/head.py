"""A person's own weights on top of a trained network: a logistic regression that starts from it."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from streamgaze.gaze import Floats
from streamgaze.training.personal.blocks import BlockWindows

# Standard deviations of the prior, which is centred on the network as it is.
GAIN_SPREAD = 0.5
BIAS_SPREAD = 1.5
GROUP_SPREAD = 1.5
"""Of the log odds that one group of features adds, however many it holds."""
_EPSILON, _CLAMP = 1e-5, 4  # as the network scales its features


@dataclass(frozen=True)
class PersonalWeights:
    mean: Floats
    variance: Floats
    weights: Floats
    """Of the network's log odds, of a constant, and of each scaled feature."""

    def log_odds(self, rows: BlockWindows) -> Floats:
        return _design(rows, self.mean, self.variance) @ self.weights

    def graft(self, tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The tensors of a slim network, changed so that it gives ``log_odds``."""
        gain, bias, own = self.weights[0], self.weights[1], self.weights[2:]
        changed = {
            "norm.running_mean": np.append(tensors["norm.running_mean"], self.mean),
            "norm.running_var": np.append(tensors["norm.running_var"], self.variance),
            "out.weight": gain * tensors["out.weight"],
            "out.bias": gain * tensors["out.bias"] + [0, bias],
            "personal.weight": np.stack([np.zeros_like(own), own]),
        }
        return tensors | {name: values.astype(np.float32) for name, values in changed.items()}


def fit_head(rows: BlockWindows, groups: list[int]) -> PersonalWeights:
    """The most probable weights. ``groups`` are the sizes of the groups of features, in order.

    Windows overlap, so a whole block counts as one observation; the two labels weigh the same.
    """
    squashed = np.arcsinh(rows.features)
    mean, variance = squashed.mean(axis=0), squashed.var(axis=0)
    design = _design(rows, mean, variance)
    spread = np.concatenate(
        [[GAIN_SPREAD, BIAS_SPREAD], np.repeat(GROUP_SPREAD / np.sqrt(groups), groups)]
    )
    start = np.eye(len(spread))[0]
    blocks = np.array([len(rows.blocks(False)), len(rows.blocks(True))])
    weight = (blocks.mean() / blocks)[rows.internal.astype(int)] / np.bincount(rows.block)[
        rows.block
    ]

    def loss(shift: Floats) -> tuple[float, Floats]:
        odds = design @ (start + spread * shift)
        misfit = weight @ (np.logaddexp(0, odds) - rows.internal * odds)
        slope = (weight * (special.expit(odds) - rows.internal)) @ design
        return misfit + shift @ shift / 2, spread * slope + shift

    best = optimize.minimize(loss, np.zeros(len(spread)), jac=True, method="L-BFGS-B")
    return PersonalWeights(mean, variance, start + spread * best.x)


def _design(rows: BlockWindows, mean: Floats, variance: Floats) -> Floats:
    scaled = (np.arcsinh(rows.features) - mean) / np.sqrt(variance + _EPSILON)
    return np.column_stack([rows.log_odds, np.ones(len(scaled)), scaled.clip(-_CLAMP, _CLAMP)])
