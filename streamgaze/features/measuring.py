"""Features as measurements for people to read: what a window cannot tell is NaN, and not 0."""

from collections.abc import Callable, Sequence

import numpy as np

from streamgaze.features.explicit import FEATURES
from streamgaze.features.own import is_own
from streamgaze.features.registry import families_of
from streamgaze.gaze import LEFT_PUPIL, Floats
from streamgaze.windows import Window


def explicit_features(window: Window) -> dict[str, float]:
    """The attention paper's 75 features of a window.

    Returns:
        Each by name, in seconds and degrees. Those of the pupil are NaN without pupil size, and
        those of vergence without both eyes. Statistics of events that did not occur are 0.
    """
    return dict(zip(FEATURES, measurer(FEATURES)(window).tolist()))


def measurer(features: Sequence[str]) -> Callable[[Window], Floats]:
    """A function that gives a window's ``(len(features),)`` values, in that order."""
    families = families_of(features)
    computed = [name for family in families for name in family.features]
    picks = [computed.index(name) for name in features]
    built_in = {name for family in families if not is_own(family) for name in family.features}
    vergence, pupil = (
        np.array([stem in name and name in built_in for name in features], bool)
        for stem in ("verg_", "pupil")
    )

    def measure(window: Window) -> Floats:
        values = np.concatenate([[], *(family.values(window) for family in families)])[picks]
        values[vergence & ~window.binocular.any()] = np.nan
        values[pupil & np.isnan(window.samples[:, LEFT_PUPIL]).all()] = np.nan
        return values

    return measure
