"""Irregular samples onto an even grid, never across a gap. Times are in microseconds."""

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import Floats
from streamgaze.windows.compiled import subroutine

Micros = NDArray[np.int64]

_PROBES = 32
_SHORTEST_GAP = 25_000.0
_LONGEST_STEP = 100_000.0


@subroutine
def spacing(time: Micros) -> tuple[float, float]:
    """The mean step between samples, gaps aside, and the longest step that is not a gap."""
    steps = len(time) - 1
    if steps < 1:
        return _LONGEST_STEP, _LONGEST_STEP
    # The upper quartile of a few steps stands up to both gaps and bursts. Golden-ratio strides
    # do not fall in with a tracker's own rhythm.
    probes = np.empty(_PROBES)
    for k in range(_PROBES):
        i = int((k * 0.6180339887498949) % 1.0 * steps)
        step = time[i + 1] - time[i]
        at = k
        while at and probes[at - 1] > step:
            probes[at] = probes[at - 1]
            at -= 1
        probes[at] = step
    longest = min(max(2.5 * probes[3 * _PROBES // 4], _SHORTEST_GAP), _LONGEST_STEP)
    total, count = 0, 0
    for i in range(steps):
        step = time[i + 1] - time[i]
        if step <= longest:
            total += step
            count += 1
    return (total / count if count else (time[-1] - time[0]) / steps), longest


@subroutine
def resample(
    time: Micros, raw: Floats, start: int, count: int, step: float, period: float, longest: float
) -> Floats:
    """``count`` rows, ``step`` apart: averaged from a faster source, else interpolated."""
    out = np.full((count, 6), np.nan)
    n = len(time)
    if n == 0:
        return out
    average = period < 0.6 * step
    before, first = 0, 0
    for j in range(count):
        at = start + j * step
        if average:
            last = first
            while last < n and time[last] < at + step / 2:
                last += 1
            if last > first:
                for channel in range(6):
                    total, known = 0.0, 0
                    for i in range(first, last):
                        if raw[i, channel] == raw[i, channel]:
                            total += raw[i, channel]
                            known += 1
                    if known:
                        out[j, channel] = total / known
                first = last
                continue
        while before + 1 < n and time[before + 1] <= at + 1:
            before += 1
        after = min(before + 1, n - 1)
        since, until = at - time[before], time[after] - at
        between = since > 1 and until > 0 and since + until <= longest
        nearest = before if abs(since) <= abs(until) else after
        # At the window's edges the neighbour is outside, and up to a whole step away.
        reach = 1.5 * period if since < 0 or until < 0 else 0.5 * period
        near = between or abs(time[nearest] - at) <= min(reach, longest)
        for channel in range(6):
            value = np.nan
            if between:
                a, b = raw[before, channel], raw[after, channel]
                value = a + (b - a) * (since / (since + until))
            if value != value and near:
                value = raw[nearest, channel]
            out[j, channel] = value
    return out
