"""The recent past of one live source, kept for pages that ask what is new."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterator
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgaze.gaze import CHANNELS, MAX_GAP
from streamgaze.web.traces import blink_rows, sample_rows

if TYPE_CHECKING:
    from streamgaze.sources import Chunk

TRACE_SECONDS = 9.0
TRACE_RATE = 100.0
MAX_ROWS = 5000
"""Of each kind: ten minutes of predictions at the default step."""
MAX_LABEL = 200


class History:
    """The live loop adds to it while the server reads.

    Each entry has a serial number from ``serials``, by which a page says what it has seen. Times
    are seconds from the first sample, and run on through outages and clock jumps.
    """

    def __init__(self, serials: Iterator[int]) -> None:
        self._serials = serials
        self._rows: dict[str, deque[tuple[int, list[Any]]]] = {
            kind: deque(maxlen=MAX_ROWS) for kind in ("predictions", "states", "markers")
        }
        self._chunks: deque[tuple[int, Any, Any]] = deque()
        self._offset = 0.0
        self._end: tuple[float, float] | None = None  # the last sample's place, and its arrival

    def add(self, kind: str, time: float, *values: object) -> None:
        if self._end is not None:
            self._rows[kind].append((next(self._serials), [round(time + self._offset, 3), *values]))

    def add_gaze(self, chunk: Chunk) -> None:
        if len(chunk.time):
            end, arrived = self._end or (0.0, chunk.arrived)
            step = chunk.time[0] + self._offset - end
            if self._end is None or chunk.restarted or not 0 <= step <= MAX_GAP:
                lasts = float(chunk.time[-1] - chunk.time[0])
                self._offset = end + max(chunk.arrived - arrived - lasts, 0) - float(chunk.time[0])
            axis = chunk.time + self._offset
            self._end = (float(axis[-1]), chunk.arrived)
            self._chunks.append((next(self._serials), axis, chunk.samples))
            while self._chunks[0][1][-1] < axis[-1] - TRACE_SECONDS:
                self._chunks.popleft()
        for marker in chunk.markers:
            self.add("markers", marker.time, marker.label[:MAX_LABEL])

    def news(self, after: int, until: int) -> dict[str, Any]:
        """The entries with serial numbers between the two, and all recent blinks."""
        news: dict[str, Any] = {}
        for kind, rows in self._rows.items():
            newest = itertools.takewhile(lambda entry: entry[0] > after, reversed(rows.copy()))
            news[kind] = [row for serial, row in newest if serial < until][::-1]
        chunks = self._chunks.copy()
        axis = np.concatenate([np.empty(0), *(axis for _, axis, _ in chunks)])
        samples = np.concatenate([np.empty((0, len(CHANNELS))), *(rows for _, _, rows in chunks)])
        serials = np.repeat([chunk[0] for chunk in chunks], [len(chunk[1]) for chunk in chunks])
        fresh = (serials > after) & (serials < until)
        end, arrived = self._end or (0.0, perf_counter())
        return news | {
            "now": end + perf_counter() - arrived,
            "samples": sample_rows(axis[fresh], samples[fresh], TRACE_RATE),
            "blinks": blink_rows(axis, samples),
        }
