"""Cutting a stream of samples into sliding windows, by time."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import MAX_GAP, MAX_RATE, MAX_STEP_BACK, Floats, as_arrays, mask_impossible
from streamgaze.windows.blinks import closed_samples, remove_holes, survey
from streamgaze.windows.compiled import kernel
from streamgaze.windows.filling import fill_eyes
from streamgaze.windows.resampling import Micros, resample, spacing
from streamgaze.windows.window import Preprocessing, Window

MAX_LENGTH = 600.0
MIN_STEP = 0.001
_SLACK = 1000
"""Microseconds by which a window may begin before the first sample and count as whole."""
_ROUND_UP = 0.51
_DEFAULTS = Preprocessing()


class WindowBuffer:
    """Sliding windows of ``length`` seconds, one every ``step``, from ``skip`` seconds on.

    It owns no thread and no clock: the windows depend on the samples alone, however they are
    split over calls. A window comes out once a sample at or after its end has gone in, and uses
    nothing from its end on. Memory is bounded by two windows of samples.

    Args:
        length: Seconds.
        step: Seconds between the ends of successive windows.
        preprocessing: How samples become a window.
        skip: Seconds to leave out at the start.
    """

    def __init__(
        self,
        length: float = 8,
        step: float = 0.25,
        preprocessing: Preprocessing = _DEFAULTS,
        skip: float = 0,
    ) -> None:
        if not 1 / preprocessing.rate <= length <= MAX_LENGTH:
            raise StreamgazeError(
                f"A window must hold a sample and last at most {MAX_LENGTH:g} s, not {length} s."
            )
        if not (MIN_STEP <= step < 1e9 and 0 <= skip < 1e9):
            raise StreamgazeError(
                f"The step must be at least {MIN_STEP} s and the skip at least 0, "
                f"not {step} and {skip}."
            )
        self.length, self.step, self.preprocessing = length, step, preprocessing
        self.dropped = 0
        """Samples left out because their time was repeated, a little late or not a number."""
        self.segment = 0
        self._length, self._step, self._skip = (round(s * 1e6) for s in (length, step, skip))
        self._count = round(length * preprocessing.rate)
        self._limits = tuple(
            seconds * 1e6
            for seconds in (
                1 / preprocessing.rate,
                preprocessing.blink_min - 1e-6,
                preprocessing.blink_max,
                preprocessing.blink_margin,
            )
        )
        self._pupil_hole = round(preprocessing.pupil_hole * preprocessing.rate)
        self._time = np.empty(1024, np.int64)
        self._samples = np.empty((1024, 6))
        self._held = 0
        self._origin = math.nan  # the source's time at the segment's first sample
        self._elapsed = 0  # microseconds before this segment
        self._last = -1
        self._rounded_off = 0.0  # the part of a microsecond that the latest stamp lost
        self._end = 0
        self._refill = self._anew = False

    @property
    def elapsed(self) -> float:
        """Seconds from the first sample to the latest."""
        return (self._elapsed + max(self._last, 0)) / 1e6

    @property
    def latest(self) -> float:
        """The latest sample's time; NaN before the first."""
        return self._origin + self._last / 1e6

    @property
    def due(self) -> float:
        """The source time before which no sample completes a window, bar a clock jump."""
        return self._origin + (self._end - 1) / 1e6 if self._last >= 0 else -math.inf

    @property
    def grid(self) -> dict[str, Any] | None:
        """Where the coming windows lie, in microseconds, for ``resume``; None before a sample."""
        if self._last < 0:
            return None
        now = self._elapsed + self._last
        grid = {"elapsed": now, "until_next": self._end - self._last, "segment": self.segment}
        return {**grid, "last": self._last, "rounded_off": self._rounded_off}

    def reset(self, *, new_clock: bool = False) -> None:
        """Forget the samples held: the next window lies wholly after this call.

        On a ``new_clock`` the windows start at the next sample, and else keep their rhythm.
        """
        self._refill = self._last >= 0
        self._anew |= new_clock

    def resume(self, grid: Mapping[str, Any], time: Floats, samples: Floats) -> None:
        """Go on where another buffer's ``grid`` was taken, just after the last of these samples.

        Windows that reach back before the first of them are left out.
        """
        # The very same microseconds: a sample that lies between two rows must go to the same one.
        self._last, self._rounded_off = grid["last"], grid["rounded_off"]
        self._origin = time[-1] - (self._last + self._rounded_off) / 1e6
        ago = self._last - np.floor((time - self._origin) * 1e6 + _ROUND_UP).astype(np.int64)
        needed = self._length - grid["until_next"]
        lacking = max(0, needed - int(ago[0]) - _SLACK)
        kept = ago <= max(needed, 0)
        self._held = count = int(kept.sum())
        self._time, self._samples = np.empty(count + 1024, np.int64), np.empty((count + 1024, 6))
        self._time[:count] = self._last - ago[kept]
        self._samples[:count] = mask_impossible(samples[kept])
        self._elapsed, self.segment = grid["elapsed"] - self._last, grid["segment"]
        self._end = self._last + grid["until_next"] + math.ceil(lacking / self._step) * self._step
        self._refill = self._anew = False

    def push(self, time: ArrayLike, samples: ArrayLike) -> list[Window]:
        """Add ``time`` (n,) and ``samples`` (n, 6), and return the windows that they complete."""
        time, samples = as_arrays(time, samples)
        samples = mask_impossible(samples.copy())
        windows = []
        at = 0
        while at < len(time):
            if self._anew and math.isfinite(time[at]):
                self._start_segment(float(time[at]))
            # While refilling, stop at the very next sample to see where the new window starts.
            until = self._last if self._refill else self._end
            at, self._held, self._last, dropped, jumped = _admit(
                time, samples, at, self._time, self._samples, self._held,
                self._origin, self._last, until,
            )  # fmt: skip
            self.dropped += dropped
            if jumped:
                self._start_segment(float(time[at]))
                continue
            if self._refill and self._last > until:
                early = max(0, self._last + self._length - self._end)
                self._end += math.ceil(early / self._step) * self._step
                self.segment += 1
                self._refill = False
            while self._last >= self._end:
                windows.append(self._cut())
                self._end += self._step
            if self._held == len(self._time):
                self._make_room()
        if len(time) and abs(rest := float(time[-1] - self._origin) * 1e6 - self._last) < 1:
            self._rounded_off = rest
        return windows

    def _start_segment(self, time: float) -> None:
        if self._last >= 0:
            self._elapsed += max(self._last, round(min(time - self._origin, 1e12) * 1e6))
            self.segment += 1
        self._origin, self._last, self._held = time, -1, 0
        self._end = self._skip + self._length
        self._refill = self._anew = False

    def _make_room(self) -> None:
        first = int(np.searchsorted(self._time, self._end - self._length))
        held = self._held - first
        if held > 1024 and held > 1.01 * MAX_RATE * (self._last - self._time[first]) / 1e6:
            self._held = 0
            raise StreamgazeError(
                f"More than {MAX_RATE:g} samples a second. Is the time in seconds?"
            )
        time, samples = self._time[first:], self._samples[first:]
        if 2 * held > len(self._time):
            self._time, self._samples = np.empty(2 * held, np.int64), np.empty((2 * held, 6))
        self._time[:held], self._samples[:held], self._held = time, samples, held

    def _cut(self) -> Window:
        start = self._end - self._length
        rows = slice(*self._time[: self._held].searchsorted((start, self._end)).tolist())
        samples, binocular, blinks, quality, source_rate, frozen, silent_for, closed = _prepare(
            self._time[rows], self._samples[rows], start, self._end,
            self._count, self._pupil_hole, *self._limits,
        )  # fmt: skip
        return Window(
            self._origin + self._end / 1e6,
            (self._elapsed + self._end) / 1e6,
            self.length,
            self.preprocessing.rate,
            samples,
            binocular,
            blinks,
            quality,
            source_rate,
            frozen,
            self.segment,
            silent_for,
            closed,
        )


