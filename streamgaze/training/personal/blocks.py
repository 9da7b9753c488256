"""Labelled blocks of one person's gaze, and what a personal fit sees of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgaze.errors import StreamgazeError
from streamgaze.features import Inputs, encode, refusals
from streamgaze.gaze import Floats, Gaze
from streamgaze.labels import Labelling, stretches
from streamgaze.models import Model
from streamgaze.models.engine import engine_for
from streamgaze.windows import Window, WindowBuffer

LABELS = ("external", "internal")
SKIP = 1.0
"""Seconds at the start of a block, in which the eyes still answer the change of screen."""
STEP = 0.5
MAX_WINDOWS = 4000
"""Of each length. A longer recording gets a longer step."""
MIN_OFFERED = 0.9
"""The share of usable windows that must have pupil or vergence for the model to rely on it."""

EXTRAS = {
    "pupil": ("pupil_left_mean", "pupil_left_std", "pupil_left_range", "pupil_left_skew"),
    "vergence": ("verg_horizontal_mean", "verg_horizontal_std", "verg_disparity_std"),
}


class Block(NamedTuple):
    label: str
    time: Floats
    samples: Floats


@dataclass(frozen=True)
class BlockWindows:
    """The answered windows of one length."""

    log_odds: Floats
    """Of ``internal``, by the model that the fit starts from."""
    features: Floats
    internal: NDArray[np.bool_]
    block: NDArray[np.int64]

    def __getitem__(self, keep: NDArray[np.bool_]) -> "BlockWindows":
        return BlockWindows(
            self.log_odds[keep], self.features[keep], self.internal[keep], self.block[keep]
        )

    def blocks(self, internal: bool) -> NDArray[np.int64]:
        return np.unique(self.block[self.internal == internal])


def labelled_blocks(gaze: Gaze, labelling: Labelling | None = None) -> list[Block]:
    """The stretches of a recording that are labelled ``external`` or ``internal``."""
    found = stretches(gaze, labelling or Labelling())
    blocks = [
        Block(stretch.label.strip().lower(), gaze.time[stretch.rows], gaze.samples[stretch.rows])
        for stretch in found
    ]
    blocks = [block for block in blocks if block.label in LABELS]
    if not blocks:
        names = {stretch.label for stretch in found} or {marker.label for marker in gaze.markers}
        raise StreamgazeError(
            "The recording has no block labelled `external` or `internal` "
            f"(it has: {', '.join(sorted(names)[:8]) or 'no labels'}). Give it a `label` column "
            "with those two, or say what its markers mean: --marker 11=internal."
        )
    return blocks


def cut(blocks: Sequence[Block], model: Model, length: float) -> list[list[Window]]:
    """The windows that lie wholly inside each block."""
    step = max(STEP, sum(np.ptp(block.time) for block in blocks) / MAX_WINDOWS)
    return [
        WindowBuffer(length, step, model.recipe.preprocessing, SKIP).push(block.time, block.samples)
        for block in blocks
    ]


def offered(windows: Sequence[Window], model: Model) -> list[str]:
    """Which of ``EXTRAS`` this tracker gives steadily."""

    def usable(names: tuple[str, ...]) -> int:
        inputs = Inputs(channels=(), features=names)
        return refusals(windows, inputs, model.recipe.preprocessing.min_valid).count(None)

    needed = max(MIN_OFFERED * usable(()), 1)
    return [extra for extra, names in EXTRAS.items() if usable(names) >= needed]


def read_windows(
    blocks: Sequence[Block], windows: list[list[Window]], model: Model, names: tuple[str, ...]
) -> BlockWindows:
    """The model's log odds and the named features, for the windows that give both."""
    inputs, flat = model.recipe.inputs, [window for own in windows for window in own]
    both = replace(inputs, features=inputs.features + names)
    factors, features, reasons = encode(flat, both, model.recipe.preprocessing.min_valid)
    shared, personal = np.hsplit(features, [len(inputs.features)])
    logits = engine_for(model, flat[0].length, "cpu").logits(factors, shared.copy())
    block = np.repeat(np.arange(len(blocks)), [len(own) for own in windows])
    internal = np.array([block.label == "internal" for block in blocks])[block]
    rows = BlockWindows(np.diff(logits)[:, 0], personal.astype(float), internal, block)
    return rows[np.array([reason is None for reason in reasons])]
