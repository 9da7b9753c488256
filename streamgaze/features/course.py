"""The course of gaze and pupil over a window, with no event detector.

On a slow or noisy tracker, detected fixations and saccades are mostly noise. Medians over a tenth
of a second are not. No feature depends on absolute position or on the pupil's unit.
"""

import math

import numpy as np

from streamgaze.features.registry import Family, register, slots
from streamgaze.features.summaries import quantile
from streamgaze.gaze import Floats
from streamgaze.windows import Window
from streamgaze.windows.compiled import kernel, subroutine

BIN_SECONDS = 0.1
LAGS = (1, 3, 10)
"""In bins."""
BANDS = (0.5, 1.0, 2.0, 4.0, 8.0, math.inf)
"""Degrees: the upper ends of the distances that two moments of a window can be apart."""
PUPIL_PARTS = 5
_REACHES = (0.05, 0.25, 0.75, 0.95)
_FLOOR = 0.05

_MOVES = tuple(f"move_{100 * lag}ms_{which}" for lag in LAGS for which in ("median", "q90"))
_AXIS = (
    *(f"reach_q{round(100 * share)}" for share in _REACHES),
    *_MOVES,
    *(f"apart_under_{edge:g}" for edge in BANDS[:-1]),
    "apart_further",
)
COURSE_FEATURES = (
    *(f"course_{axis}_{name}" for axis in "xy" for name in _AXIS),
    *(f"course_level_{name}" for name in _MOVES),
    *(f"pupil_part_{k + 1}" for k in range(PUPIL_PARTS)),
    "pupil_swing",
    "pupil_unrest",
)
_AT, _COUNT = slots(COURSE_FEATURES), len(COURSE_FEATURES)
_MOVE, _APART = _AXIS.index(_MOVES[0]), _AXIS.index(f"apart_under_{BANDS[0]:g}")
"""Within the features of one axis."""


def course_values(window: Window) -> Floats:
    return _course(window.samples, max(1, round(BIN_SECONDS * window.rate)))


COURSE = register(Family("course", COURSE_FEATURES, course_values))


@kernel
def _course(samples: Floats, size: int) -> Floats:
    out = np.zeros(_COUNT)
    _axis(_binned(samples, 0, size), out[_AT.course_x_reach_q5 :])
    _axis(_binned(samples, 1, size), out[_AT.course_y_reach_q5 :])
    across, upright = _AT.course_x_move_100ms_median, _AT.course_y_move_100ms_median
    for k in range(_APART - _MOVE):
        out[_AT.course_level_move_100ms_median + k] = out[across + k] - out[upright + k]
    _pupil(_binned(samples, 2, size), out)
    return out


@subroutine
def _binned(samples: Floats, channel: int, size: int) -> Floats:
    """The median over each bin of the two eyes' mean. Bins with no value are left out."""
    medians, values, found = np.empty(len(samples) // size), np.empty(size), 0
    for first in range(0, len(medians) * size, size):
        known = 0
        for i in range(first, first + size):
            values[known] = (samples[i, channel] + samples[i, channel + 3]) / 2
            known += values[known] == values[known]
        if known:
            medians[found] = quantile(values[:known], 0.5)
            found += 1
    return medians[:found]


@subroutine
def _changes(series: Floats, lag: int) -> Floats:
    changes = np.empty(max(len(series) - lag, 0))
    for i in range(len(changes)):
        changes[i] = abs(series[i + lag] - series[i])
    return changes


@subroutine
def _axis(series: Floats, out: Floats) -> None:
    for k in range(len(LAGS)):
        moves = _changes(series, LAGS[k])
        out[_MOVE + 2 * k] = math.log(quantile(moves, 0.5) + _FLOOR)
        out[_MOVE + 2 * k + 1] = math.log(quantile(moves, 0.9) + _FLOOR)
    nearer = 0
    for k in range(len(BANDS)):
        within = 0
        for a in series:
            for b in series:
                within += abs(a - b) < BANDS[k]
        out[_APART + k] = math.sqrt(within - nearer) / max(len(series), 1)
        nearer = within
    middle = quantile(series, 0.5)
    for k in range(len(_REACHES)):
        out[k] = math.log(abs(quantile(series, _REACHES[k]) - middle) + _FLOOR)


@subroutine
def _pupil(series: Floats, out: Floats) -> None:
    """In tenths of the window's median size; the unrest in hundredths."""
    n, usual = len(series), quantile(series.copy(), 0.5)
    if n < PUPIL_PARTS or usual <= 0:
        return
    out[_AT.pupil_unrest] = 100 * quantile(_changes(series, 1), 0.5) / usual
    for k in range(PUPIL_PARTS):
        part = series[k * n // PUPIL_PARTS : (k + 1) * n // PUPIL_PARTS]
        out[_AT.pupil_part_1 + k] = 10 * (quantile(part, 0.5) / usual - 1)
    out[_AT.pupil_swing] = 10 * (quantile(series, 0.9) - quantile(series, 0.1)) / usual
