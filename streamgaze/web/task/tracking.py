"""For how much of a stretch of time the tracker had the eyes."""

import math
from collections import deque

import numpy as np

from streamgaze.gaze import Floats, is_valid
from streamgaze.sources import Chunk

MIN_TRACKED = 0.5
MAX_LOSS = 2.0
"""Seconds without the eyes that spoil a block, however good the rest of it is."""
RECENT = 2.0
"""Seconds by which the signal is judged before a block starts."""
_SAMPLE_REACH = 0.06
"""Seconds that one sample vouches for: a little over the interval of the slowest usable tracker."""


class Tracking:
    """The live loop adds to it while the server reads. Times are on the run clock."""

    def __init__(self) -> None:
        self.keep_from = math.inf
        """The start of the block that is yet to be judged."""
        self._seen: deque[Floats] = deque()
        self._restarts: list[float] = []

    def add(self, chunk: Chunk) -> None:
        if not len(chunk.time):
            return
        if chunk.restarted:
            self._restarts.append(float(chunk.time[0]))
        if len(seen := chunk.time[is_valid(chunk.samples)]):
            self._seen.append(seen)
        oldest = min(self.keep_from, chunk.time[-1] - RECENT)
        while self._seen and self._seen[0][-1] < oldest:
            self._seen.popleft()

    def held(self, start: float, end: float) -> bool:
        """Whether the eyes were tracked from ``start`` to ``end``, by time and not by samples."""
        seen = np.concatenate([[start], *self._seen.copy(), [end]])
        steps = np.diff(np.sort(seen[(seen >= start) & (seen <= end)]))
        return bool(
            end > start
            and steps.clip(max=_SAMPLE_REACH).sum() >= MIN_TRACKED * (end - start)
            and steps.max() <= MAX_LOSS
            and not any(start < restart <= end for restart in self._restarts)
        )
