"""Which samples a tracker marks as lost, by a flag or by a fixed position."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import Floats

Bools = NDArray[np.bool_]

_USUAL = np.sort([0.0, -1, 9, -9, 99, -99, -100, 999, -999, 1000, -1000])
"""Codes that trackers and scripts write on both axes."""
_HUGE = 9999
_GRIDS = np.array([1, 0.5, 0.1, 0.01, 0.001])
_LIVELY, _STILL = 9, 5
"""Samples that all differ, and then samples that are all one, which give a code away."""
_TAIL = _LIVELY + _STILL
_SCALES = np.array([4, 5, 10, 100, 255, 1000, 1023, 65535])
_LEAST = np.array([0.5, *_SCALES[1:] / 2, 0.5])
"""The confidence that counts on each scale: half of it. Of a few grades, only 0 is lost."""
_MASKS = 31
"""A validity beyond this is a confidence, and not a code or a set of bits."""


class Codes:
    """Finds the fixed positions that stand for lost in one eye's gaze, whatever the chunking.

    Gaze that is rounded coarsely may rest on 0, 0 too, but it gets there by small steps. A code is
    jumped to. An unusual one is learnt when noisy gaze jumps to a point and stays exactly there.
    """

    def __init__(self) -> None:
        self._learnt: list[complex] = []
        self.rewind()

    @property
    def has_learnt(self) -> bool:
        """Whether it knows a code now that it would not have known at the first sample."""
        return bool(self._learnt)

    def rewind(self) -> None:
        """Start again from the first sample, knowing the codes that were learnt."""
        self.counts: Counter[complex] = Counter()
        """Samples lost to each code, as x + iy."""
        self._tail = np.full((2, _TAIL), np.nan)
        self._lost = False

    def lost(self, x: Floats, y: Floats) -> Bools:
        """Which of the next positions are a code."""
        x, y = np.concatenate([self._tail[0], x]), np.concatenate([self._tail[1], y])
        self._tail = np.array([x[-_TAIL:], y[-_TAIL:]])
        same = np.zeros(len(x), bool)
        same[1:] = (x[1:] == x[:-1]) & (y[1:] == y[:-1])
        lost = x == y
        if lost.any():
            both = x[lost]
            lost[lost] = (_USUAL.take(_USUAL.searchsorted(both), mode="clip") == both) | (
                np.abs(both) >= _HUGE
            )
        usual = lost.copy()
        for code in self._learnt:
            lost |= (x == code.real) & (y == code.imag)
        rows = _given_away(x, y, same) if same.any() else np.empty(0, np.intp)
        for at, code in zip(rows.tolist(), map(complex, x[rows].tolist(), y[rows].tolist())):
            if code not in self._learnt and not usual[at]:
                self._learnt.append(code)
                lost[at:] |= (x[at:] == code.real) & (y[at:] == code.imag)
        lost[:_TAIL] = False
        if lost.any():
            self._keep_jumps(lost, x, y, same)
        if len(x) > _TAIL:
            self._lost = bool(lost[-1])
        return lost[_TAIL:]

    def _keep_jumps(self, lost: Bools, x: Floats, y: Floats, same: Bools) -> None:
        """Leave in ``lost`` only the runs of one position that were jumped to, and count them."""
        rows = np.flatnonzero(lost)
        firsts = np.flatnonzero(np.append(True, ~same[rows[1:]] | (np.diff(rows) > 1)))
        starts, lengths = rows[firsts], np.diff(np.append(firsts, len(rows)))
        for run in np.flatnonzero(same[starts]):  # it began before it was new, or was given away
            tail = same[max(starts[run] - _TAIL, 0) : starts[run] + 1]
            starts[run] -= np.append(tail[::-1], False).argmin()
        jumped = np.where(starts < 2, self._lost, _jumps(x, y, starts, 5))
        lost[rows] = np.repeat(jumped, lengths)
        codes = x[starts[jumped]] + 1j * y[starts[jumped]]
        distinct, which = np.unique(codes, return_inverse=True)
        for code, count in zip(distinct.tolist(), np.bincount(which, lengths[jumped]).tolist()):
            self.counts[code] += int(count)


def _jumps(x: Floats, y: Floats, at: NDArray[np.intp], steps: int) -> Bools:
    """Whether samples lie more than ``steps`` of the data's rounding from those before them."""
    before = np.array([x[at - 1], y[at - 1], x[at - 2], y[at - 2]])[..., None] / _GRIDS
    on_grid = ~(np.abs(before - before.round()) > 1e-4).any(axis=0)
    grid = (on_grid * _GRIDS).max(axis=1)
    return ~(_step(x, y, at) <= steps * grid)


def _step(x: Floats, y: Floats, at: NDArray[np.intp]) -> Floats:
    return np.maximum(np.abs(x[at] - x[at - 1]), np.abs(y[at] - y[at - 1]))


def _given_away(x: Floats, y: Floats, same: Bools) -> NDArray[np.intp]:
    """The new samples at which a point shows itself to be a code."""
    start = np.flatnonzero(same[1:] & ~same[:-1])
    start = start[(start > _LIVELY) & (start <= len(x) - _STILL)]
    start = start[same[start[:, None] + np.arange(1, _STILL)].all(axis=1)]
    start = start[~same[start[:, None] - np.arange(1, _LIVELY)].any(axis=1)]
    if len(start):
        rows = start[:, None] - np.arange(_LIVELY)
        moved = (x[rows] != x[rows - 1]) & (y[rows] != y[rows - 1])
        start = start[moved[:, 0] & (moved.sum(axis=1) >= _LIVELY - 2)]
        start = start[_jumps(x, y, start, 20) & (_step(x, y, start) > 4 * _step(x, y, start - 1))]
    return start + _STILL - 1


class Flag:
    """One column that says whether gaze is there. ``part`` is one of ``channels.FLAGS``."""

    def __init__(self, part: str, valid: Sequence[float] | None = None) -> None:
        self._part, self._valid = part, valid
        self._seen = np.zeros(3)
        """The highest value, the highest under 255, and 1 if a value lay between 0 and 1."""

    @property
    def has_learnt(self) -> bool:
        """Whether it has seen values beyond 1, which change what the others mean."""
        return bool(self._seen[0] > 1)

    def lost(self, flag: Floats) -> Bools:
        """Which of the next samples it marks as lost. An empty cell marks nothing."""
        if self._part in ("lost", "blink"):
            return flag > 0.5
        if self._part == "valid" and self._valid is not None:
            lost = ~np.isnan(flag)
            for code in self._valid:
                lost &= flag != code
            return lost
        seen = self._seen
        if not (np.fmax.reduce(flag, initial=seen[0]) > 1):
            if self._part == "confidence" and not seen[2]:
                seen[2] = ((flag > 0) & (flag < 1)).any()
            return flag < 0.5
        marks = np.array([flag, np.where(flag < 255, flag, 0), (flag > 0) & (flag < 1)])
        self._seen = np.fmax(np.fmax.reduce(marks, axis=1, initial=0), seen)
        if (seen != self._seen).any():
            seen = np.fmax(np.fmax.accumulate(marks, axis=1), seen[:, None])
        highest, usual, fractional = seen
        least = _LEAST[_SCALES.searchsorted(highest)]
        if self._part == "confidence":
            coded = (fractional > 0) & (usual <= 1)  # from 0 to 1, with a code such as 255
            return np.where(coded, (flag < 0.5) | (flag > 1), flag < least)
        # A validity that goes up to 4 is Tobii's, where 0 is the best.
        return np.where(highest == 4, flag > 1, flag < np.where(highest > _MASKS, least, 0.5))
