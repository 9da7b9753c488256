"""Neon and Pupil Invisible: scene pixels and eye state to samples, live and from files."""

from typing import Any

import numpy as np

from streamgaze.devices.geometry import Camera, pinhole
from streamgaze.gaze import CLOSED, LEFT_X, Floats, Tracker, mask_impossible

NEON = Tracker("Neon", head_mounted=True, pupil_mm=True, combined=True)
INVISIBLE = Tracker("Pupil Invisible", head_mounted=True, combined=True)

NEON_CAMERA = pinhole(891, 891, 816, 600, [-0.131, 0.109, 0, 0, 0, 0.170, 0.052, 0.025])
INVISIBLE_CAMERA = pinhole(766, 766, 544, 566, [-0.124, 0.100, 0, 0, 0.020, 0.205, 0.010, 0.066])
"""Typical scene cameras, for data that comes without its own calibration."""

CLOSED_MM = 1.0
"""Eyelid aperture below which an eye is shut."""
BLINKS_APART = 0.11
"""Seconds of gaze left between two blink events. A window takes closer holes for a single loss."""


def degrees(points: Floats, camera: Camera) -> Floats:
    """Scene pixels to angles: (n, 2) for one gaze point, or (n, 4) for left and right."""
    pairs = np.asarray(points, float).reshape(-1, 2)
    return np.column_stack(camera.degrees(*pairs.T)).reshape(np.shape(points))


def decode(
    angles: Floats,
    *,
    worn: Any = None,
    pupils: Floats | None = None,
    apertures: Floats | None = None,
) -> Floats:
    """Samples from what ``degrees`` gives. ``pupils`` and ``apertures`` are (n, 2): left, right.

    These trackers report gaze through a blink and on the table. Such samples become NaN.
    """
    samples = np.full((len(angles), 6), np.nan)
    for column, values in zip((0, 1, 3, 4), angles.T):
        samples[:, column] = values
    if pupils is not None:
        samples[:, 2::3] = pupils
    if apertures is not None:
        shut = (apertures < CLOSED_MM).all(axis=1)
        samples[shut], samples[shut, LEFT_X] = np.nan, CLOSED
    if worn is not None:
        samples[np.asarray(worn) == 0] = np.nan
    return mask_impossible(samples, pupil_mm=True)


def blinking(time: Floats, blinks: Floats) -> Any:
    """Which of ``time`` lie within blink events, given as (k, 2) starts and ends in seconds.

    An event includes the lid's way down and up. Two in quick succession give up some of that, so
    that they stay two blinks.
    """
    starts, ends = np.unique(blinks[np.isfinite(blinks).all(axis=1)], axis=0).T
    if not len(starts):
        return np.zeros(len(time), bool)
    spare = (BLINKS_APART - (starts[1:] - ends[:-1])) / 2
    spare[(spare < 0) | (spare > BLINKS_APART / 2)] = 0  # far apart, or overlapping
    starts[1:] += spare
    ends[:-1] -= spare
    begun = np.searchsorted(np.sort(starts), time, side="right")
    return begun > np.searchsorted(np.sort(ends), time, side="left")
