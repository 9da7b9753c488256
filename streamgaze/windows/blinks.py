"""Telling blinks from lost tracking, on the raw samples. Times are in microseconds."""

import numpy as np

from streamgaze.gaze import CLOSED_BITS, LEFT_X, LEFT_Y, RIGHT_X, Floats
from streamgaze.windows.compiled import subroutine
from streamgaze.windows.resampling import Micros


@subroutine
def survey(
    time: Micros, raw: Floats, start: int, end: int, period: float, longest: float, shortest: float
) -> tuple[Floats, float, float]:
    """Find where the position is missing for at least ``shortest``.

    Returns rows of (from, to, whether the tracker reported all of it), the time with a position,
    and the longest time for which that position did not change.
    """
    holes = np.empty((len(time) + 1, 3))
    found = 0
    missing, still, stillest = 0.0, 0.0, 0.0
    last_x, last_y = np.nan, np.nan
    opened, reported = np.nan, True
    if len(time) == 0 or time[0] - start > longest:
        opened, reported = float(start), False
    for i in range(len(time)):
        following = time[i + 1] if i + 1 < len(time) else end
        gap = following - time[i] > longest
        eye = LEFT_X if raw[i, LEFT_X] == raw[i, LEFT_X] else RIGHT_X
        x, y = raw[i, eye], raw[i, eye + LEFT_Y]
        if x == x:
            if opened == opened:
                missing += time[i] - opened
                if time[i] - opened >= shortest:
                    holes[found, 0], holes[found, 1], holes[found, 2] = opened, time[i], reported
                    found += 1
                opened, reported = np.nan, True
            still = still + period if x == last_x and y == last_y else 0.0
            stillest = max(stillest, still)
            last_x, last_y = x, y
        elif opened != opened:
            opened = float(time[i] if i else start)
        if gap:
            reported = False
            if opened != opened:
                opened = time[i] + min(period, longest)
    if opened == opened:
        missing += end - opened
        if end - opened >= shortest:
            holes[found, 0], holes[found, 1], holes[found, 2] = opened, end, reported
            found += 1
    return holes[:found], end - start - missing, stillest


@subroutine
def closed_samples(raw: Floats) -> int:
    """How many of the samples are marked as ``CLOSED``."""
    count = 0
    for i in range(len(raw)):
        count += np.float64(raw[i, LEFT_X]).view(np.int64) == CLOSED_BITS
    return count


@subroutine
def remove_holes(
    samples: Floats, holes: Floats, start: int, step: float, margin: float, longest_blink: float
) -> Floats:
    """Blank each hole with its margin, and return the blinks among them, in seconds.

    Holes whose margins touch are one. It is a blink if it is short, and if the tracker went on
    reporting: samples that never arrived say nothing about the eyelid.
    """
    blinks = np.empty((len(holes), 2))
    found, k = 0, 0
    while k < len(holes):
        begin, end, reported = holes[k, 0] - start, holes[k, 1] - start, holes[k, 2] > 0
        k += 1
        while k < len(holes) and holes[k, 0] - start - end < 2 * margin:
            end, reported = holes[k, 1] - start, reported and holes[k, 2] > 0
            k += 1
        first = max(int(np.ceil((begin - margin - 1) / step)), 0)
        samples[first : int(np.ceil((end + margin - 1) / step))] = np.nan
        if reported and end - begin <= longest_blink:
            blinks[found, 0], blinks[found, 1] = begin / 1e6, end / 1e6
            found += 1
    return blinks[:found].copy()
