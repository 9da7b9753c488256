"""Put samples in time order and drop repeats, with no clock and whatever the chunking."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from streamgaze.gaze import MAX_STEP_BACK, Floats

Rows = tuple[Floats, Floats]

_FAR_AHEAD = 0.1
"""Seconds past the sample before, from which a stamp has to be confirmed by the next."""
_MOST_STRAYS = 256


def join(parts: list[Rows]) -> Rows:
    """Concatenate (time, values) pairs, without a copy where only one holds anything."""
    full = [part for part in parts if len(part[0])] or parts[:1]
    if len(full) == 1:
        return full[0]
    return np.concatenate([t for t, _ in full]), np.concatenate([v for _, v in full])


class Ordering:
    """Holds each sample back until the stream has moved ``horizon`` seconds past it.

    A sample that comes later than that is dropped, as is one that repeats a timestamp. A step back
    of more than ``MAX_STEP_BACK`` is a new clock: what was held goes out, and the step stays in the
    output. A stamp far from the one before counts only once the next ones have followed it, and is
    else dropped as a stray. With ``lanes``, column 0 of the values says whose sample it is (which
    eye's), and only samples of one lane repeat each other.
    """

    def __init__(self, width: int = 6, *, lanes: bool = False) -> None:
        self.reordered = self.late = self.repeated = self.undated = self.stray = self.jumps = 0
        self.rejected: deque[Rows] = deque(maxlen=1000)
        """What the last few calls dropped, for a recorder that takes it from here."""
        self._lanes = lanes
        self._far = _FAR_AHEAD
        self._empty: Rows = np.empty(0), np.empty((0, width))
        self._held = self._unconfirmed = self._empty
        self._horizon = np.empty(0)  # of the unconfirmed samples
        self._before = np.full(2, np.nan)  # the last two stamps that were no strays
        self._newest = self._released = -np.inf

    def push(self, time: Floats, values: Floats, horizon: Floats | float = 0.0) -> Rows:
        """Take samples as they came, and return those that are now final."""
        if not len(time):
            return self._empty
        if not (len(self._held[0]) or len(self._horizon) or np.any(horizon)):
            stamps = np.concatenate([self._before, time])
            steps = stamps[2:] - stamps[1:-1]
            if self._newest < time[0] and steps.min() > 0 and steps.max() <= self._far:
                self._newest = self._released = time[-1]
                self._before = stamps[-2:].copy()
                return time, values
        if np.any(horizon):  # its samples are known to overtake each other
            self._far = MAX_STEP_BACK
        horizon = np.broadcast_to(horizon, time.shape)
        dated = np.isfinite(time)
        if not dated.all():
            self.undated += self._reject(time, values, ~dated)
            time, values, horizon = time[dated], values[dated], horizon[dated]
        return self._order(*self._confirm(time, values, horizon))

    def flush(self) -> Rows:
        """Return what is still held, at the end of the data or when the source falls silent."""
        (time, values), horizon = self._unconfirmed, self._horizon
        self._unconfirmed, self._horizon = self._empty, np.empty(0)
        last = self._empty
        if len(time):
            usual = np.fmax(MAX_STEP_BACK, 2 * (self._before[1] - self._before[0]))
            if np.ptp(time) or 0 < time[0] - self._before[1] <= usual:
                self._before = np.append(self._before[1], time)[-2:]
                last = self._order(time, values, horizon)
            else:
                self.stray += self._reject(time, values, np.ones(len(time), bool))
        return join([last, self._release()])

    def warnings(self) -> list[str]:
        """What was wrong with the timestamps so far, in words."""
        counts = {
            "Samples dropped for a timestamp before the previous one": self.late,
            "Samples dropped for repeating a timestamp": 0 if self._lanes else self.repeated,
            "Samples dropped for having no timestamp": self.undated,
            "Samples dropped for a timestamp far from those around it": self.stray,
            "Times the clock was set back, which starts a new segment": self.jumps,
        }
        return [f"{what}: {count}." for what, count in counts.items() if count]

    def _reject(self, time: Floats, values: Floats, which: NDArray[np.bool_]) -> int:
        if which.any():
            self.rejected.append((time[which], values[which]))
        return int(which.sum())

    def _release(self) -> Rows:
        held, self._held = self._held, self._empty
        self._released = self._newest
        return held

    def _confirm(self, time: Floats, values: Floats, horizon: Floats) -> tuple[Floats, ...]:
        """Drop the strays, and keep the last samples for later if they may be such."""
        time, values = join([self._unconfirmed, (time, values)])
        horizon = np.concatenate([self._horizon, horizon])
        stamps = np.append(self._before[1], time)  # a stray's is replaced by the one before it
        steps = np.diff(stamps)
        stray, end = np.zeros(len(time), bool), len(time)
        for at in np.flatnonzero((steps > self._far) | (steps < -MAX_STEP_BACK)).tolist():
            before, own = stamps[at], time[at]
            if stray[at] or not self._is_far(own - before):
                continue
            proof = _FAR_AHEAD if abs(own - before) > MAX_STEP_BACK else 0.0
            moved_on = np.abs(time[at : at + _MOST_STRAYS] - own) > proof
            if not moved_on.any() and len(moved_on) < _MOST_STRAYS:
                end = at
                break
            after = at + int(moved_on.argmax())
            if abs(time[after] - before) < abs(time[after] - own):
                stray[at:after], stamps[at + 1 : after + 1] = True, before
        self.stray += self._reject(time, values, stray)
        self._unconfirmed, self._horizon = (time[end:], values[end:]), horizon[end:]
        kept = np.flatnonzero(~stray[:end]) if stray.any() else slice(end)
        self._before = np.append(self._before, time[kept][-2:])[-2:]
        return time[kept], values[kept], horizon[kept]

    def _is_far(self, step: float) -> bool:
        return bool(step > self._far or step < -MAX_STEP_BACK)

    def _order(self, time: Floats, values: Floats, horizon: Floats) -> Rows:
        parts = [self._empty]
        start, block = 0, 256
        while start < len(time):
            # Blocks grow from each jump, so that many jumps do not cost quadratic time.
            ahead = time[start : start + block]
            newest = np.maximum.accumulate(np.append(self._newest, ahead))
            count = int(np.append(ahead < newest[:-1] - MAX_STEP_BACK, True).argmax())
            taken = slice(start, start + count)
            parts.append(
                self._sort(time[taken], values[taken], horizon[taken], newest[: count + 1])
            )
            start, block = start + count, min(block * 16, 2**18)
            if count < len(ahead):
                parts.append(self._release())
                self._newest = self._released = -np.inf
                self.jumps += 1
                block = 256
        return join(parts)

    def _sort(self, time: Floats, values: Floats, horizon: Floats, newest: Floats) -> Rows:
        released = np.maximum.accumulate(np.append(self._released, time - horizon))
        self._newest, self._released = newest[-1], released[-1]
        kept = time > released[:-1]
        behind = time < newest[:-1]
        self.reordered += int((kept & behind).sum())
        self.late += self._reject(time, values, ~kept & behind)
        self.repeated += self._reject(time, values, ~kept & ~behind)
        time, values = join([self._held, (time[kept], values[kept])])
        lane = values[:, 0] if self._lanes else np.zeros(len(time))
        order = np.lexsort((lane, time))
        first = np.ones(len(order), bool)
        first[1:] = (np.diff(time[order]) != 0) | (np.diff(lane[order]) != 0)
        if not first.all():
            self.repeated += self._reject(time[order], values[order], ~first)
        time, values = time[order[first]], values[order[first]]
        final = np.searchsorted(time, self._released, side="right")
        self._held = time[final:], values[final:]
        return time[:final], values[:final]
