"""Imaging time series: the Markov transition field and the two Gramian angular fields.

Each 48 x 48 image has rank 8 or less, so a series is reduced to two 8 x 48 factors without ever
forming the n x n field. Their product is the image, already scaled to [-1, 1].
"""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamgaze.errors import StreamgazeError
from streamgaze.features.summaries import extremes
from streamgaze.gaze import Floats
from streamgaze.windows import Window
from streamgaze.windows.compiled import finite_subroutine, kernel, subroutine
from streamgaze.windows.filling import fill_eyes

ALGORITHMS = ("mtf", "gasf", "gadf")
IMAGE_SIZE = 48
BINS = 8
FACTOR_SHAPE = (2, BINS, IMAGE_SIZE)
_FLAT = 1e-12
_EVERY_ALGORITHM = np.arange(3)

Array = TypeVar("Array", bound=Any)


def its_images(samples: ArrayLike | Window) -> Floats:
    """(18, 48, 48) images of (n, 6) samples or a window; image ``6 * algorithm + channel``.

    A lost eye is filled from the other, and rows that still lack a value are left out. A channel
    with no values at all, such as a pupil that the tracker does not measure, gives zeros.
    """
    if isinstance(samples, Window):
        samples = samples.samples
    rows = np.asarray(samples, np.float64)
    if rows.ndim != 2 or rows.shape[1] != 6:
        raise StreamgazeError(f"Expected samples of shape (n, 6), not {rows.shape}.")
    if not np.isfinite(rows).all():
        rows = np.ascontiguousarray(np.where(np.isfinite(rows), rows, np.nan))
        fill_eyes(rows, 0)
        absent = np.isnan(rows).sum(axis=0) == len(rows)
        absent[0] = False  # with no position there is nothing to image
        rows[:, absent] = 0
        rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) < IMAGE_SIZE:
        raise StreamgazeError(f"Images need {IMAGE_SIZE} valid samples; there are {len(rows)}.")
    factors = np.zeros((18, *FACTOR_SHAPE))
    factorise(np.ascontiguousarray(rows.T), _EVERY_ALGORITHM, factors)
    return expand(factors)


def expand(factors: Array) -> Array:
    """Images (..., 48, 48) from factors (..., 2, 8, 48), as a NumPy array or a torch tensor."""
    return factors[..., 0, :, :].swapaxes(-1, -2) @ factors[..., 1, :, :]


def factorise(series: Floats, algorithms: NDArray[np.int64], out: NDArray[np.floating]) -> None:
    """Write the factors of finite ``series`` (channels, n) to ``out``, algorithm by algorithm."""
    # NumPy's vectorised sort finds the seven quantiles sooner than selection does.
    out[:] = _factors(series, np.sort(series), algorithms)


@kernel
def _factors(series: Floats, ordered: Floats, algorithms: NDArray[np.int64]) -> Floats:
    channels, n = series.shape
    # As in pyts, which rounds differently from j * n // 48 at some lengths.
    bounds = np.empty(IMAGE_SIZE + 1, np.int64)
    for j in range(IMAGE_SIZE):
        bounds[j] = int(j * (n / IMAGE_SIZE))
    bounds[IMAGE_SIZE] = n
    out = np.zeros((len(algorithms) * channels, 2, BINS, IMAGE_SIZE))
    for channel in range(channels):
        angles = _angles(series[channel], bounds)
        for k in range(len(algorithms)):
            image = out[k * channels + channel]
            if algorithms[k] == 0:
                _markov(series[channel], _edges(ordered[channel]), bounds, image)
            else:
                _gramian(angles, algorithms[k] == 1, image)
    return out


@subroutine
def _edges(ordered: Floats) -> Floats:
    """The quantile bins' inner edges. One that ties with the next becomes infinite."""
    edges = np.empty(BINS - 1)
    for k in range(BINS - 1):
        position = (len(ordered) - 1) * (k + 1) / BINS
        below = int(position)
        a, b, share = ordered[below], ordered[below + 1], position - below
        edges[k] = a + (b - a) * share if share < 0.5 else b - (b - a) * (1 - share)
    for k in range(BINS - 2):
        if edges[k + 1] - edges[k] <= 1e-8:
            edges[k] = np.inf
    return edges


