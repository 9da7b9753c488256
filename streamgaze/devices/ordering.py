"""Put samples in time order and drop repeats, with no clock and whatever the chunking."""

import numpy as np

from streamgaze.gaze import MAX_STEP_BACK, Floats

Rows = tuple[Floats, Floats]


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
    output. With ``lanes``, column 0 of the values says whose sample it is (which eye's), and only
    samples of one lane repeat each other.
    """

    def __init__(self, width: int = 6, *, lanes: bool = False) -> None:
        self.reordered = self.late = self.repeated = self.undated = self.jumps = 0
        self._lanes = lanes
        self._empty: Rows = np.empty(0), np.empty((0, width))
        self._held = self._empty
        self._newest = self._released = -np.inf

    def push(self, time: Floats, values: Floats, horizon: Floats | float = 0.0) -> Rows:
        """Take samples as they came, and return those that are now final."""
        if not len(time):
            return self._empty
        in_order = self._newest < time[0] and time[-1] < np.inf and (time[1:] > time[:-1]).all()
        if in_order and not len(self._held[0]) and not np.any(horizon):
            self._newest = self._released = time[-1]
            return time, values
        horizon = np.broadcast_to(horizon, time.shape)
        dated = np.isfinite(time)
        if not dated.all():
            self.undated += int((~dated).sum())
            time, values, horizon = time[dated], values[dated], horizon[dated]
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
                parts.append(self.flush())
                self._newest = self._released = -np.inf
                self.jumps += 1
                block = 256
        return join(parts)

    def flush(self) -> Rows:
        """Return what is still held, at the end of the data or when the source falls silent."""
        held, self._held = self._held, self._empty
        self._released = self._newest
        return held

    def warnings(self) -> list[str]:
        """What was wrong with the timestamps so far, in words."""
        counts = {
            "Samples dropped for a timestamp before the previous one": self.late,
            "Samples dropped for repeating a timestamp": 0 if self._lanes else self.repeated,
            "Samples dropped for having no timestamp": self.undated,
            "Times the clock was set back, which starts a new segment": self.jumps,
        }
        return [f"{what}: {count}." for what, count in counts.items() if count]

    def _sort(self, time: Floats, values: Floats, horizon: Floats, newest: Floats) -> Rows:
        released = np.maximum.accumulate(np.append(self._released, time - horizon))
        self._newest, self._released = newest[-1], released[-1]
        kept = time > released[:-1]
        behind = time < newest[:-1]
        self.reordered += int((kept & behind).sum())
        self.late += int((~kept & behind).sum())
        self.repeated += int((~kept & ~behind).sum())
        time, values = join([self._held, (time[kept], values[kept])])
        lane = values[:, 0] if self._lanes else np.zeros(len(time))
        order = np.lexsort((lane, time))
        first = np.ones(len(order), bool)
        first[1:] = (np.diff(time[order]) != 0) | (np.diff(lane[order]) != 0)
        self.repeated += int((~first).sum())
        time, values = time[order[first]], values[order[first]]
        final = np.searchsorted(time, self._released, side="right")
        self._held = time[final:], values[final:]
        return time[:final], values[:final]
