"""The recent past of one live source, kept for pages that ask what is new."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgaze.gaze import CHANNELS, Floats
from streamgaze.web.traces import ChartRows, group_rows

if TYPE_CHECKING:
    from streamgaze.models import Prediction
    from streamgaze.pipeline import Pipeline
    from streamgaze.sources import Chunk

TRACE_SECONDS = 9.0
MAX_ROWS = 5000
"""Of each kind: ten minutes of predictions at the default step."""
MAX_LABEL = 200


class History:
    """The live loop adds to it while the server reads. Times are seconds from the first sample.

    Each row has a serial number from ``serials``, by which a page says what it has seen.
    """

    def __init__(self, serials: Iterator[int]) -> None:
        self.origin: float | None = None
        """The first sample's time on the run clock."""
        self.group: list[list[float | None]] = []
        """Where other viewers looked lately, kept up while a page shows this source's gaze."""
        self._serials = serials
        self._rows: dict[str, deque[tuple[int, list[Any]]]] = {
            kind: deque(maxlen=MAX_ROWS) for kind in (*ChartRows.KINDS, "markers")
        }
        self._chunks: deque[Chunk] = deque()
        self._charted = ChartRows(self._keep)

    def add_gaze(self, chunk: Chunk) -> None:
        if len(chunk.time):
            if self.origin is None:
                self.origin = float(chunk.time[0])
            self._chunks.append(chunk)
            while self._chunks[0].time[-1] < chunk.time[-1] - TRACE_SECONDS:
                self._chunks.popleft()
        if self.origin is not None:
            for marker in chunk.markers:
                self._keep(
                    "markers", [round(marker.time - self.origin, 3), marker.label[:MAX_LABEL]]
                )

    def add_prediction(self, prediction: Prediction, pipeline: Pipeline, traced: bool) -> None:
        if self.origin is not None:
            self._charted.add(prediction, pipeline)
        if traced and prediction.window == pipeline.trigger.settings.window:
            self.group = group_rows(pipeline, prediction, TRACE_SECONDS)

    def news(self, after: int, until: int) -> dict[str, list[list[Any]]]:
        """The rows of each kind with serial numbers between the two."""
        news = {}
        for kind, rows in self._rows.items():
            newest = itertools.takewhile(lambda entry: entry[0] > after, reversed(rows.copy()))
            news[kind] = [row for serial, row in newest if serial < until][::-1]
        return news

    def recent_gaze(self) -> tuple[Floats, Floats]:
        """The times and samples of the last ``TRACE_SECONDS``."""
        chunks = self._chunks.copy()
        time = np.concatenate([np.empty(0), *(chunk.time for chunk in chunks)])
        samples = np.concatenate([np.empty((0, len(CHANNELS))), *(c.samples for c in chunks)])
        return time - (self.origin or 0.0), samples

    def _keep(self, kind: str, row: list[Any]) -> None:
        self._rows[kind].append((next(self._serials), row))
