"""The attention paper's 75 explicit features, reconstructed from its description."""

import math

import numpy as np
from numpy.typing import NDArray

from streamgaze.features.events import cyclopean, fixations, saccades
from streamgaze.features.registry import Family, register, slots
from streamgaze.features.summaries import STATISTICS, summarise
from streamgaze.features.vergence import MEASURES, vergence
from streamgaze.gaze import LEFT_PUPIL, RIGHT_PUPIL, Floats
from streamgaze.windows import Window
from streamgaze.windows.compiled import kernel, subroutine


def _summary(stem: str) -> tuple[str, ...]:
    return tuple(f"{stem}_{statistic}" for statistic in STATISTICS)


def _timing(event: str) -> tuple[str, ...]:
    return (f"{event}_count", f"{event}_total", *_summary(f"{event}_duration"))


FEATURES = (
    *_timing("fix"),
    *_timing("sac"),
    *_summary("sac_amplitude"),
    *_summary("sac_peak_velocity"),
    "fix_sac_ratio",
    *_timing("blink"),
    *_summary("pupil_left"),
    *_summary("pupil_right"),
    *(f"verg_{measure}_{statistic}" for measure in MEASURES for statistic in ("mean", "std")),
)
_AT, _COUNT = slots(FEATURES), len(FEATURES)


def explicit_values(window: Window) -> Floats:
    return _explicit(window.samples, window.binocular, window.blinks, float(window.rate))


EXPLICIT = register(Family("explicit", FEATURES, explicit_values))


@subroutine
def _time(spans: Floats, out: Floats) -> None:
    durations = np.empty(len(spans))
    for k in range(len(spans)):
        durations[k] = spans[k, 1] - spans[k, 0]
    out[0], out[1] = len(spans), durations.sum()
    summarise(durations, out[2:])


@kernel
def _explicit(samples: Floats, binocular: NDArray[np.bool_], blinks: Floats, rate: float) -> Floats:
    out = np.zeros(_COUNT)
    x, y = cyclopean(samples)
    fixated = fixations(x, y, rate)
    moved, peaks = saccades(x, y, rate)
    _time(fixated / rate, out[_AT.fix_count :])
    _time(moved / rate, out[_AT.sac_count :])
    _time(blinks, out[_AT.blink_count :])
    values = np.empty(len(samples))
    for k in range(len(moved)):
        first, last = moved[k, 0], moved[k, 1] - 1
        values[k] = math.hypot(x[last] - x[first], y[last] - y[first])
    summarise(values[: len(moved)], out[_AT.sac_amplitude_mean :])
    summarise(peaks, out[_AT.sac_peak_velocity_mean :])
    if out[_AT.fix_total] > 0:
        out[_AT.fix_sac_ratio] = out[_AT.fix_total] / (out[_AT.fix_total] + out[_AT.sac_total])
    for channel, first in ((LEFT_PUPIL, _AT.pupil_left_mean), (RIGHT_PUPIL, _AT.pupil_right_mean)):
        known = 0
        for i in range(len(samples)):
            values[known] = samples[i, channel]
            known += values[known] == values[known]
        summarise(values[:known], out[first:])
    vergence(samples, binocular, fixated, out[_AT.verg_disparity_mean :])
    return out
