"""What a network is fitted on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Examples:
    """Targets, and a way to get the inputs of any of them.

    ``take(rows, rng)`` gives the image factors or segments of those rows, and their explicit
    features. Training passes a generator, from which fresh variants may be drawn; scoring does not.
    """

    take: Callable[[Indices, np.random.Generator | None], tuple[Singles, Singles]]
    targets: Singles
    """(examples, classes), 1 where the class applies."""
    images: bool = True
    """Whether ``take`` gives image factors, as opposed to segments."""
    costly: bool = False
    """Whether ``take`` has enough work to do to be worth running on other threads."""

    def __len__(self) -> int:
        return len(self.targets)
