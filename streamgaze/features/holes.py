"""Blinks and lost tracking. Rates are per second of tracked time."""

import math

import numpy as np

from streamgaze.features.events import cyclopean
from streamgaze.features.registry import Family, register, slots
from streamgaze.features.summaries import tally
from streamgaze.gaze import Floats
from streamgaze.windows import Window
from streamgaze.windows.compiled import kernel

FLICKER = 0.06
"""Seconds. A hole this short is neither a blink nor a loss."""
SAME_PLACE = 1.5
"""Degrees."""
BLINK_EDGES = np.array([0.08, 0.12, 0.17, 0.25])

HOLE_FEATURES = (
    *("lost_share", "lost_count", "lost_longest", "lost_flicker"),
    *("lid_rate", "lid_share", "lid_mean", "lid_max", "lid_min", "lid_closest"),
    *("lid_shift", "lid_rise", "lid_still"),
    *(f"lid_band_{k}" for k in range(len(BLINK_EDGES) + 1)),
)
_AT, _COUNT = slots(HOLE_FEATURES), len(HOLE_FEATURES)


def hole_values(window: Window) -> Floats:
    return _holes(window.samples, window.blinks, float(window.rate))


HOLES = register(Family("holes", HOLE_FEATURES, hole_values))


@kernel
def _holes(samples: Floats, blinks: Floats, rate: float) -> Floats:
    out = np.zeros(_COUNT)
    x, y = cyclopean(samples)
    n, flicker = len(x), int(FLICKER * rate)
    crossed, i = 0, 0
    while i < n:
        first = i
        while i < n and x[i] != x[i]:
            i += 1
        blink = False
        for k in range(len(blinks)):
            blink |= first < (blinks[k, 0] + blinks[k, 1]) / 2 * rate < i
        if 0 < i - first <= flicker:
            out[_AT.lost_flicker] += 1
        elif i > first:
            if not blink:
                out[_AT.lost_share] += (i - first) / n
                out[_AT.lost_count] += 1
                out[_AT.lost_longest] = max(out[_AT.lost_longest], (i - first) / rate)
            elif first > 0 and i < n:
                dx, dy = x[i] - x[first - 1], y[i] - y[first - 1]
                size = math.hypot(dx, dy)
                out[_AT.lid_shift] += math.log1p(size)
                out[_AT.lid_rise] += dy / (size + 1)
                out[_AT.lid_still] += size < SAME_PLACE
                crossed += 1
        i += 1
    tracked = max(1 - out[_AT.lost_share], 0.01) * n / rate
    out[_AT.lid_shift] /= max(crossed, 1)
    out[_AT.lid_rise] /= max(crossed, 1)
    out[_AT.lid_still] /= tracked
    out[_AT.lid_closest] = n / rate
    durations = np.empty(len(blinks))
    for k in range(len(blinks)):
        seconds = durations[k] = blinks[k, 1] - blinks[k, 0]
        out[_AT.lid_rate] += 1 / tracked
        out[_AT.lid_share] += seconds / tracked
        out[_AT.lid_mean] += seconds / len(blinks)
        out[_AT.lid_max] = max(out[_AT.lid_max], seconds)
        out[_AT.lid_min] = min(out[_AT.lid_min], seconds) if k else seconds
        if k:
            out[_AT.lid_closest] = min(out[_AT.lid_closest], blinks[k, 0] - blinks[k - 1, 1])
    tally(durations, BLINK_EDGES, 1.0, out[_AT.lid_band_0 :])
    return out