@kernel
def _admit(
    time: Floats,
    samples: Floats,
    at: int,
    held_time: Micros,
    held_samples: Floats,
    held: int,
    origin: float,
    last: int,
    until: int,
) -> tuple[int, int, int, int, bool]:
    """Take samples from ``at`` on, until one reaches ``until``, the clock jumps or room ends."""
    dropped = 0
    while at < len(time) and held < len(held_time):
        if not np.isfinite(time[at]):
            dropped, at = dropped + 1, at + 1
            continue
        # Trackers stamp on half microseconds. Rounding just off the half keeps such a stamp on
        # the same side, whatever float error a shift of the clock has added.
        now = np.floor((time[at] - origin) * 1e6 + _ROUND_UP)
        if not -MAX_STEP_BACK * 1e6 <= now - last <= MAX_GAP * 1e6:
            return at, held, last, dropped, True
        at += 1
        if now <= last:
            dropped += 1
            continue
        last = int(now)
        held_time[held] = last
        for channel in range(6):
            held_samples[held, channel] = samples[at - 1, channel]
        held += 1
        if last >= until:
            break
    return at, held, last, dropped, False


@kernel
def _prepare(
    time: Micros,
    raw: Floats,
    start: int,
    end: int,
    count: int,
    pupil_hole: int,
    step: float,
    blink_min: float,
    blink_max: float,
    margin: float,
) -> tuple[Floats, NDArray[np.bool_], Floats, float, float, bool, float, float]:
    period, longest = spacing(time)
    holes, valid, stillest = survey(time, raw, start, end, period, longest, blink_min)
    samples = resample(time, raw, start, count, step, period, longest)
    blinks = remove_holes(samples, holes, start, step, margin, blink_max)
    binocular = fill_eyes(samples, pupil_hole)
    length = end - start
    frozen, silent = stillest >= length / 2, end - time[-1] if len(time) else length
    closed = closed_samples(raw) * period / length
    return samples, binocular, blinks, valid / length, 1e6 / period, frozen, silent / 1e6, closed
