"""One source as the live loop sees it."""

from __future__ import annotations

import logging
import re
from collections import deque
from dataclasses import dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING

import pylsl

if TYPE_CHECKING:
    from streamgaze.gaze import Marker
    from streamgaze.models import Prediction
    from streamgaze.sources import Chunk, Source

log = logging.getLogger(__name__)

_RATE_OVER = 2.0
"""Seconds over which the rate is measured."""


def brief(problem: str) -> str:
    """Its first two sentences, for places that repeat it. The log has the whole of it."""
    return " ".join(re.split(r"(?<=\.)\s+", problem)[:2])


@dataclass
class Status:
    """One source at one moment. Without a model, the fields from ``state`` on stay as they are."""

    source: str
    description: str
    simulated: bool
    problem: str | None
    silent_for: float
    rate: float | None
    """Measured from timestamps."""
    samples: int
    marker: Marker | None
    recording: str | None = None
    recording_problem: str | None = None
    state: str = "unknown"
    """The trigger's."""
    window: float | None = None
    """The length that drives the trigger."""
    predictions: dict[float, Prediction] = field(default_factory=dict)
    """The newest of each window length; a length is absent while its window fills."""
    skipped: int = 0
    baseline: bool = False
    baseline_remaining: float | None = None
    unfamiliar: bool = False


class Feed:
    def __init__(self, url: str) -> None:
        self.url = url
        self.source: Source | None = None
        self.error: Exception | None = None
        """Why the source has not been found so far."""
        self.announced = False
        self.silent = False
        self.samples = 0
        self.waiting: deque[Chunk] = deque()
        self._marker: Marker | None = None
        self._warned: set[str] = set()
        self._offset = 0.0
        self._last: float | None = None
        self._arrived = perf_counter()
        self._rate: float | None = None
        self._counted_from = (0.0, 0)

    def take(self) -> list[Chunk]:
        """The chunks that have come, as far as they share a clock. The rest stay ``waiting``."""
        if self.source is not None:
            self.waiting.extend(self.source.drain())
        chunks: list[Chunk] = []
        while self.waiting and not (chunks and self.waiting[0].restarted):
            chunks.append(self.waiting.popleft())
            self._count(chunks[-1])
        return chunks

    def now(self) -> float:
        """The source's clock, run on from its last sample."""
        if self._last is None:
            return pylsl.local_clock() - self._offset
        return self._last + perf_counter() - self._arrived

    @property
    def problem(self) -> str | None:
        """Why no gaze is arriving, or None while it is."""
        return self.source.problem if self.source else str(self.error or "Connecting.")

    def warn(self) -> None:
        """Log what the decoder has assumed or dropped, unless that was said before."""
        for warning in self.source.warnings() if self.source else ():
            if warning not in self._warned:
                self._warned.add(warning)
                log.warning("%s: %s", self.url, warning)

    def status(self) -> Status:
        source = self.source
        return Status(
            source=self.url,
            description=source.description if source else "",
            simulated=bool(source and source.tracker.simulated),
            problem=self.problem,
            silent_for=source.silent_for if source else perf_counter() - self._arrived,
            rate=None if self.silent else self._rate,
            samples=self.samples,
            marker=self._marker,
        )

    def _count(self, chunk: Chunk) -> None:
        self._offset = chunk.lsl_offset
        if chunk.markers:
            self._marker = chunk.markers[-1]
        if not len(chunk.time):
            return
        fresh = self._last is None or chunk.restarted
        self._last, self._arrived = float(chunk.time[-1]), chunk.arrived
        self.samples += len(chunk.time)
        since, before = self._counted_from
        span = 0.0 if fresh else self._last - since
        if span >= _RATE_OVER:
            self._rate = (self.samples - before) / span
        if fresh or not 0 <= span < _RATE_OVER:
            self._counted_from = (self._last, self.samples)
