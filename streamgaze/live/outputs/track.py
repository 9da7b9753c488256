"""One source's streams in a recording, all on one unbroken clock."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pylsl

from streamgaze.formats import xdf_writer as xdf
from streamgaze.gaze import Marker, Tracker
from streamgaze.live.outputs.streams import Attention, gaze_info, stream_info

if TYPE_CHECKING:
    from streamgaze.sources import Chunk, Source

NOTES = "streamgaze_notes"
_OFFSET_EVERY = 5.0
_NEW_CLOCK = 0.002
"""Seconds by which an offset must differ after a restart to be that of another clock."""

_Describe = Callable[[str, str], pylsl.StreamInfo]


class Track:
    """Turns what one source gave into XDF chunks.

    Stamps are the tracker's own, with offsets to the LSL clock beside them. Readers fit one line
    to the offsets, so when the tracker's clock jumps, later stamps are moved by that jump.
    """

    def __init__(
        self, number: int, ids: Iterator[int], classes: Sequence[str], about: Mapping[str, Any]
    ) -> None:
        self.source: Source | None = None
        self.attention = Attention(classes, about)
        self.streams: dict[str, xdf.StreamWriter] = {}
        self._id = f"recorded:{number}:"
        self._ids, self._about = ids, about
        self._bytes: list[bytes] = []
        self._gaze: list[Chunk] = []
        self._shift = 0.0
        self._offset: float | None = None
        self._pair: tuple[float, float] | None = None
        """The last time and offset that were written."""

    def add_chunk(self, chunk: Chunk) -> None:
        if len(chunk.time):
            if chunk.restarted and self._offset is not None:
                self._follow_clock(float(chunk.time[0]), chunk.lsl_offset - self._offset)
            self._offset = chunk.lsl_offset
            self._gaze.append(chunk)
        moved = 0.0 if self._offset is None else chunk.lsl_offset - self._offset
        for marker in chunk.markers:  # one may be on a clock that the gaze has not reached yet
            self.add_marker(marker, moved if abs(moved) > _NEW_CLOCK else 0.0)

    def add_marker(self, marker: Marker, moved: float = 0.0) -> None:
        stream = self._stream(marker.stream or "markers", _marker_info, "markers:")
        self._bytes.append(stream.strings(marker.time + moved + self._shift, [marker.label]))

    def add_note(self, time: float, text: str) -> None:
        if self._offset is not None:
            self.add_marker(Marker(time, text, NOTES))

    def add_prediction(self, time: float, row: list[float]) -> None:
        if self._offset is not None:
            stream = self._stream("streamgaze_attention", self.attention.prediction_info)
            self._bytes.append(stream.numbers(np.array([time + self._shift]), np.array([row])))

    def add_change(self, time: float, row: list[str]) -> None:
        stream = self._stream("streamgaze_markers", self.attention.change_info)
        self._bytes.append(stream.strings(time + self._shift, row))

    def take(self, last: bool) -> bytes:
        """The chunks made since the last call, and with ``last`` the footers."""
        self._write_gaze()
        if last:
            self._bytes += [stream.footer() for stream in self.streams.values()]
        chunks, self._bytes = self._bytes, []
        return b"".join(chunks)

    def _follow_clock(self, time: float, jump: float) -> None:
        if abs(jump) > _NEW_CLOCK:
            self._write_gaze()
            self._shift += jump
            self.add_note(time, f"new clock: stamps are the tracker's {self._shift:+.6f} s")

    def _write_gaze(self) -> None:
        if not self._gaze:
            return
        chunks, self._gaze = self._gaze, []
        time = np.concatenate([chunk.time for chunk in chunks]) + self._shift
        samples = np.concatenate([chunk.samples for chunk in chunks])
        stream = self._stream("gaze", self._gaze_info)
        self._bytes.append(stream.numbers(time, samples))
        written = self._pair[0] if self._pair else math.inf
        if abs(time[-1] - written) >= _OFFSET_EVERY:
            self._pair = (float(time[-1]), chunks[-1].lsl_offset - self._shift)
            self._bytes += [stream.clock_offset(*self._pair) for stream in self.streams.values()]

    def _gaze_info(self, name: str, _: str) -> pylsl.StreamInfo:
        source = self.source
        about = {**self._about, "description": source.description if source else None}
        tracker = source.tracker if source else Tracker()
        return gaze_info(f"streamgaze_{name}", self._id, tracker, streamgaze=about)

    def _stream(self, name: str, describe: _Describe, kind: str = "") -> xdf.StreamWriter:
        key = kind + name
        if key not in self.streams:
            stream = self.streams[key] = xdf.StreamWriter(next(self._ids))
            self._bytes.append(stream.header(describe(name, self._id + key).as_xml()))
            if self._pair:
                self._bytes.append(stream.clock_offset(*self._pair))
        return self.streams[key]


def _marker_info(name: str, source_id: str) -> pylsl.StreamInfo:
    return stream_info(name, "Markers", 1, "string", source_id, {})
