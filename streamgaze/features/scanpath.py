"""Features that mean the same on a screen and on a moving head, at any rate, with one eye.

Rates are per second of tracked time, so that lost tracking changes them little.
"""

import math

import numpy as np

from streamgaze.features.events import cyclopean
from streamgaze.features.holes import FLICKER, HOLE_FEATURES, HOLES, SAME_PLACE
from streamgaze.features.registry import Family, register, slots
from streamgaze.features.shifts import SMALLEST_STEP, gaze_shifts, measure_steps, slow_speed
from streamgaze.features.summaries import extremes, mean_std, quantile, tally
from streamgaze.gaze import Floats
from streamgaze.windows import Window
from streamgaze.windows.compiled import kernel, subroutine
from streamgaze.windows.filling import bridge

_SPREAD = ("mean", "std", "q25", "median", "q75", "max")
_WAYS = ("right", "left", "up", "down", "oblique")
_FIELD_MEASURES = ("std", "range", "near", "far", "skew")
_HOLDS = (
    *(f"hold_{statistic}" for statistic in _SPREAD),
    *("hold_brief", "hold_short", "hold_long", "hold_stare", "hold_change"),
)
_SHIFTS = (
    *(f"shift_{statistic}" for statistic in _SPREAD),
    *("shift_rate", "shift_large_rate", "shift_level", "shift_rightward", "shift_upward"),
    *("shift_turn", "shift_back", "shift_onward", "shift_size_change"),
)
_MAIN = (
    *_HOLDS,
    *_SHIFTS,
    *("path_spread_x", "path_spread_y", "path_revisits", "path_slow_speed"),
    *(f"kind_{size}_{way}" for size in ("small", "middle", "large") for way in _WAYS),
    *(f"field_{measure}_{axis}" for axis in "xy" for measure in _FIELD_MEASURES),
)

FINE_STEP, COARSE_STEP = 0.22, 2.0
PAUSE_EDGES = np.array([0.08, 0.14, 0.2, 0.28, 0.4, 0.7])
_DETAIL = (
    *(f"{name}_{scale}" for scale in ("coarse", "fine") for name in _HOLDS + _SHIFTS),
    "shift_fine_threshold",
    *(f"hold_band_{k}" for k in range(len(PAUSE_EDGES) + 1)),
)
"""The same at two more sizes of shift, and durations in bands. They need much training data."""
_NAMES = _MAIN + _DETAIL
SCANPATH_FEATURES = HOLE_FEATURES + _NAMES
_AT, _COUNT = slots(_NAMES), len(_NAMES)
_HOLD, _SHIFT, _FIELD = slots(_HOLDS), slots(_SHIFTS), slots(_FIELD_MEASURES)
"""Positions within the groups that occur more than once."""

SHORTEST_HOLD = 0.03
HOLD_EDGES = (0.15, 0.4, 1.0)
LARGE_SHIFT = 2.0


def scanpath_features(window: Window) -> dict[str, float]:
    """These features by name."""
    return HOLES.named(window) | SCANPATH.named(window)


def scanpath_values(window: Window) -> Floats:
    return _scanpath(window.samples, float(window.rate))


SCANPATH = register(Family("scanpath", _NAMES, scanpath_values))


@kernel
def _scanpath(samples: Floats, rate: float) -> Floats:
    out = np.zeros(_COUNT)
    x, y = cyclopean(samples)
    bridge(x, int(FLICKER * rate))
    bridge(y, int(FLICKER * rate))
    seen = (x == x).sum() / rate
    if seen > 0:
        steps, slow, noise = measure_steps(x, y, rate)
        shifts = gaze_shifts(x, y, rate, steps, slow, max(SMALLEST_STEP, noise))
        out[_AT.path_slow_speed] = slow_speed(steps, slow, rate)
        coarse = gaze_shifts(x, y, rate, steps, slow, max(COARSE_STEP, noise))
        _holds(x, coarse, rate, out[_AT.hold_mean_coarse :])
        _shifts(coarse, seen, out[_AT.shift_mean_coarse :])
        fine = gaze_shifts(x, y, rate, steps, slow, max(FINE_STEP, noise))
        _holds(x, fine, rate, out[_AT.hold_mean_fine :])
        _shifts(fine, seen, out[_AT.shift_mean_fine :])
        out[_AT.shift_fine_threshold] = max(FINE_STEP, noise)
        tally((fine[1:, 0] - fine[:-1, 1]) / rate, PAUSE_EDGES, seen, out[_AT.hold_band_0 :])
        _holds(x, shifts, rate, out[_AT.hold_mean :])
        _shifts(shifts, seen, out[_AT.shift_mean :])
        _path(shifts, out)
        _kinds(shifts, seen, out[_AT.kind_small_right :])
        _field(x, rate, out[_AT.field_std_x :])
        _field(y, rate, out[_AT.field_std_y :])
    return out


