"""A recording as one evenly sampled gaze point, in stretches that share a clock."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import (
    LEFT_X,
    MAX_ANGLE,
    MAX_GAP,
    MAX_RATE,
    MAX_STEP_BACK,
    RIGHT_X,
    Floats,
    elapsed_seconds,
)

Points = NDArray[np.complex128]
"""Positions or velocities in degrees, as x + iy."""
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

SHORTEST_GAP = 0.025
"""Seconds between two samples that are never a gap, however fast the tracker."""
SKIPPED = 0.1
"""Seconds for which samples may fail to arrive unnoticed, if the gaze stayed where it was."""
SPIKE = 1.0
"""Degrees by which one sample must leave the path, and come back, to be the tracker's mistake."""
_FEWEST_SAMPLES = 4


class Trace(NamedTuple):
    """Gaze at ``start``, ``start + step`` and so on. Where it is ``lost``, a line bridges it."""

    start: float
    elapsed: float
    """Seconds from the recording's first sample to ``start``."""
    step: float
    position: Points
    lost: Mask
    absent: Mask
    """Where no sample arrived at all, which says nothing about the eyelid."""

    def samples(self, seconds: float) -> int:
        """The number of steps nearest to ``seconds``."""
        return round(seconds / self.step)


def traces(time: Floats, samples: Floats) -> Iterator[Trace]:
    """Split at clock jumps and long gaps. Late and repeated samples are left out."""
    position = _gaze_point(samples)
    steps, elapsed = np.diff(time), elapsed_seconds(time)
    jumps = np.flatnonzero((steps < -MAX_STEP_BACK) | (steps > MAX_GAP)) + 1
    for first, last in pairwise([0, *jumps, len(time)]):
        latest, kept = time[first:last], position[first:last]
        if (steps[first : last - 1] <= 0).any():
            latest = np.maximum.accumulate(latest)
            fresh = np.diff(latest, prepend=-np.inf) > 0
            latest, kept = latest[fresh], kept[fresh]
        if np.isfinite(kept).sum() >= _FEWEST_SAMPLES:
            yield _even(latest, kept, float(elapsed[first]))


def runs(mask: Mask) -> tuple[Indices, Indices]:
    """The first index of each run of True, and the index after its last."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[0::2], edges[1::2]


def covered(starts: Indices, stops: Indices, length: int) -> Mask:
    """The mask that is True from each start up to its stop."""
    mask = np.zeros(length, bool)
    for start, stop in zip(starts.tolist(), stops.tolist()):
        mask[start:stop] = True
    return mask


def _gaze_point(samples: Floats) -> Points:
    """The mean of the eyes. A lost eye keeps its offset from the other, so the mean never jumps."""
    left, right = _eye(samples, LEFT_X), _eye(samples, RIGHT_X)
    both = np.flatnonzero(np.isfinite(left + right))
    if not len(both):
        return np.where(np.isnan(left), right, left)
    half = np.interp(np.arange(len(left)), both, (left - right)[both]) / 2
    return np.where(np.isnan(left), right + half, left - half)


def _eye(samples: Floats, column: int) -> Points:
    pairs = np.array(samples[:, column : column + 2], np.float64, order="C")
    position = pairs.view(np.complex128)[:, 0]
    position[~((np.abs(position.real) <= MAX_ANGLE) & (np.abs(position.imag) <= MAX_ANGLE))] = (
        np.nan
    )
    return position


def _even(time: Floats, position: Points, elapsed: float) -> Trace:
    start, time = float(time[0]), time - time[0]
    steps, lost = np.diff(time), np.isnan(position)
    longest = max(2.5 * np.sort(steps)[3 * len(steps) // 4], SHORTEST_GAP)
    step = max(steps[steps <= longest].mean(), 1 / MAX_RATE)
    grid, step = np.linspace(0, time[-1], round(time[-1] / step) + 1, retstep=True)
    even = np.interp(grid, time[~lost], _without_spikes(position[~lost]))
    gaps = np.flatnonzero(steps > longest)
    moved = np.abs(position[gaps + 1] - position[gaps])
    gaps = gaps[~((steps[gaps] < SKIPPED) & (moved < SPIKE))]
    first, last = np.searchsorted(grid, [time[gaps] + step / 2, time[gaps + 1] - step / 2])
    absent = covered(first, last, len(grid))
    lost = absent | (np.interp(grid, time, lost) >= 0.5)
    return Trace(start, elapsed, float(step), even, lost, absent)


def _without_spikes(position: Points) -> Points:
    steps = np.diff(position)
    sizes = np.abs(steps)
    at = np.flatnonzero((sizes[:-1] > SPIKE) & (sizes[1:] > SPIKE))
    at = at[2 * np.abs(steps[at] + steps[at + 1]) < np.minimum(sizes[at], sizes[at + 1])]
    position[at + 1] = (position[at] + position[at + 2]) / 2
    return position
