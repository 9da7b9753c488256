"""Fixations by dispersion (I-DT) and saccades by speed, as the attention paper finds them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import LEFT_X, LEFT_Y, RIGHT_X, RIGHT_Y, Floats
from streamgaze.windows import Window
from streamgaze.windows.compiled import kernel

Spans = NDArray[np.int64]

FIXATION_SECONDS = 0.1
FIXATION_DEGREES = 1.0
"""The most that the mean of the horizontal and the vertical range may be."""
SACCADE_SECONDS = 0.008
SACCADE_SPEED = 40.0


class Events(NamedTuple):
    """(k, 2) starts and ends, in seconds from the window's start."""

    fixations: Floats
    saccades: Floats
    blinks: Floats


def detect_events(window: Window) -> Events:
    """The fixations, saccades and blinks of a window."""
    x, y = cyclopean(window.samples)
    rate = float(window.rate)
    return Events(fixations(x, y, rate) / rate, saccades(x, y, rate)[0] / rate, window.blinks)


@kernel
def cyclopean(samples: Floats) -> tuple[Floats, Floats]:
    """The mean of the two eyes."""
    x, y = np.empty(len(samples)), np.empty(len(samples))
    for i in range(len(samples)):
        x[i] = (samples[i, LEFT_X] + samples[i, RIGHT_X]) / 2
        y[i] = (samples[i, LEFT_Y] + samples[i, RIGHT_Y]) / 2
    return x, y


@kernel
def fixations(x: Floats, y: Floats, rate: float) -> Spans:
    """Half-open spans of samples. Missing data ends a fixation."""
    shortest = max(2, round(FIXATION_SECONDS * rate))
    spans = np.empty((len(x) // shortest, 2), np.int64)
    found, start = 0, 0
    while start + shortest <= len(x):
        left = right = x[start]
        bottom = top = y[start]
        end = start
        while end < len(x) and x[end] == x[end]:
            left, right = min(left, x[end]), max(right, x[end])
            bottom, top = min(bottom, y[end]), max(top, y[end])
            if (right - left + top - bottom) / 2 > FIXATION_DEGREES:
                break
            end += 1
        if end - start >= shortest:
            spans[found, 0], spans[found, 1] = start, end
            found, start = found + 1, end
        else:
            start += 1
    return spans[:found]


@kernel
def saccades(x: Floats, y: Floats, rate: float) -> tuple[Spans, Floats]:
    """Half-open spans of samples, and peak speeds. Runs that touch missing data are left out."""
    n = len(x)
    reach = max(1, round(SACCADE_SECONDS * rate))
    shortest = max(1, math.ceil(SACCADE_SECONDS * rate - 1e-9))
    scale = rate / (2 * reach)
    spans, peaks = np.empty((n // 2 + 1, 2), np.int64), np.empty(n // 2 + 1)
    found, i = 0, reach
    while i < n - reach:
        start, peak = i, 0.0
        while i < n - reach:
            squared = (x[i + reach] - x[i - reach]) ** 2 + (y[i + reach] - y[i - reach]) ** 2
            if not squared > (SACCADE_SPEED / scale) ** 2:
                break
            peak, i = max(peak, squared), i + 1
        if i - start >= shortest and not np.isnan(
            x[max(start - reach - 1, 0) : i + reach + 1].sum()
        ):
            spans[found, 0], spans[found, 1], peaks[found] = start, i, math.sqrt(peak) * scale
            found += 1
        i += 1
    return spans[:found], peaks[:found]