@subroutine
def _spread(logs: Floats, out: Floats) -> float:
    """Write ``_SPREAD`` to ``out``, and return the mean change from one value to the next."""
    change = 0.0
    for k in range(1, len(logs)):
        change += abs(logs[k] - logs[k - 1]) / (len(logs) - 1)
    out[0], out[1] = mean_std(logs)
    for k in range(4):
        out[2 + k] = quantile(logs, (k + 1) / 4)
    return change


@subroutine
def _holds(x: Floats, shifts: Floats, rate: float, out: Floats) -> None:
    """The stretches between shifts and holes: log durations, and the time spent in each kind."""
    logs = np.empty(len(x))
    found, start, k, total = 0, 0.0, 0, 0.0
    for i in range(len(x) + 1):
        shifting = k < len(shifts) and i == shifts[k, 0]
        if shifting or i == len(x) or x[i] != x[i]:
            # A shift's middle is where it is at every rate and size; its edges are not.
            end = (shifts[k, 0] + shifts[k, 1]) / 2 if shifting else float(i)
            seconds = (end - start) / rate
            if seconds >= SHORTEST_HOLD:
                logs[found] = math.log(seconds)
                found, total = found + 1, total + seconds
                kind = 0
                for edge in HOLD_EDGES:
                    kind += seconds >= edge
                out[_HOLD.hold_brief + kind] += seconds
            start, k = end if shifting else i + 1.0, k + shifting
    for kind in range(4):
        out[_HOLD.hold_brief + kind] /= max(total, 1e-9)
    out[_HOLD.hold_change] = _spread(logs[:found], out)


@subroutine
def _shifts(shifts: Floats, seen: float, out: Floats) -> None:
    """Log sizes, rates, directions, and how each shift follows on the one before."""
    count = len(shifts)
    logs = np.empty(count)
    last_x, last_y = 0.0, 0.0
    for k in range(count):
        size = max(math.hypot(shifts[k, 2], shifts[k, 3]), 0.1)
        logs[k] = math.log(size)
        right, up = shifts[k, 2] / size, shifts[k, 3] / size
        turn = right * last_x + up * last_y
        out[_SHIFT.shift_rate] += 1 / seen
        out[_SHIFT.shift_large_rate] += (size > LARGE_SHIFT) / seen
        out[_SHIFT.shift_level] += (right * right - up * up) / (count + 1)
        out[_SHIFT.shift_rightward] += right / (count + 1)
        out[_SHIFT.shift_upward] += up / (count + 1)
        out[_SHIFT.shift_turn] += turn / count
        out[_SHIFT.shift_back] += (turn < -0.85) / count
        out[_SHIFT.shift_onward] += (turn > 0.85) / count
        last_x, last_y = right, up
    out[_SHIFT.shift_size_change] = _spread(logs, out)


@subroutine
def _kinds(shifts: Floats, seen: float, out: Floats) -> None:
    """The square root of the rate of shifts of each size and direction."""
    for k in range(len(shifts)):
        dx, dy = shifts[k, 2], shifts[k, 3]
        size = math.hypot(dx, dy)
        way = int(dx < 0) if abs(dx) > 0.9 * size else 2 + (dy < 0) if abs(dy) > 0.9 * size else 4
        out[5 * ((size > LARGE_SHIFT) + (size > 3 * LARGE_SHIFT)) + way] += 1 / seen
    for k in range(15):
        out[k] = math.sqrt(out[k])


@subroutine
def _field(x: Floats, rate: float, out: Floats) -> None:
    """How widely gaze lies along one axis, and how far it gets in half a second and in two."""
    values, known = np.empty(len(x)), 0
    for value in x:
        values[known] = value
        known += value == value
    values = values[:known]
    mean, std = mean_std(values)
    low, high = extremes(values)
    out[_FIELD.std], out[_FIELD.range] = std, high - low
    for value in values:
        out[_FIELD.skew] += ((value - mean) / (std + 0.5)) ** 3 / known
    for k, seconds in enumerate((0.5, 2.0)):
        lag = min(round(seconds * rate), known - 1)
        for i in range(known - lag):
            out[_FIELD.near + k] += math.sqrt(abs(values[i + lag] - values[i])) / (known - lag)


@subroutine
def _path(shifts: Floats, out: Floats) -> None:
    """The spread of the path that the shifts alone trace, and how often it comes back."""
    count = len(shifts)
    places = np.zeros((2, count + 1))
    for k in range(count):
        places[0, k + 1] = places[0, k] + shifts[k, 2]
        places[1, k + 1] = places[1, k] + shifts[k, 3]
        back = False
        for j in range(k):
            dx, dy = places[0, k + 1] - places[0, j], places[1, k + 1] - places[1, j]
            back |= dx * dx + dy * dy < SAME_PLACE**2
        out[_AT.path_revisits] += back / count
    out[_AT.path_spread_x], out[_AT.path_spread_y] = mean_std(places[0])[1], mean_std(places[1])[1]
