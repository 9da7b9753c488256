"""Augmentations of a batch on the device: Cutout, MixUp, CutMix and Dropout.

The last two axes of a batch's signal are an image's height and width, or a segment's channels and
time.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from streamgaze.models.htce import Pool, Stage

CUTOUT_SHARE = 0.2
MIXUP_ALPHA = 0.2
CUTMIX_ALPHA = 1.0
DROPOUT = 0.2


class Batch(NamedTuple):
    signal: Tensor
    features: Tensor
    targets: Tensor


def cutout(batch: Batch, rng: np.random.Generator) -> Batch:
    """Zero a random box in each example."""
    shares = rng.uniform(0, CUTOUT_SHARE, (2, len(batch.targets)))
    return batch._replace(signal=batch.signal.masked_fill(_boxes(batch.signal, shares, rng), 0))


def mixup(batch: Batch, rng: np.random.Generator, alpha: float = MIXUP_ALPHA) -> Batch:
    """Blend each example, and its label, with its neighbour in the shuffled batch."""
    share = torch.from_numpy(rng.beta(alpha, alpha, len(batch.targets))).float()
    return Batch(*(_blend(part, share) for part in batch))


def cutmix(batch: Batch, rng: np.random.Generator, *, images: bool) -> Batch:
    """Paste in a box of a neighbour's images or a span of its time; mix labels by that share."""
    wanted = rng.beta(CUTMIX_ALPHA, CUTMIX_ALPHA, len(batch.targets))
    sides = [np.sqrt(wanted)] * 2 if images else [np.ones_like(wanted), wanted]
    boxes = _boxes(batch.signal, np.array(sides), rng)
    share = boxes.flatten(1).float().mean(dim=1)
    return Batch(
        torch.where(boxes, batch.signal.roll(1, 0), batch.signal),
        _blend(batch.features, share),
        _blend(batch.targets, share),
    )


def mix(batch: Batch, names: tuple[str, ...], rng: np.random.Generator, *, images: bool) -> Batch:
    """Apply those of ``names`` that work on batches."""
    steps: dict[str, Callable[[Batch, np.random.Generator], Batch]] = {
        "cutout": cutout,
        "mixup": mixup,
        "cutmix": lambda batch, rng: cutmix(batch, rng, images=images),
    }
    for name, step in steps.items():
        if name in names:
            batch = step(batch, rng)
    return batch


@contextmanager
def dropout(network: nn.Module) -> Iterator[None]:
    """While training, drop values after each convolution or attention block and before the MLP."""

    def drop(module: nn.Module, _: object, output: Tensor) -> Tensor:
        return nn.functional.dropout(output, DROPOUT, module.training)

    blocks = (Stage, Pool, nn.TransformerEncoderLayer, nn.Conv2d)
    hooks = [m.register_forward_hook(drop) for m in network.modules() if isinstance(m, blocks)]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()


def _blend(values: Tensor, share: Tensor) -> Tensor:
    return values.lerp(values.roll(1, 0), share.to(values).view(-1, *[1] * (values.ndim - 1)))


def _boxes(signal: Tensor, shares: np.ndarray, rng: np.random.Generator) -> Tensor:
    """A mask with a box for each example, with sides of ``shares`` (2, examples) of the whole."""
    sides = []
    for share, size in zip(shares, signal.shape[-2:]):
        length = np.ceil(share * size).astype(int)[:, None]
        place = np.arange(size) - rng.integers(0, size - length + 1)
        sides.append(torch.from_numpy((place >= 0) & (place < length)).to(signal.device))
    box = sides[0][:, :, None] & sides[1][:, None, :]
    return box.view(-1, *[1] * (signal.ndim - 3), *signal.shape[-2:])
