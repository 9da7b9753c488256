"""What positions show of their own unit and origin, and when they leave it in doubt."""

import numpy as np

from streamgaze.devices.geometry import Screen
from streamgaze.gaze import MAX_ANGLE, Floats

_KEPT = 2000
_SMALL = 2.5
"""Radians, fractions, direction components and PsychoPy's units stay below this."""
_LARGE = 50.0
"""Gaze in degrees seldom goes further."""


class Survey:
    """An even sample of all the positions so far, of bounded size."""

    def __init__(self) -> None:
        self.count = 0
        self._stride = 1
        self._last = np.full(2, np.nan)
        self._kept = np.empty((3, 0))
        """x, y, and the distance from the position before."""

    def add(self, x: Floats, y: Floats) -> None:
        """Take the next positions; NaN is passed over."""
        rows = np.flatnonzero(np.isfinite(x + y))
        if not len(rows):
            return
        while (self.count + len(rows)) // self._stride > _KEPT:
            self._stride, self._kept = 2 * self._stride, self._kept[:, ::2]
        taken = np.arange(-self.count % self._stride, len(rows), self._stride)
        points, before = (np.array([x[at], y[at]]) for at in (rows[taken], rows[taken - 1]))
        before[:, taken == 0] = self._last[:, None]
        steps = np.nan_to_num(np.hypot(*(points - before)))
        self._kept = np.hstack([self._kept, np.vstack([points, steps])])
        self._last = np.array([x[rows[-1]], y[rows[-1]]])
        self.count += len(rows)

    def extent(self) -> str:
        """Where most positions lie, for a message."""
        (x0, y0), (x1, y1) = np.percentile(self._kept[:2], [2, 98], axis=1)
        return f"x from {x0:.3g} to {x1:.4g}, y from {y0:.3g} to {y1:.4g}"

    def size(self) -> float:
        """How far from zero the usual position is."""
        return float(np.median(np.abs(self._kept[:2]).max(axis=0)))

    def unit(self) -> str:
        """``deg``, ``px`` or ``fraction`` where that is plain; else ``small`` or ``large``."""
        sizes = np.abs(self._kept[:2]).max(axis=0)
        usual, reach = np.percentile(sizes, [50, 95])
        if usual > MAX_ANGLE:
            return "px"
        least, low, middle, high = np.percentile(self._kept[:2], [2, 15, 50, 85], axis=1)
        # Centimetres and percent, counted from a corner, never come near zero.
        if reach > _LARGE or (least.min() > 0 and (middle > (15, 8)).all()):
            return "large"
        if low.min() > 0 and high.max() < 1.3 and np.abs(middle - 0.5).max() < 0.45:
            # One fixation in degrees would fit the same box, but would fill it with noise.
            roams = (high - low).max() > max(0.2, 15 * np.median(self._kept[2]))
            central = np.abs(middle - 0.5).max() < 0.2
            return "fraction" if roams and central and self.count >= 100 else "small"
        beyond = np.count_nonzero(sizes > _SMALL)
        return "deg" if beyond >= max(10, 0.015 * len(sizes)) or usual > 1.75 else "small"

    def fits(self, width: float, height: float, *, centred: bool) -> bool:
        """Whether nearly all positions lie on a screen of this size."""
        reach = np.percentile(np.abs(self._kept[:2]), 95, axis=1) * (2 if centred else 1)
        return bool((reach <= (width, height)).all())

    def is_centred(self, screen: Screen) -> bool:
        """Whether positions gather about zero, as they would not if that were a corner."""
        x, y = self._kept[:2] / np.array(screen.extent)[:, None]
        outside, middle = np.mean((x < 0) | (y < 0)), np.median([x, y], axis=1)
        if outside > 0.3 or middle.max() < 0.1:
            return True
        either = not screen.assumed and self.fits(*np.multiply(screen.extent, 1.1), centred=True)
        return bool(either and (outside > 0.05 or middle.sum() < 0.55))
