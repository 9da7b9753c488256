"""A ``Gaze`` that the user put together, brought to the state of one that was read."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamgaze.devices.cleaning import cleaned
from streamgaze.errors import StreamgazeError
from streamgaze.formats.assembly import median_step
from streamgaze.formats.clocks import SLOWEST_STEP
from streamgaze.gaze import MAX_ANGLE, Gaze, Marker, as_arrays


def as_if_read(gaze: Gaze) -> Gaze:
    """A copy that may be written to. One that is not in seconds and degrees is refused."""
    stamps: Any = np.asarray(gaze.time)
    if stamps.dtype.kind in "mM":
        stamps = (stamps - np.zeros(1, stamps.dtype)) / np.timedelta64(1, "s")
    time, samples = as_arrays(stamps, gaze.samples)
    labels = None if gaze.labels is None else _texts(np.asarray(gaze.labels, object))
    if labels is not None and labels.shape != time.shape:
        raise StreamgazeError(
            f"Expected a label for each of {len(time)} samples, not {labels.shape}."
        )
    if not (stamped := np.isfinite(time)).all():
        time, samples = time[stamped], samples[stamped]
        labels = None if labels is None else labels[stamped]
    if not len(time):
        raise StreamgazeError("This Gaze has no samples.")
    markers = [Marker(float(at), str(label), *stream) for at, label, *stream in gaze.markers]
    own: dict[str, Any] = {"markers": markers, "labels": labels, "warnings": list(gaze.warnings)}
    gaze = replace(gaze, time=time, samples=samples, **own)
    if gaze.cleaned:
        return gaze
    _refuse_other_units(gaze)
    copy = replace(gaze, samples=samples.copy(), labels=None if labels is None else labels.copy())
    return cleaned(copy)


def _texts(labels: NDArray[np.object_]) -> NDArray[np.object_]:
    """Numbers are classes too, 0 among them. None and NaN are no label."""
    if set(map(type, labels.flat)) <= {str}:
        return labels
    import pandas as pd

    codes, values = pd.factorize(labels.ravel())
    whole = [v if not (isinstance(v, float) and v.is_integer()) else int(v) for v in values]
    return np.array([*map(str, whole), ""], object)[codes].reshape(labels.shape)


def _refuse_other_units(gaze: Gaze) -> None:
    remedy = "Convert it, or save it as a table and read that with"
    if len(gaze.time) >= 10 and (step := median_step(gaze.time)) > SLOWEST_STEP:
        raise StreamgazeError(
            f"A Gaze's time is in seconds, and this one's samples are {step:g} apart. {remedy} "
            "--time-unit."
        )
    sizes = np.abs(gaze.samples[:: math.ceil(len(gaze.time) / 2000), [0, 1, 3, 4]])
    if len(sizes := sizes[sizes > 0]) and (usual := np.median(sizes)) > MAX_ANGLE:
        raise StreamgazeError(
            f"A Gaze's positions are degrees, and this one's lie about {usual:.0f}. {remedy} "
            "--unit, --screen and --distance."
        )
