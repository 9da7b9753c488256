"""AdamW through torch's function for it.

torch's class gives the same weights, but imports its compiler first, which takes as long as a small
study does to train, and spends more on each step than a slim network's gradients take.
"""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    """With torch's default betas and epsilon. The weights must be on their device already."""

    def __init__(self, weights: Iterable[Tensor], rate: float, decay: float) -> None:
        self._rate, self._decay = rate, decay
        self._states = [
            (one, torch.zeros_like(one), torch.zeros_like(one), one.new_zeros(()))
            for one in weights
            if one.requires_grad
        ]

    def descend(self, loss: Tensor) -> None:
        """Take one step down ``loss``."""
        loss.backward()
        moved = (state for state in self._states if state[0].grad is not None)
        weights, means, squares, steps = map(list, zip(*moved))
        with torch.no_grad():
            adamw(
                weights, [one.grad for one in weights], means, squares, [], steps,
                fused=True, amsgrad=False, maximize=False, beta1=0.9, beta2=0.999, eps=1e-8,
                lr=self._rate, weight_decay=self._decay,
            )  # fmt: skip
        for one in weights:
            one.grad = None
