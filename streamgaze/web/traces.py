"""Raw gaze as the charts draw it, on a time axis that never steps back."""

import numpy as np

from streamgaze.gaze import CHANNELS, MAX_GAP, Floats
from streamgaze.windows import Preprocessing, WindowBuffer

_BLINK_WINDOW = MAX_GAP - 1
_COARSE = Preprocessing(rate=1)  # blinks are found before resampling


def sample_rows(axis: Floats, samples: Floats, rate: float) -> list[list[float | None]]:
    """Time and channels at no more than ``rate`` rows a second, with None for what is missing."""
    _, kept = np.unique(np.floor(axis * rate), return_index=True)
    rows = np.column_stack([axis[kept].round(3), samples[kept].round(2)])
    return np.where(np.isfinite(rows), rows, None).tolist()  # type: ignore[call-overload]


def blink_rows(axis: Floats, samples: Floats) -> list[list[float]]:
    """The start and end of each blink, found as they are for a model."""
    if not len(axis):
        return []
    breaks = np.flatnonzero(np.diff(axis) > MAX_GAP) + 1
    blinks = []
    for time, values in zip(np.split(axis, breaks), np.split(samples, breaks)):
        buffer = WindowBuffer(_BLINK_WINDOW, _BLINK_WINDOW, _COARSE)
        windows = buffer.push(time, values)
        windows += buffer.push([time[-1] + _BLINK_WINDOW], np.full((1, len(CHANNELS)), np.nan))
        for window in windows:
            blinks += (window.blinks + window.time - window.length).round(3).tolist()
    return blinks
