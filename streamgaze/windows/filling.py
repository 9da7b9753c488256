"""Using what is there: a lost eye from the other, and short holes in pupil size."""

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import LEFT_PUPIL, LEFT_X, LEFT_Y, RIGHT_PUPIL, RIGHT_X, RIGHT_Y, Floats
from streamgaze.windows.compiled import kernel


@kernel
def bridge(series: Floats, longest: int) -> None:
    """Fill runs of up to ``longest`` NaN in place: by a line, or level at the ends."""
    n, i = len(series), 0
    while i < n:
        first = i
        while i < n and series[i] != series[i]:
            i += 1
        if 0 < i - first <= longest and i - first < n:
            a = series[first - 1] if first else series[i]
            b = series[i] if i < n else a
            for j in range(first, i):
                series[j] = a + (b - a) * (j - first + 1) / (i - first + 1)
        i += 1


@kernel
def fill_eyes(samples: Floats, longest_pupil_hole: int) -> NDArray[np.bool_]:
    """Fill ``samples`` in place, and return which rows had a position in both eyes.

    A lost eye follows the other at the offset that they had around the loss, so neither it nor
    the mean of the two jumps.
    """
    n = len(samples)
    binocular = np.empty(n, np.bool_)
    copied = True
    for i in range(n):
        binocular[i] = not np.isnan(samples[i, LEFT_X] + samples[i, RIGHT_X])
        copied &= not abs(samples[i, LEFT_X] - samples[i, RIGHT_X]) > 0
        copied &= not abs(samples[i, LEFT_Y] - samples[i, RIGHT_Y]) > 0
    if copied:  # one gaze point written to both eyes says nothing about vergence
        binocular[:] = False
    series = np.empty(n)
    for left in range(3):
        right = left + RIGHT_X
        lopsided = False
        for i in range(n):
            series[i] = samples[i, left] - samples[i, right]
            lopsided |= np.isnan(samples[i, left]) != np.isnan(samples[i, right])
        if not lopsided:
            continue
        bridge(series, n)
        for i in range(n):
            offset = series[i] if series[i] == series[i] else 0.0
            if np.isnan(samples[i, left]):
                samples[i, left] = samples[i, right] + offset
            elif np.isnan(samples[i, right]):
                samples[i, right] = samples[i, left] - offset
    for pupil in (LEFT_PUPIL, RIGHT_PUPIL):
        for i in range(n):
            series[i] = samples[i, pupil]
        bridge(series, longest_pupil_hole)
        for i in range(n):
            samples[i, pupil] = series[i] if samples[i, LEFT_X] == samples[i, LEFT_X] else np.nan
    return binocular