@subroutine
def _markov(x: Floats, edges: Floats, bounds: NDArray[np.int64], out: Floats) -> None:
    """H W H', with H the segments' shares of each bin and W the transition matrix."""
    bins = np.empty(len(x), np.uint64)
    for t in range(len(x)):
        below = 0
        for k in range(BINS - 1):
            below += edges[k] < x[t]
        bins[t] = below
    steps = np.zeros((BINS, BINS), np.int64)
    counts = np.zeros((BINS, IMAGE_SIZE), np.int64)
    for j in range(IMAGE_SIZE):
        segment = bins[bounds[j] : bounds[j + 1] + 1]
        for t in range(len(segment) - 1):
            counts[segment[t], j] += 1
            steps[segment[t], segment[t + 1]] += 1
    counts[bins[-1], IMAGE_SIZE - 1] += 1
    left, right = out[0], out[1]
    for a in range(BINS):
        for j in range(IMAGE_SIZE):
            right[a, j] = counts[a, j] / (bounds[j + 1] - bounds[j])
        leaving = 0
        for b in range(BINS):
            leaving += steps[a, b]
        for b in range(BINS):
            chance = steps[a, b] / (leaving or 1)
            for j in range(IMAGE_SIZE):
                left[b, j] += right[a, j] * chance
    scale, offset = _scaling(left, right, BINS)
    # Each segment's shares sum to 1, so the offset folds into the factor.
    for b in range(BINS):
        for j in range(IMAGE_SIZE):
            left[b, j] = left[b, j] * scale + offset


@finite_subroutine
def _angles(x: Floats, bounds: NDArray[np.int64]) -> Floats:
    """Cosine and sine of each segment's mean, scaled to [-1, 1]."""
    angles = np.empty((2, IMAGE_SIZE))
    means = angles[0]
    for j in range(IMAGE_SIZE):
        segment, total = x[bounds[j] : bounds[j + 1]], 0.0
        for t in range(len(segment)):
            total += segment[t]
        means[j] = total / len(segment)
    low, high = extremes(means)
    # Rounding in the means of a constant series is not signal.
    flat = high - low <= _FLAT * max(1.0, abs(low), abs(high))
    for j in range(IMAGE_SIZE):
        cosine = -1.0 if flat else 2 * (means[j] - low) / (high - low) - 1
        angles[0, j], angles[1, j] = cosine, math.sqrt(max(1 - cosine * cosine, 0.0))
    return angles


@subroutine
def _gramian(angles: Floats, summation: bool, out: Floats) -> None:
    """cos(a + b) or sin(a - b), with a third row for the offset."""
    left, right = out[0], out[1]
    for j in range(IMAGE_SIZE):
        cosine, sine = angles[0, j], angles[1, j]
        left[0, j], left[1, j] = (cosine, -sine) if summation else (sine, -cosine)
        right[0, j], right[1, j], right[2, j] = cosine, sine, 1.0
    scale, offset = _scaling(left, right, 2)
    for j in range(IMAGE_SIZE):
        left[0, j], left[1, j], left[2, j] = left[0, j] * scale, left[1, j] * scale, offset


@finite_subroutine
def _scaling(left: Floats, right: Floats, rank: int) -> tuple[float, float]:
    """The scale and offset that bring the factors' product to [-1, 1], or to 0 if it is flat."""
    row, lows, highs = np.empty(IMAGE_SIZE), np.empty(IMAGE_SIZE), np.empty(IMAGE_SIZE)
    for j in range(IMAGE_SIZE):
        lows[j], highs[j] = 9.0, -9.0
    for i in range(IMAGE_SIZE):
        for j in range(IMAGE_SIZE):
            row[j] = left[0, i] * right[0, j]
        for k in range(1, rank):
            weight = left[k, i]
            for j in range(IMAGE_SIZE):
                row[j] += weight * right[k, j]
        for j in range(IMAGE_SIZE):
            lows[j], highs[j] = min(lows[j], row[j]), max(highs[j], row[j])
    low, high = extremes(lows)[0], extremes(highs)[1]
    if high - low < _FLAT:
        return 0.0, 0.0
    return 2 / (high - low), -1 - 2 * low / (high - low)
