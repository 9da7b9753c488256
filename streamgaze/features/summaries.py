"""Summary statistics that are finite for every input: an empty set gives 0."""

import math

from streamgaze.gaze import Floats
from streamgaze.windows.compiled import finite_subroutine, subroutine

STATISTICS = ("mean", "std", "median", "max", "min", "range", "kurtosis", "skew")


@finite_subroutine
def mean_std(values: Floats) -> tuple[float, float]:
    if len(values) == 0:
        return 0.0, 0.0
    total, squares = 0.0, 0.0
    for i in range(len(values)):
        total += values[i]
    mean = total / len(values)
    for i in range(len(values)):
        squares += (values[i] - mean) ** 2
    return mean, (squares / len(values)) ** 0.5


@subroutine
def extremes(values: Floats) -> tuple[float, float]:
    """The least and the most of one or more numbers."""
    low = high = values[0]
    for i in range(len(values)):
        low, high = values[i] if values[i] < low else low, values[i] if values[i] > high else high
    return low, high


@subroutine
def select(values: Floats, k: int) -> float:
    """The ``k``-th smallest, by quickselect in place."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[k], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < k:
            low = i
        if k < i:
            high = j
    return values[k]


@subroutine
def quantile(values: Floats, share: float) -> float:
    """Linearly interpolated. Reorders ``values``."""
    if len(values) == 0:
        return 0.0
    position = share * (len(values) - 1)
    below = int(position)
    low = select(values, below)
    high = low if below + 1 == len(values) else extremes(values[below + 1 :])[0]
    return low + (high - low) * (position - below)


@subroutine
def summarise(values: Floats, out: Floats) -> None:
    """Write ``STATISTICS`` to ``out``, which starts as zeros. Reorders ``values``."""
    if len(values) == 0:
        return
    mean, std = mean_std(values)
    low, high, third, fourth = values[0], values[0], 0.0, 0.0
    for value in values:
        low, high = min(low, value), max(high, value)
        third += (value - mean) ** 3
        fourth += (value - mean) ** 4
    out[0], out[1], out[2] = mean, std, quantile(values, 0.5)
    out[3], out[4], out[5] = high, low, high - low
    if len(values) >= 3 and std >= 1e-9:
        out[6], out[7] = fourth / len(values) / std**4 - 3, third / len(values) / std**3


@subroutine
def tally(seconds: Floats, edges: Floats, per: float, out: Floats) -> None:
    """The square root of the count in each band."""
    for value in seconds:
        band = 0
        for edge in edges:
            band += value > edge + 1e-9
        out[band] += 1 / per
    for band in range(len(edges) + 1):
        out[band] = math.sqrt(out[band])
