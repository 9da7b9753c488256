"""From the gaze's clock to the one that pyxdf puts all streams of a file on."""

import numpy as np

from streamgaze.gaze import Floats, Gaze

_RESET = 1.0
"""Seconds by which two offsets in a row differ where the tracker's clock was reset."""
_OUTLYING = 1e-4
"""Seconds from the line beyond which an offset counts less. pyxdf has the same."""


class XdfClock:
    """Like pyxdf, it fits a robust line to the clock offsets between each two resets."""

    def __init__(self, gaze: Gaze, elapsed: Floats) -> None:
        when, offset = gaze.offsets.T
        resets = np.flatnonzero((np.diff(when) < 0) | (np.abs(np.diff(offset)) > _RESET)) + 1
        self._lines = [_line(*run.T) for run in np.split(gaze.offsets, resets)]
        self._starts, sample = [], 0
        for reset in resets:
            later = gaze.time[sample:]
            passed = np.abs(later - when[reset]) <= np.abs(later - when[reset - 1])
            passed |= np.diff(later, prepend=later[:1]) < -_RESET
            sample += int(passed.argmax()) if passed.any() else len(later)
            self._starts.append(elapsed[sample] if sample < len(elapsed) else np.inf)

    def __call__(self, time: Floats, elapsed: Floats) -> Floats:
        """``time`` on the file's clock. ``elapsed`` tells which of several clocks each is on."""
        centre, level, slope = np.array(self._lines)[
            np.searchsorted(self._starts, elapsed, "right")
        ].T
        return (time + level + slope * (time - centre)).round(6)


def _line(when: Floats, offset: Floats) -> tuple[float, float, float]:
    """Huber's regression: a time, the offset then, and its change a second."""
    weights = np.ones(len(when))
    for _ in range(100):
        centre, level = np.average(when, weights=weights), np.average(offset, weights=weights)
        spread = weights @ (when - centre) ** 2
        slope = weights @ ((when - centre) * (offset - level)) / spread if spread else 0.0
        errors = np.abs(offset - level - slope * (when - centre))
        weights = _OUTLYING / np.maximum(errors, _OUTLYING)
    return float(centre), float(level), float(slope)
