"""Gaze shifts, found through the slow counter-rotation of the eyes when the head turns.

A dispersion or speed threshold takes that counter-rotation for the end of a fixation. Here the
slow movement around each moment is estimated and taken off first.
"""

import math

import numpy as np

from streamgaze.features.summaries import quantile
from streamgaze.gaze import Floats
from streamgaze.windows.compiled import subroutine

REACH = 1 / 30
"""Seconds of gaze that are averaged on each side of a moment to measure the step there."""
SMALLEST_STEP = 0.55
NOISE_MULTIPLE = 3.5
"""A step must also be this many times the window's usual one."""
SLOW_REACH = 0.15
SLOW_SPEED = 45.0
"""Degrees a second beyond which a step is not taken for slow movement at first sight."""


@subroutine
def measure_steps(x: Floats, y: Floats, rate: float) -> tuple[Floats, Floats, float]:
    """The (2, n) step at each moment, the slow part of it, and the size that noise can reach."""
    n, reach = len(x), max(1, round(REACH * rate))
    steps, slow = np.full((2, n), np.nan), np.zeros((2, n))
    for i in range(reach, n - reach):
        dx, dy = 0.0, 0.0
        for k in range(reach):
            dx, dy = dx + x[i + k] - x[i - 1 - k], dy + y[i + k] - y[i - 1 - k]
        steps[0, i], steps[1, i] = dx / reach, dy / reach
    sizes = np.empty(n)
    limit = SLOW_SPEED * reach / rate
    for _ in range(2):
        _follow(steps, slow, limit, round(SLOW_REACH * rate))
        known = 0
        for i in range(n):
            sizes[known] = (steps[0, i] - slow[0, i]) ** 2 + (steps[1, i] - slow[1, i]) ** 2
            known += sizes[known] == sizes[known]
        noise = NOISE_MULTIPLE * math.sqrt(quantile(sizes[:known], 0.4))
        limit = max(SMALLEST_STEP, noise)
    return steps, slow, noise


@subroutine
def slow_speed(steps: Floats, slow: Floats, rate: float) -> float:
    """The mean, in degrees a second."""
    total, known = 0.0, 0
    for i in range(steps.shape[1]):
        if steps[0, i] == steps[0, i]:
            total, known = total + math.sqrt(slow[0, i] ** 2 + slow[1, i] ** 2), known + 1
    return total / max(known, 1) * rate / max(1, round(REACH * rate))


@subroutine
def gaze_shifts(
    x: Floats, y: Floats, rate: float, steps: Floats, slow: Floats, threshold: float
) -> Floats:
    """Rows of (first sample, last sample, dx, dy) where the step passes ``threshold``."""
    n, reach = len(x), max(1, round(REACH * rate))
    shifts = np.zeros((n // 2 + 1, 4))
    found, last = 0, -n
    for i in range(n):
        dx, dy = steps[0, i] - slow[0, i], steps[1, i] - slow[1, i]
        if dx * dx + dy * dy > threshold**2:
            if i - last > reach + 1:  # an overshoot belongs to the shift before it
                shifts[found, 0] = i
                found += 1
            shifts[found - 1, 1] = last = i
    for k in range(found):
        first, last = int(shifts[k, 0]), int(shifts[k, 1])
        dx, dy = 0.0, 0.0
        for j in range(reach):
            dx, dy = dx + x[last + j] - x[first - 1 - j], dy + y[last + j] - y[first - 1 - j]
        carried = (last - first + reach) / reach
        shifts[k, 2] = dx / reach - slow[0, first] * carried
        shifts[k, 3] = dy / reach - slow[1, first] * carried
    return shifts[:found]


@subroutine
def _follow(steps: Floats, slow: Floats, limit: float, reach: int) -> None:
    """Set ``slow`` to the moving mean of the steps that lie within ``limit`` of it."""
    n = steps.shape[1]
    sums = np.zeros((3, n + 1))
    for i in range(n):
        calm = (steps[0, i] - slow[0, i]) ** 2 + (steps[1, i] - slow[1, i]) ** 2 < limit**2
        sums[0, i + 1] = sums[0, i] + (steps[0, i] if calm else 0.0)
        sums[1, i + 1] = sums[1, i] + (steps[1, i] if calm else 0.0)
        sums[2, i + 1] = sums[2, i] + calm
    for i in range(n):
        a, b = max(i - reach, 0), min(i + reach + 1, n)
        weight = 1 / max(sums[2, b] - sums[2, a], 1.0)
        slow[0, i] = (sums[0, b] - sums[0, a]) * weight
        slow[1, i] = (sums[1, b] - sums[1, a]) * weight
