"""Which inputs a model uses, and turning windows into them or into a reason to abstain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgaze.errors import StreamgazeError
from streamgaze.features.explicit import FEATURES
from streamgaze.features.images import ALGORITHMS, FACTOR_SHAPE, IMAGE_SIZE, factorise
from streamgaze.features.registry import Family, families_of
from streamgaze.gaze import CHANNELS, LEFT_PUPIL, LEFT_X, Floats
from streamgaze.windows import Window
from streamgaze.windows.compiled import kernel

FEATURE_VERSION = 1
"""Stored in model files. It rises whenever a window would give other numbers."""
MIN_SOURCE_RATE = 20.0
MEAN_CHANNELS = ("x", "y", "pupil")
"""Channels that are the mean of the two eyes."""

LOW_QUALITY = "too little valid gaze"
EYES_CLOSED = "eyes closed"
LOW_RATE = f"sampling rate under {MIN_SOURCE_RATE:g} Hz"
FROZEN = "frozen gaze position"
NO_PUPIL = "the model needs pupil size"
ONE_EYE = "the model needs both eyes for vergence"

_LARGEST = float(np.finfo(np.float32).max)
_COLUMNS = {name: (k, k) for k, name in enumerate(CHANNELS)}
_COLUMNS |= {name: (k, k + 3) for k, name in enumerate(MEAN_CHANNELS)}


@dataclass(frozen=True)
class Inputs:
    """An image for each algorithm and channel, and explicit features. The default: the paper's."""

    channels: tuple[str, ...] = CHANNELS
    algorithms: tuple[str, ...] = ALGORITHMS
    features: tuple[str, ...] = FEATURES

    def __post_init__(self) -> None:
        for kind, names, known in (
            ("channel", self.channels, _COLUMNS),
            ("algorithm", self.algorithms, ALGORITHMS),
        ):
            if unknown := [name for name in names if name not in known]:
                raise StreamgazeError(f"There is no {kind} called {unknown[0]!r}.")
        families_of(self.features)

    @classmethod
    def offered(cls, *, binocular: bool, pupil: bool) -> "Inputs":
        """As much of the paper's inputs as a tracker with these abilities gives."""
        channels = CHANNELS if binocular else MEAN_CHANNELS
        lacking = ("verg_",) * (not binocular) + ("pupil_",) * (not pupil)
        return cls(
            channels=tuple(name for name in channels if pupil or "pupil" not in name),
            features=tuple(name for name in FEATURES if not name.startswith(lacking)),
        )

    @cached_property
    def images(self) -> tuple[str, ...]:
        return tuple(f"{kind}_{channel}" for kind in self.algorithms for channel in self.channels)

    @cached_property
    def needs_pupil(self) -> bool:
        return any("pupil" in name for name in self.images + self.features)

    @cached_property
    def needs_both_eyes(self) -> bool:
        return any(name.startswith("verg_") for name in self.features)

    @cached_property
    def _plan(self) -> "_Plan":
        families = families_of(self.features)
        computed = [name for family in families for name in family.features]
        sizes = [len(family.features) for family in families]
        channels = self.channels if self.algorithms else ()
        return _Plan(
            np.array([_COLUMNS[name] for name in channels], np.int64).reshape(-1, 2),
            np.array([ALGORITHMS.index(name) for name in self.algorithms], np.int64),
            families,
            [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))],
            np.array([computed.index(name) for name in self.features], np.int64),
        )


class _Plan(NamedTuple):
    columns: NDArray[np.int64]
    algorithms: NDArray[np.int64]
    families: list[Family]
    places: list[slice]
    """Of each family's values among all that are computed."""
    picks: NDArray[np.int64]


class Encoded(NamedTuple):
    """A row for each window. Rows with a reason hold zeros, and must not be classified."""

    factors: NDArray[np.float32]
    """(windows, images, 2, 8, 48); see ``expand``."""
    features: NDArray[np.float32]
    reasons: list[str | None]


def encode(windows: Sequence[Window], inputs: Inputs, min_valid: float = 0.5) -> Encoded:
    """The inputs of each window, the same for training and for live use."""
    plan = inputs._plan
    factors = np.zeros((len(windows), len(inputs.images), *FACTOR_SHAPE), np.float32)
    values = np.zeros((len(windows), plan.places[-1].stop if plan.places else 0))
    reasons: list[str | None] = []
    for k, window in enumerate(windows):
        series, counts = _usable(window.samples, window.binocular, plan.columns)
        reasons.append(_reason(window, inputs, min_valid, *counts))
        if reasons[-1] is None:
            if len(series):
                factorise(series, plan.algorithms, factors[k])
            for family, place in zip(plan.families, plan.places):
                values[k, place] = family.values(window)
    features = values.take(plan.picks, 1)
    if not (known := np.abs(features) <= _LARGEST).all():
        for row in np.flatnonzero(~known.all(axis=1)):
            reasons[row] = lacking(inputs.features[known[row].argmin()])
            factors[row], features[row] = 0, 0
    return Encoded(factors, features.astype(np.float32), reasons)


def lacking(feature: str) -> str:
    """The reason to abstain from a window that does not give a feature of the user's own."""
    return f"the window gives no {feature}"


def refusals(windows: Sequence[Window], inputs: Inputs, min_valid: float = 0.5) -> list[str | None]:
    """The reasons that ``encode`` would give, without computing anything else."""
    columns = inputs._plan.columns
    return [
        _reason(window, inputs, min_valid, *_usable(window.samples, window.binocular, columns)[1])
        for window in windows
    ]


def _reason(
    window: Window, inputs: Inputs, min_valid: float, positions: int, pupils: int, pairs: int
) -> str | None:
    enough = max(min_valid * len(window.samples), IMAGE_SIZE)
    if window.source_rate < MIN_SOURCE_RATE and window.quality > 0.1:
        return LOW_RATE
    if positions < enough or window.quality < min_valid:
        return EYES_CLOSED if window.closed > (1 - window.quality) / 2 else LOW_QUALITY
    if window.frozen:
        return FROZEN
    if inputs.needs_pupil and pupils < enough:
        return NO_PUPIL
    if inputs.needs_both_eyes and pairs < enough / 2:
        return ONE_EYE
    return None


@kernel
def _usable(
    samples: Floats, binocular: NDArray[np.bool_], columns: NDArray[np.int64]
) -> tuple[Floats, tuple[int, int, int]]:
    """The rows that have every wanted channel, as (channels, n), and how much there is."""
    rows = np.empty(len(samples), np.int64)
    kept, positions, pupils, pairs = 0, 0, 0, 0
    with_pupil = False
    for channel in range(len(columns)):
        with_pupil |= columns[channel, 0] % 3 == LEFT_PUPIL
    for i in range(len(samples)):
        position = not np.isnan(samples[i, LEFT_X] + samples[i, LEFT_X + 3])
        pupil = position and not np.isnan(samples[i, LEFT_PUPIL] + samples[i, LEFT_PUPIL + 3])
        positions += position
        pupils += pupil
        pairs += position and binocular[i]
        rows[kept] = i
        kept += pupil if with_pupil else position
    series = np.empty((len(columns), kept))
    for channel in range(len(columns)):
        a, b = columns[channel, 0], columns[channel, 1]
        for k in range(kept):
            series[channel, k] = (samples[rows[k], a] + samples[rows[k], b]) / 2
    return series, (positions, pupils, pairs)
