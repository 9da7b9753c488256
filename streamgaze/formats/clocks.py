"""A table's time column as seconds: its unit, and clocks that were written too coarsely."""

import numpy as np

from streamgaze.devices.layout import SECONDS, per_second
from streamgaze.devices.pace import Pace
from streamgaze.errors import StreamgazeError
from streamgaze.formats.assembly import median_step
from streamgaze.gaze import MAX_RATE, Floats, Gaze

SLOWEST_STEP = 0.45
"""Seconds between samples beyond which the time column is surely in another unit."""
_RATES = {"ms": (9, 2300), "us": (27, 2300), "ns": (9, 2300)}
"""Samples a second at which a unit is the only plausible one. Slower microseconds could be
Windows' ticks of 100 ns."""
_TICKS = (6.2e17, 6.6e17)
"""The present, in those ticks."""
_FAST, _FASTEST = 400, 1300
"""Rates from which seconds could be minutes, and milliseconds a count; and beyond which the only
common one is 2,000."""
_COUNTER = "If it counts frames or samples, give their rate, as in --time-unit 60Hz."


def steps_a_second(unit: str) -> float:
    return 10**7 if unit == "100ns" else per_second(unit)


def to_seconds(gaze: Gaze, unit: str | None, presumed: bool = False) -> str:
    """Convert the time in place, and return its unit. One that had to be inferred is announced.

    A ``presumed`` unit gives way where no tracker has the rate that it would give.
    """
    time = gaze.time
    step = usual_step(time)
    impossible = unit and not 0.5 <= steps_a_second(unit) / step <= MAX_RATE
    overruled = presumed and impossible and len(time) >= 10 and step > 0
    if unit is None or overruled:
        unit = _only_unit(time, step)
        _refuse_doubtful(gaze, unit, step)
        if unit != "s" or overruled:
            gaze.warnings.append(
                f"The time column states no unit. It was read as {unit}, which gives "
                f"{steps_a_second(unit) / step:.0f} samples a second; --time-unit overrules that."
            )
        if unit == "ms":
            _undo_clock_face(time)
    if step / steps_a_second(unit) > SLOWEST_STEP and len(time) >= 10:
        likely = next((name for name in SECONDS if step / SECONDS[name] <= SLOWEST_STEP), "ns")
        raise StreamgazeError(
            f"its rows are {step:g} {unit} apart, too far for gaze. Give the time column's unit, "
            f"which looks like --time-unit {likely}." + f" {_COUNTER}" * (likely == "ms")
        )
    time /= steps_a_second(unit)
    return unit


def _refuse_doubtful(gaze: Gaze, unit: str, step: float) -> None:
    """A count may pass for milliseconds, and minutes for seconds. The saccades have to tell."""
    rate = steps_a_second(unit) / step
    dated = 1e9 < gaze.time[0] / steps_a_second(unit) < 3e9
    if unit not in ("s", "ms") or dated or len(gaze.time) < 10 or not _FAST < rate <= MAX_RATE:
        return
    pace = Pace(gaze.samples, rate)
    counts = unit == "ms" and (np.diff(gaze.time[:2000]) == 1).mean() > 0.5
    unlikely = counts or (rate > _FASTEST and abs(rate - 2000) > 20)
    if pace.is_too_quick or (unlikely and not pace.is_an_eyes):
        other = _COUNTER if unit == "ms" else "If it is in minutes, pass --time-unit min."
        raise StreamgazeError(
            f"its time column states no unit. In {unit} it would give {rate:,.0f} samples a "
            f"second, which the eyes' movements do not bear out. {other} Otherwise pass "
            f"--time-unit {unit}."
        )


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
