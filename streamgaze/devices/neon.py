"""Neon and Pupil Invisible: scene pixels and eye state to samples, live and from files."""

from typing import Any

import numpy as np

from streamgaze.devices.geometry import Camera, pinhole
from streamgaze.gaze import Floats, Tracker, mask_impossible

NEON = Tracker("Neon", head_mounted=True, pupil_mm=True, combined=True)
INVISIBLE = Tracker("Pupil Invisible", head_mounted=True, combined=True)

NEON_CAMERA = pinhole(891, 891, 816, 600, [-0.131, 0.109, 0, 0, 0, 0.170, 0.052, 0.025])
INVISIBLE_CAMERA = pinhole(766, 766, 544, 566, [-0.124, 0.100, 0, 0, 0.020, 0.205, 0.010, 0.066])
"""Typical scene cameras, for data that comes without its own calibration."""

CLOSED_MM = 1.0
"""Eyelid aperture below which an eye is shut."""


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
    samples[:, [0, 1, 3, 4][: angles.shape[1]]] = angles
    if pupils is not None:
        samples[:, 2::3] = pupils
    if worn is not None:
        samples[np.asarray(worn) == 0] = np.nan
    if apertures is not None:
        samples[(apertures < CLOSED_MM).all(axis=1)] = np.nan
    return mask_impossible(samples, pupil_mm=True)


def during(time: Any, starts: Any, ends: Any) -> Any:
    """Which of ``time`` lie in any of the closed intervals, such as blinks."""
    begun = np.searchsorted(np.sort(starts), time, side="right")
    return begun > np.searchsorted(np.sort(ends), time, side="left")
