"""Positions that no eye could take: a leap away and straight back, or leaps without end."""

import math
from typing import Any

import numpy as np

from streamgaze.devices.ordering import Rows
from streamgaze.gaze import LEFT_X, LEFT_Y, RIGHT_X, RIGHT_Y, Floats, saccade_seconds

POSITIONS = np.array([LEFT_X, LEFT_Y, RIGHT_X, RIGHT_Y])
LEAP_DEGREES = (1.5, 3.0)
LEAP_SPEED = 600.0
"""A step is a leap from this many degrees a second, but always and never beyond those sizes."""
LONGEST_STEP = 0.055
"""Seconds between two samples beyond which an eye may have done anything."""
LONGEST_TRIP = 0.11
ERRATIC = (12, 32)
"""An eye counts as lost while so many of so many steps are leaps that reverse a leap."""

_RETURNED = 0.4
"""How near to its start a glitch ends, as a share of its leaps."""
_MANY = 100


def round_trip(degrees: float) -> float:
    """The seconds of two saccades with no pause between."""
    return min(2 * saccade_seconds(degrees), LONGEST_TRIP)


class Glitches:
    """Bridges each eye's glitches by a line, and blanks an eye that does nothing but leap.

    The samples after a leap wait for as long as a return would be too quick for an eye.
    """

    def __init__(self) -> None:
        self.bridged = self.blanked = 0
        """Glitches, and samples with an erratic eye."""
        self._reset()

    def _reset(self) -> None:
        self._time = np.empty(0)  # as they came: the latest released, then those that wait
        self._samples: Floats | None = None
        self._released = 0
        self._resume = [1, 1]  # for each eye, the first row that may begin a glitch

    def push(self, time: Floats, samples: Floats, last: bool) -> Rows:
        """Return the rows that are final. With ``last`` that is all, and it starts anew."""
        time = np.concatenate([self._time, time])
        raw = np.concatenate([samples] if self._samples is None else [self._samples, samples])
        first, until = self._released, len(time)
        positions = raw.take(POSITIONS, axis=1)
        moves = positions[1:] - positions[:-1]
        squares = moves * moves
        squares = squares[:, 0::2] + squares[:, 1::2]
        samples = raw
        if np.count_nonzero(leaps := squares > LEAP_DEGREES[0] ** 2):
            at = np.flatnonzero(leaps)
            steps = time[at // 2 + 1] - time[at // 2]
            far = squares.flat[at] > np.minimum(LEAP_SPEED * steps, LEAP_DEGREES[1]) ** 2
            leaps.flat[at] = far & (steps > 0) & (steps <= LONGEST_STEP)
            if np.count_nonzero(leaps):
                samples = raw.copy()
                until = self._mend(time, samples, moves, leaps, last)
        if samples is raw:
            self._resume = [max(until, 1)] * 2
        kept = max(min(self._resume) - ERRATIC[1] - 2, 0)
        self._time, self._samples = time[kept:].copy(), raw[kept:].copy()
        self._released, self._resume = until - kept, [row - kept for row in self._resume]
        if last:
            self._reset()
        return time[first:until], samples[first:until]

    def _mend(self, time: Floats, samples: Floats, moves: Floats, leaps: Any, last: bool) -> int:
        """Change ``samples`` in place, and return the first row that has to wait."""
        until = len(time)
        bridged, blanked = np.zeros((2, until), bool)
        found: list[list[tuple[int, int]]] = [[], []]
        for eye in range(2):
            path, rows = samples[:, 3 * eye : 3 * eye + 2], leaps[:, eye].nonzero()[0] + 1
            if len(rows) >= ERRATIC[0]:
                erratic = _erratic(moves[:, 2 * eye : 2 * eye + 2], rows) & ~np.isnan(path[:, 0])
                path[erratic], blanked, rows = np.nan, blanked | erratic, rows[~erratic[rows]]
            resume = self._resume[eye]
            for row in (_worth_following(time, path, rows) if len(rows) > _MANY else rows).tolist():
                back = _return(time, path, row) if row >= resume else 0
                if back == len(time) and not last:
                    until = min(until, row)
                    break
                if 0 < back < len(time):
                    share = (time[row:back] - time[row - 1]) / (time[back] - time[row - 1])
                    path[row:back] = path[row - 1] + share[:, None] * (path[back] - path[row - 1])
                    bridged[row], resume = True, back + 1
                    found[eye].append((row, back))
        for eye, glitches in enumerate(found):
            # A glitch that the other eye's wait cuts through is found again at the next push.
            cut = (row for row, back in glitches if row < until <= back)
            self._resume[eye] = next(cut, until)
        self.bridged += int(bridged[self._released : until].sum())
        self.blanked += int(blanked[self._released : until].sum())
        return until


def _erratic(moves: Floats, leaps: Any) -> Any:
    """Which rows end a stretch of reversals. ``leaps`` are the rows that a leap leads to."""
    again = leaps[1:][leaps[1:] - leaps[:-1] == 1]
    reversals = np.zeros(len(moves) + 1 + ERRATIC[1], int)
    reversals[again + ERRATIC[1]] = (moves[again - 1] * moves[again - 2]).sum(axis=1) < 0
    total = np.cumsum(reversals)
    return total[ERRATIC[1] :] - total[: -ERRATIC[1]] >= ERRATIC[0]


def _worth_following(time: Floats, path: Floats, rows: Any) -> Any:
    """Less the leaps after which gaze never comes near their start in time: the saccades."""
    points = np.ascontiguousarray(path).view(complex)[:, 0]
    start, latest = points[rows - 1], time[rows - 1] + LONGEST_TRIP
    near = 1.001 * _RETURNED * np.abs(points[rows] - start)
    kept, going, at = np.zeros(len(rows), bool), np.arange(len(rows)), rows
    while len(going):
        after = np.minimum(at + 1, len(time) - 1)
        kept[going] = (after == at) | (np.abs(points[after] - start[going]) < near[going])
        on = ~kept[going] & (time[at] < time[after]) & (time[after] <= latest[going])
        going, at = going[on], after[on]
    return rows[kept]


def _return(time: Floats, path: Floats, row: int) -> int:
    """The row that leaps back from the leap to ``row``; 0 for none; the length if one still may."""
    start, here = path[row - 1 : row + 1].tolist()
    leap = math.dist(start, here)
    if math.isnan(leap):
        return 0
    began, now = time[row - 1 : row + 1].tolist()
    latest = began + round_trip(leap) - (now - began)
    while now <= latest:
        row += 1
        if row == len(time):
            return row
        there, then = path[row].tolist(), float(time[row])
        if math.isnan(step := math.dist(here, there)) or not 0 < then - now <= LONGEST_STEP:
            return 0
        if math.dist(start, there) < _RETURNED * min(leap, step):
            return row
        here, now = there, then
    return 0
