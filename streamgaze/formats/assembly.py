"""The last step of every reader: collect samples, put them in order, and check their clock."""

from typing import Any

import numpy as np

from streamgaze.devices.ordering import Ordering, join
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import MAX_RATE, Floats, Gaze, is_valid

MAX_SAMPLES = 200_000_000
"""More than a day at 2,000 samples a second."""
_SHELF = 2**22 + 2**18
"""Floats. Beyond 32 MB, the C library always asks the system itself."""
NO_SAMPLES = "holds no gaze samples. Record or export it again, with the tracker running."


def require_room(count: int) -> None:
    if count > MAX_SAMPLES:
        raise StreamgazeError(f"is past the limit of {MAX_SAMPLES:,} samples. Split it.")


class Shelf:
    """Keeps many arrays in a few large ones, whose memory the system gets back when they go.

    Small arrays that are freed stay with the process, which would hold a long table twice.
    """

    def __init__(self) -> None:
        self._free = np.empty(0)

    def keep(self, values: Any) -> Any:
        """A copy of an array of floats. Anything else is returned as it is."""
        if not isinstance(values, np.ndarray) or values.dtype != float:
            return values
        if len(self._free) < len(values):
            self._free = np.empty(max(_SHELF, len(values)))
        kept, self._free = self._free[: len(values)], self._free[len(values) :]
        kept[:] = values
        return kept


class Collector:
    """Appends blocks of samples in place, so that a long recording is never in memory twice."""

    def __init__(self) -> None:
        self._time, self._samples = np.empty(0), np.empty((0, 6))

    def add(self, time: Floats, samples: Floats) -> None:
        start = len(self._time)
        require_room(start + len(time))
        self._time.resize(start + len(time), refcheck=False)
        self._samples.resize((start + len(time), 6), refcheck=False)
        self._time[start:], self._samples[start:] = time, samples

    def gaze(self, **fields: Any) -> Gaze:
        return Gaze(self._time, self._samples, **fields)


def has_valid(gaze: Gaze) -> bool:
    """Whether any sample has a position, which the first few mostly show."""
    return bool(is_valid(gaze.samples[:5000]).any() or is_valid(gaze.samples).any())


def median_step(time: Floats) -> float:
    """The usual forward step between timestamps; NaN if there is none."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(time[:20_000])
    steps = steps[steps > 0]
    return float(np.median(steps)) if len(steps) else np.nan


def ordered(gaze: Gaze) -> Gaze:
    """Drop what a live stream's ordering stage would, and refuse a clock that makes no sense."""
    count = len(gaze.time)
    if np.isfinite(gaze.time).all() and (gaze.time[1:] > gaze.time[:-1]).all():
        return gaze
    ordering = Ordering(1)
    numbers = np.arange(count, dtype=float)[:, None]
    gaze.time, rows = join([ordering.push(gaze.time, numbers), ordering.flush()])
    if count >= 20 and (ordering.late > count * 0.6 or ordering.jumps > count * 0.1):
        raise StreamgazeError("its rows are not in time order. Sort them by time, earliest first.")
    if count >= 20 and ordering.repeated > count * 0.6:
        raise StreamgazeError(
            "most rows repeat a timestamp. If a spreadsheet rounded the times, export them again "
            "with all their digits."
        )
    kept = rows[:, 0].astype(np.intp)
    del rows
    for column in gaze.samples.T:
        column[: len(kept)] = column[kept]
    gaze.samples = gaze.samples[: len(kept)]
    gaze.labels = None if gaze.labels is None else gaze.labels[kept]
    gaze.warnings += ordering.warnings()
    return gaze


def checked(gaze: Gaze) -> Gaze:
    """Refuse a recording with no samples or an impossible rate, and sort its markers."""
    if not len(gaze.time):
        raise StreamgazeError(NO_SAMPLES)
    # Streams stamped on arrival come in bursts, so the mean step has to be too short as well.
    if (
        median_step(gaze.time) < 1 / MAX_RATE
        and gaze.duration * MAX_RATE * 1.01 < len(gaze.time) - 1
    ):
        raise StreamgazeError(
            f"is past the limit of {MAX_RATE:,.0f} samples a second. Check --time-unit."
        )
    gaze.markers = [marker for marker in gaze.markers if np.isfinite(marker.time)]
    if garbled := [marker.label for marker in gaze.markers if "\ufffd" in marker.label]:
        gaze.warnings.append(
            f"Markers that are not UTF-8 text, and so lost letters: {len(garbled)}, such as "
            f"{garbled[0][:40]!r}. Save the file as UTF-8."
        )
    if (gaze.time[1:] > gaze.time[:-1]).all():
        gaze.markers.sort(key=lambda marker: marker.time)
    return gaze


def nearest(time: Floats, known: Floats, values: Floats, within: float) -> Floats:
    """For each of ``time``, the row of ``values`` nearest in ``known``; NaN if none is near."""
    if np.array_equal(time, known):
        return values
    if not len(known):
        return np.full((len(time), *values.shape[1:]), np.nan)
    if not (known[1:] >= known[:-1]).all():
        order = np.argsort(known)
        known, values = known[order], values[order]
    after = np.searchsorted(known, time).clip(max=len(known) - 1)
    before = (after - 1).clip(min=0)
    rows = np.where(time - known[before] < known[after] - time, before, after)
    found = values[rows]
    found[~(np.abs(known[rows] - time) <= within)] = np.nan
    return found


def stack(block: dict[Any, Any], keys: Any) -> Floats:
    """Columns side by side, NaN for any that the file lacks."""
    absent = np.full(len(next(iter(block.values()))), np.nan)
    return np.array([block.get(key, absent) for key in keys], float).T
