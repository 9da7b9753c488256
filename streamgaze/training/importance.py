"""Which inputs mattered: how much worse held-out predictions get when one is shuffled."""

from collections import defaultdict

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from streamgaze.models import Recipe
from streamgaze.models.engine import full_precision, pick_device, placed
from streamgaze.models.recipe import SIGNALS
from streamgaze.training.examples import Examples
from streamgaze.training.fitting import scoring_batches


def importance(
    network: nn.Module, recipe: Recipe, examples: Examples, device: str
) -> dict[str, float]:
    """By input, the mean rise in log loss when each example gets that input from another."""
    place = pick_device(device)
    placed(network, place).eval()
    names, axis = (SIGNALS, 2) if recipe.whole_recording else (recipe.inputs.images, 1)
    inputs = [(name, 0, axis, index) for index, name in enumerate(names)]
    inputs += [(name, 1, 1, index) for index, name in enumerate(recipe.inputs.features)]
    order = np.random.default_rng(0).permutation(len(examples))
    rises: dict[str, float] = defaultdict(float)
    with full_precision(place):
        for *parts, targets in scoring_batches(examples, place, order):
            intact = _log_loss(network(*parts), targets, recipe)
            for name, part, along, index in inputs:
                values = parts[part].select(along, index)
                values.copy_(values.roll(1, 0))
                rises[name] += (_log_loss(network(*parts), targets, recipe) - intact) / len(order)
                values.copy_(values.roll(-1, 0))
    return dict(rises)


def _log_loss(logits: Tensor, targets: Tensor, recipe: Recipe) -> float:
    if recipe.whole_recording:
        return float(functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum"))
    return float(functional.cross_entropy(logits, targets, reduction="sum"))
