"""Samples that were stamped when they were written: a pause, and then several at once."""

import numpy as np

from streamgaze.devices.ordering import Rows
from streamgaze.gaze import Floats

LONGEST_PAUSE = 1.5
"""Seconds. A longer wait is a gap, whatever follows it."""
SHORTEST_STEP = 0.0004
"""Seconds. The fastest trackers take 0.0005 from one sample to the next."""
CROWDED = 4
"""How many times closer than they were measured a burst's stamps lie, at least."""

_HISTORY = 256
_LATE = 1.75
"""The usual steps that make a pause. One late sample makes it two."""


class Bursts:
    """Spreads each burst evenly over the pause before it. A burst's last stamp stays.

    The sample after a pause waits for the next one, and a burst waits for its end.
    """

    def __init__(self) -> None:
        self.moved = 0
        """Samples given another time."""
        self._reset()

    def _reset(self) -> None:
        self._stamps = np.empty(0)  # as they came: the latest released, then those that wait
        self._waiting: Floats | None = None
        self._spread = 0.0

    def push(self, time: Floats, samples: Floats, last: bool) -> Rows:
        """Return the rows that are final. With ``last`` that is all, and it starts anew."""
        stamps = np.concatenate([self._stamps, time])
        if self._waiting is not None:
            samples = np.concatenate([self._waiting, samples])
        first, until = len(stamps) - len(samples), len(stamps)
        steps = stamps[1:] - stamps[:-1]
        time = stamps.copy()
        # Step i leads to row i + 1, and the very first step has none to be compared with.
        since = max(first - 1, 1)
        pauses = (steps[since:] > _LATE * steps[since - 1 : -1]).nonzero()[0] + since
        if len(pauses):
            after = np.append(steps, 0.0)[pauses + 1]
            pauses = pauses[(steps[pauses] > CROWDED * after) & (steps[pauses] <= LONGEST_PAUSE)]
        for pause in pauses.tolist():
            usual = _usual_step(steps[max(pause - _HISTORY, 0) : pause])
            if steps[pause] <= min(_LATE * usual, CROWDED * steps[pause - 1]):
                continue
            end = _burst_end(stamps, pause, max(usual / 3, SHORTEST_STEP))
            if end == len(stamps) - 1 and not last:
                until = pause + 1
                break
            if end > pause + 1:
                self._spread_out(time[pause : end + 1], usual)
        self._stamps = stamps[max(until - _HISTORY - 1, 0) :]
        self._waiting = samples[until - first :].copy() if until < len(stamps) else None
        if last:
            self._reset()
        return time[first:until], samples[: until - first]

    def _spread_out(self, time: Floats, usual: float) -> None:
        """``time`` runs from the sample before the pause to the last of the burst."""
        count = len(time) - 1
        step, crowded = (time[-1] - time[0]) / count, (time[-1] - time[1]) / (count - 1)
        if count == 2 and step < CROWDED**2 * crowded:  # jitter alone may bring two this close
            return
        known = max(usual, self._spread)
        if CROWDED * crowded < known < step / 2:  # samples were lost in the pause as well
            step = known
        self._spread = step
        time[1:] = time[-1] - step * np.arange(count - 1, -1, -1)
        self.moved += count - 1


def _usual_step(steps: Floats) -> float:
    """The mean step, less the three longest: those may be gaps, but bursts keep coming."""
    usual = np.sort(steps)[: max(len(steps) - 3, 1)]
    return float(np.maximum(usual, 0).sum()) / len(usual)


def _burst_end(stamps: Floats, pause: int, close: float) -> int:
    """The last of the rows that follow the pause less than ``close`` apart; -1 for no burst."""
    end = pause + 1
    while end + 1 < len(stamps) and 0 < stamps[end + 1] - stamps[end] < close:
        end += 1
        spread = (stamps[end] - stamps[pause]) / (end - pause)
        if spread * (end - pause - 1) < CROWDED * (stamps[end] - stamps[pause + 1]):
            return -1  # more samples than the pause has room for: this is the tracker's rate
    return end
