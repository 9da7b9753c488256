"""Windows that are laid out backwards from a moment, so that the last one ends at it."""

import math

import numpy as np

from streamgaze.gaze import MAX_GAP, Floats
from streamgaze.windows.buffer import WindowBuffer
from streamgaze.windows.window import Preprocessing, Window

_LEAD = 0.5
"""Seconds before the first window at which a blank sample fixes the grid."""


def windows_until(
    time: Floats,
    samples: Floats,
    span: tuple[float, float],
    length: float,
    step: float,
    preprocessing: Preprocessing,
) -> list[Window]:
    """The windows within ``span``, in order, of which the last ends where the span does.

    ``elapsed`` counts from the first sample. What lies before a long gap is left out.
    """
    WindowBuffer(length, step, preprocessing)  # refuses what cannot be cut
    first, (start, end) = time[0], span
    whole = int(np.flatnonzero(np.diff(time, prepend=-math.inf) > MAX_GAP)[-1])
    time, samples = time[whole:], samples[whole:]
    start = max(start, time[0] - (MAX_GAP - 2 * _LEAD))
    count = math.floor((end - start - length + 1e-6) / step) + 1
    if count < 1:
        return []
    begin = end - length - (count - 1) * step
    origin, blank = min(begin, time[0]) - _LEAD, np.full((1, 6), np.nan)
    buffer = WindowBuffer(length, step, preprocessing, begin - origin)
    windows = buffer.push([origin, *time, end + 1e-5], np.concatenate([blank, samples, blank]))
    for window in windows:
        window.elapsed = round(window.time - first, 6)
    return windows
