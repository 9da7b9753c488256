"""A table's time column as seconds: its unit, and clocks that were written too coarsely."""

import numpy as np

from streamgaze.devices.layout import SECONDS
from streamgaze.errors import StreamgazeError
from streamgaze.formats.assembly import median_step
from streamgaze.gaze import MAX_RATE, Floats

PER_SECOND = SECONDS | {"100ns": 10**7}
SLOWEST_STEP = 0.45
"""Seconds between samples beyond which the time column is surely in another unit."""
_RATES = {"ms": (9, 2300), "us": (27, 2300), "ns": (9, 2300)}
"""Samples a second at which a unit is the only plausible one. Slower microseconds could be
Windows' ticks of 100 ns."""
_TICKS = (6.2e17, 6.6e17)
"""The present, in those ticks."""


def to_seconds(time: Floats, unit: str | None, warnings: list[str], presumed: bool = False) -> str:
    """Convert ``time`` in place, and return its unit. One that had to be inferred is announced.

    A ``presumed`` unit gives way where no tracker has the rate that it would give.
    """
    step = usual_step(time)
    impossible = unit and not 0.5 <= PER_SECOND[unit] / step <= MAX_RATE
    overruled = presumed and impossible and len(time) >= 10 and step > 0
    if unit is None or overruled:
        unit = _only_unit(time, step)
        if unit != "s" or overruled:
            warnings.append(
                f"The time column states no unit. It was read as {unit}, which gives "
                f"{PER_SECOND[unit] / step:.0f} samples a second; --time-unit overrules that."
            )
        if unit == "ms":
            _undo_clock_face(time)
    if step / PER_SECOND[unit] > SLOWEST_STEP and len(time) >= 10:
        likely = next((name for name in SECONDS if step / SECONDS[name] <= SLOWEST_STEP), "ns")
        raise StreamgazeError(
            f"its rows are {step:g} {unit} apart, too far for gaze. Give the time column's unit, "
            f"which looks like --time-unit {likely}."
        )
    time /= PER_SECOND[unit]
    return unit


def usual_step(time: Floats) -> float:
    """Measured over several samples, so that bursts and repeated stamps do not shorten it."""
    lag = min(25, len(time) // 20 + 1)
    return median_step(time[::lag]) / lag


def _only_unit(time: Floats, step: float) -> str:
    """Seconds, unless they are impossible and exactly one other unit is plausible."""
    counts_rows = step == 1 and time[0] in (0, 1)
    if not step > SLOWEST_STEP or counts_rows or median_step(time) == 1 > step:
        return "s"
    if _TICKS[0] < time[0] < _TICKS[1] and step < 3e5:
        return "100ns"
    return next((u for u, (low, high) in _RATES.items() if low <= SECONDS[u] / step <= high), "s")


def _undo_clock_face(time: Floats) -> None:
    """Milliseconds written as HHMMSSmmm give themselves away by skipping 40 s at each minute."""
    turns = np.flatnonzero(np.diff(time // 100_000) > 0)
    if len(turns) and (time % 100_000 < 60_000).all() and (time[turns] % 100_000 > 59_000).all():
        time[:] = time // 10**7 * 3_600_000 + time // 10**5 % 100 * 60_000 + time % 10**5


def refined(time: Floats, microseconds: Floats) -> Floats:
    """Seconds that were rounded too much for their rate, given the rest by a finer clock."""
    known = np.isfinite(time + microseconds)
    if known.sum() < 2:
        return time
    steps = np.diff(time[known][:2000])
    grids = [
        g for g in (1e-3, 1e-2, 0.1, 1) if np.allclose(steps, (steps / g).round() * g, 0, 2e-6)
    ]
    fine = (microseconds - microseconds[known][0]) / 1e6
    if not grids or not median_step(fine[known]) < 5 * grids[-1]:
        return time
    fine += np.median((time - fine)[known])
    agree = np.abs(fine - time)[known].max() < 0.05 + grids[-1]
    return np.where(known, fine, time) if agree else time
