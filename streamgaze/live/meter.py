"""How much gaze a live source has given, how fast, and how long ago."""

from time import perf_counter

from streamgaze.gaze import Marker
from streamgaze.sources import Chunk

_RATE_OVER = 2.0
"""Seconds over which the rate is measured."""


class Meter:
    """Counts one source's chunks, those of rows that could not be read too."""

    def __init__(self) -> None:
        self.samples = 0
        self.rate: float | None = None
        """Samples a second, by their timestamps."""
        self.marker: Marker | None = None
        self.last: float | None = None
        """The latest stamp."""
        self.arrived = perf_counter()
        """When it arrived."""
        self._counted_from = (0.0, 0)

    def add(self, chunk: Chunk) -> None:
        if chunk.markers:
            self.marker = chunk.markers[-1]
        if not len(chunk.stamps):
            return
        fresh = self.last is None or chunk.restarted
        self.last, self.arrived = float(chunk.stamps[-1]), chunk.arrived
        self.samples += len(chunk.stamps)
        since, before = self._counted_from
        if not fresh and self.last - since >= _RATE_OVER:
            self.rate = (self.samples - before) / (self.last - since)
        if fresh or self.last - since >= _RATE_OVER:
            self._counted_from = (self.last, self.samples)

    def now(self) -> float | None:
        """The stamp of a sample that arrived at this moment, if any has come."""
        return None if self.last is None else self.last + perf_counter() - self.arrived
