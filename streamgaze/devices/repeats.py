"""A slow signal on a fast clock: a program that logs the newest gaze more often than it changes.

A *run* is a stretch of rows with exactly one position. A slow signal's runs are of one length, or
too brief for a fixation. Rounded, frozen or noiseless gaze has others, and is left alone.
"""

from typing import Any

import numpy as np

from streamgaze.devices.glitches import POSITIONS
from streamgaze.devices.ordering import Rows, join
from streamgaze.gaze import MAX_STEP_BACK, Floats

RUNS = 64
"""The latest runs, by which the signal is judged."""
EVIDENCE = 10
"""How many of them must repeat a position as a slow signal does."""
BRIEF = 0.06
"""Seconds. No fixation is shorter."""
LONGEST_WAIT = 0.6
"""Seconds that one run may last while the opening samples wait for the first judgement."""

_RECENT = 16
_TAIL, _LONG = 512, 2048
_ALL_FOUR = 0x01010101


class Repeats:
    """Keeps the first row of each run while the signal is slow.

    Through lost or frozen gaze it keeps rows at the signal's own rate, so both stay what they are.
    """

    def __init__(self) -> None:
        self.logged = self.dropped = self.microseconds = 0
        """The rows of the slow signal, those left out of them, and the time that they span."""
        self._reset()

    def _reset(self) -> None:
        self._time, self._position = np.full(1, np.nan), np.full((1, 4), np.inf)
        self._began, self._length, self._abrupt = np.nan, 0, True  # the run that is open
        self._history = np.ones((3, RUNS + 1), int)  # each run's rows, if abrupt, and if brief
        self._runs, self._calm = 0, False
        self._opening = True
        self._waiting: list[Any] = []

    def push(self, time: Floats, samples: Floats, last: bool) -> Rows:
        """Return the rows that are final. With ``last`` that is all, and it starts anew."""
        rows = time, samples
        if len(time):
            positions = np.concatenate([self._position, samples.take(POSITIONS, axis=1)])
            equal = positions[1:] == positions[:-1]
            if not self._calm or np.count_nonzero(equal):
                rows = self._sift(time, samples, positions, equal)
            else:
                self._began, self._length, self._abrupt = time[-1], 1, True
            self._time, self._position = time[-1:].copy(), positions[-1:]
        if last:
            if self._waiting:
                rows = join([rows, (self._waiting[0], self._waiting[1])])
            self._reset()
        return rows

    def _sift(self, time: Floats, samples: Floats, positions: Floats, equal: Any) -> Rows:
        lost = np.isnan(positions)
        seen = _flags(lost) != _ALL_FOUR
        repeated = _flags(equal | (lost[1:] & lost[:-1])) == _ALL_FOUR
        if len(time) > _LONG and not self._opening and self._is_lively(repeated, seen[1:]):
            tail = slice(-_TAIL, None)  # nothing is dropped, and only the last runs are kept
            self._sift(time[tail], samples[tail], positions[-_TAIL - 1 :], equal[tail])
            return time, samples
        changes = (~repeated).nonzero()[0]
        # Rounded gaze that stands still by chance moves on one axis at a time, before and after.
        abrupt = np.append(self._abrupt, _flags(equal)[changes] == 0)
        starts = np.append(-self._length, changes)
        began = np.append(self._began, time[changes])
        ended = seen[changes] & (starts[1:] > starts[:-1])
        new = starts[1:] - starts[:-1], abrupt[1:] & abrupt[:-1], began[1:] - began[:-1] < BRIEF
        history = np.concatenate([self._history, np.array(new)[:, ended]], axis=1)
        periods, hopeless = _judge(history, self._runs)
        self._began, self._length, self._abrupt = began[-1], len(time) - starts[-1], abrupt[-1]
        self._history = history[:, -RUNS - 1 :]
        self._runs = min(self._runs + len(periods) - 1, RUNS)
        still = self._history[0].max() > 1 or (self._length > 1 and seen[-1])
        self._calm = self._runs == RUNS and not still
        if not (self._opening or periods.any()):
            return time, samples

        run = np.cumsum(~repeated)
        judgement = np.append(0, np.cumsum(ended))[run]
        steps = time - np.append(self._time, time[:-1])
        rows = [time, samples, np.arange(len(time)) - starts[run], seen[1:], steps]
        period = periods[judgement]
        if self._opening:
            settled = (period > 0) | hopeless[judgement] | (time - began[run] > LONGEST_WAIT)
            rows, period = self._open(rows, period, repeated & seen[1:], settled)
            self._opening &= self._runs < RUNS
        return self._thin(rows, period)

    def _is_lively(self, repeated: Any, seen: Any) -> bool:
        """Whether no ``RUNS`` runs hold evidence enough, and the last rows have as many again."""
        if np.count_nonzero(seen[-_TAIL:] & ~repeated[-_TAIL:]) < RUNS + 4:
            return False
        if np.count_nonzero(self._history[0] > 1) >= EVIDENCE // 2 - 1:
            return False
        held = np.flatnonzero(repeated & seen)
        if len(held) < EVIDENCE // 2:
            return True
        runs = np.flatnonzero(seen & ~repeated).searchsorted(held)
        return bool((runs[EVIDENCE // 2 - 1 :] - runs[: 1 - EVIDENCE // 2] > RUNS).all())

    def _open(self, rows: list[Any], period: Floats, repeats: Any, settled: Any) -> Any:
        """Hold the rows from the first repeat until the first judgement, which holds for them."""
        first = 0 if self._waiting else int(np.append(repeats, True).argmax())
        until = first + int(np.append(settled[first:], True).argmax())
        waited = len(self._waiting[0]) if self._waiting else 0
        if waited:
            rows = [np.concatenate(pair) for pair in zip(self._waiting, rows)]
        if until == len(period):
            self._waiting = [part[first:].copy() for part in rows] if first < until else []
            return [part[:first] for part in rows], period[:first]
        self._opening, self._waiting = False, []
        period[first:until] = period[until]
        return rows, np.append(np.full(waited, period[until]), period)

    def _thin(self, rows: list[Any], period: Floats) -> Rows:
        time, samples, place, seen, steps = rows
        slow = period > 0
        if not slow.any():
            return time, samples
        # A position may be held for half a period more, since the two clocks beat.
        due, before = (np.floor(at / period - seen / 2) for at in (place, place - 1))
        kept = ~slow | (place == 0) | ((due > before) & (due > 0))
        self.logged += int(slow.sum())
        self.dropped += int((~kept).sum())
        timed = slow & (steps > 0) & (steps < MAX_STEP_BACK)
        self.microseconds += int(np.rint(steps[timed] * 1e6).sum())
        return time[kept], samples[kept]


def _flags(four: Any) -> Any:
    """Four booleans a row as one number, far quicker than ``all`` along so short an axis."""
    return four.view(np.uint32)[:, 0]


def _judge(history: Any, known: int) -> tuple[Floats, Any]:
    """Before the new runs and after each: the rows a true sample takes, or 0 for no slow signal.

    The first ``RUNS + 1`` runs are earlier ones, of which the last ``known`` really were seen.
    Also returns where the runs so far speak against a slow signal.
    """

    def latest(values: Any, count: int = RUNS) -> Any:
        total = np.append(0, np.cumsum(values))
        return total[RUNS:] - total[RUNS - count : -count]

    length, before = history[0, 1:], history[0, :-1]
    abrupt, brief = history[1:, 1:] > 0
    regular = np.abs(length - before) <= np.maximum(1, length // 4)
    held = (length > 1) & ((regular & (before > 1)) | (abrupt & (regular | brief)))
    odd = (length > 1) & ~held
    helds, odds = latest(held), latest(odd)
    runs = known + np.arange(len(helds))
    hopeless = (odds > EVIDENCE // 3) | (runs >= np.minimum(8 * (helds + 1), RUNS))
    slow = (helds >= EVIDENCE) & (3 * odds <= helds)
    if not slow.any():
        return np.zeros(len(slow)), hopeless
    counted = ~odd & (np.arange(len(odd)) >= RUNS - known)
    period = latest(length * counted, _RECENT) / np.maximum(latest(counted, _RECENT), 1)
    return period * slow, hopeless
