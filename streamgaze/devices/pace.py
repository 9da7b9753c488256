"""What saccades show of a clock: they last 25 ms or more, and the eyes rest between them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamgaze.gaze import Floats, is_valid

_SAMPLES = 40_000
_NEAR, _FAR = 0.002, 0.025
"""Seconds on either side of a saccade's fastest moment: its peak, and the whole of it."""
_TRUE = 0.35
"""The share of a saccade that its peak covers, at most. Recorded eyes give 0.15 to 0.3, and twice
that on a clock that is twice too fast."""
_ABRUPT, _RESTLESS = 0.65, 0.3


class Pace:
    """How gaze would move if ``samples`` came at ``rate``, which is 250 a second or more."""

    def __init__(self, samples: Floats, rate: float) -> None:
        self.is_an_eyes = self.is_too_quick = False
        """Whether saccades bear the rate out; whether they rule it out. It may be neither."""
        near, far = max(round(_NEAR * rate), 1), round(_FAR * rate)
        start = int(is_valid(samples[: 50 * _SAMPLES]).argmax())
        some = samples[start : start + _SAMPLES]
        eyes = some[:, 0::3] + 1j * some[:, 1::3]
        path = eyes[:, np.isfinite(eyes).sum(axis=0).argmax()]
        steps = np.abs(np.diff(path))
        if np.count_nonzero(steps >= 0) <= 4 * far:
            return
        whole = np.abs(path[2 * far :] - path[: -2 * far])
        peak = np.nan_to_num(np.abs(path[2 * near :] - path[: -2 * near]))[far - near : near - far]
        moving = whole > max(2, 5 * np.nanmedian(steps))
        fastest = moving & (peak >= sliding_window_view(np.pad(peak, far), 2 * far + 1).max(axis=1))
        if fastest.any():
            share = np.median(peak[fastest] / whole[fastest]) * _NEAR * rate / near
            restless = moving.sum() > _RESTLESS * np.isfinite(whole).sum()
            self.is_an_eyes = bool(share < _TRUE)
            self.is_too_quick = bool(share > _ABRUPT and restless and fastest.sum() >= 5)
