"""Scanpath features."""

import numpy as np

from streamgaze.gaze import Floats
from streamgaze.windows import Window

SCANPATH_FEATURES: tuple[str, ...] = ()


def scanpath_features(window: Window) -> dict[str, float]:
    return dict(zip(SCANPATH_FEATURES, scanpath_values(window).tolist()))


def scanpath_values(window: Window) -> Floats:
    return np.zeros(0)
