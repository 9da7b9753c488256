"""One wearer's streams in a recording."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

import numpy as np

from streamgaze.formats import recorded
from streamgaze.formats import xdf_writer as xdf
from streamgaze.gaze import CHANNELS, Entry, Floats, Marker, Tracker
from streamgaze.live.outputs.streams import Attention, StreamHeader, gaze_header
from streamgaze.text import printable

if TYPE_CHECKING:
    from streamgaze.sources import Chunk, Source

_OFFSET_EVERY = 5.0


class WearerStreams:
    """Turns what one source gave into XDF chunks.

    Stamps are on the run's clock, with offsets to the LSL clock beside them. The journal alone is
    on the LSL clock, since it begins before the first sample.
    """

    def __init__(
        self, number: int, ids: Iterator[int], attention: Attention, about: Mapping[str, Any]
    ) -> None:
        self.source: Source | None = None
        self.attention = attention
        self.has_data = False
        """Whether anything came from the tracker or the experiment."""
        self._id = f"{recorded.PREFIX}{number}:"
        self._ids, self._about = ids, about
        self._streams: dict[str, xdf.StreamWriter] = {}
        self._journal: xdf.StreamWriter | None = None
        self._bytes: list[bytes] = []
        self._gaze: list[Chunk] = []
        self._unread = ("", 0)  # the header of the rows that could not be read, and its number
        self._latest: tuple[float, float] | None = None  # a time and its offset
        self._written: tuple[float, float] | None = None  # the last of those in the file

    def add_chunk(self, chunk: Chunk) -> None:
        if len(chunk.stamps):
            self.has_data, self._latest = True, (float(chunk.stamps[-1]), chunk.lsl_offset)
        if len(chunk.time):
            self._gaze.append(chunk)
        if chunk.unread:
            self._add_unread(chunk.unread.header, chunk.unread.time, chunk.unread.rows)
        if chunk.rejected:
            self._add_rejected(*chunk.rejected, chunk.shift)
        for marker in chunk.markers:
            self._latest = self._latest or (marker.time, chunk.lsl_offset)
            self.add_marker(marker)

    def add_marker(self, marker: Marker) -> None:
        self.has_data = True
        name = str(marker.stream or "markers")
        stream = self._stream(f"markers:{name}", lambda key: _text_header(name, "Markers", key))
        self._bytes.append(stream.strings(marker.time, [str(marker.label)]))

    def add_note(self, time: float, text: str) -> None:
        if self.has_data:  # until then there is no clock
            self.add_marker(Marker(time, text, recorded.NOTES))

    def add_entry(self, now: float, entry: Entry) -> None:
        if self._journal is None:
            self._journal = xdf.StreamWriter(next(self._ids))
            info = _text_header(recorded.JOURNAL, "Journal", self._id + recorded.JOURNAL)
            self._bytes += [self._journal.header(info.as_xml()), self._journal.clock_offset(now, 0)]
        self._bytes.append(self._journal.strings(now, [recorded.as_line(entry)]))

    def add_prediction(self, time: float, row: list[float]) -> None:
        if self.has_data:
            name = recorded.ATTENTION
            stream = self._stream(name, lambda key: self.attention.prediction_header(name, key))
            self._bytes.append(stream.numbers(np.array([time]), np.array([row])))

    def add_change(self, time: float, state: str, name: str = "streamgaze_markers") -> None:
        stream = self._stream(name, lambda key: self.attention.change_header(name, key))
        self._bytes.append(stream.strings(time, [state]))

    def take(self, last: bool) -> bytes:
        """The chunks made since the last call, and with ``last`` the footers."""
        if self._gaze:
            chunks, self._gaze = self._gaze, []
            time = np.concatenate([chunk.time for chunk in chunks])
            samples = np.concatenate([chunk.samples for chunk in chunks])
            self._bytes.append(self._stream("", self._gaze_header).numbers(time, samples))
        since = self._latest[0] - self._written[0] if self._latest and self._written else math.inf
        if self._latest and since >= (1.0 if last else _OFFSET_EVERY):
            self._written = pair = self._latest
            self._bytes += [stream.clock_offset(*pair) for stream in self._streams.values()]
        if last:
            streams = filter(None, [*self._streams.values(), self._journal])
            self._bytes += [stream.footer() for stream in streams]
        pieces, self._bytes = self._bytes, []
        return b"".join(pieces)

    def _add_unread(self, header: str, time: Floats, rows: Floats) -> None:
        if header != self._unread[0]:
            self._unread = (header, self._unread[1] + 1)
        key = f"{recorded.UNREAD}{self._unread[1]}"
        stream = self._stream(key, lambda key: _as_recorded(header, key, self._about))
        self._bytes.append(stream.numbers(time, rows))

    def _add_rejected(self, stamps: Floats, values: Floats, shift: float) -> None:
        width = values.shape[1]
        labels = CHANNELS if width == len(CHANNELS) else [f"value_{k}" for k in range(width)]
        desc = {"channels": {"channel": [{"label": label} for label in (*labels, "stamp")]}}

        def describe(key: str) -> StreamHeader:
            return StreamHeader("streamgaze_rejected", "Rejected", width + 1, "double64", key, desc)

        time = np.where(np.isfinite(stamps), stamps + shift, (self._latest or (0.0,))[0])
        stream = self._stream(f"rejected:{width}", describe)
        self._bytes.append(stream.numbers(time, np.column_stack([values, stamps])))

    def _gaze_header(self, source_id: str) -> StreamHeader:
        source = self.source
        about = {**self._about, "description": source.description if source else None}
        tracker = source.tracker if source else Tracker()
        return gaze_header("streamgaze_gaze", source_id, tracker, streamgaze=about)

    def _stream(self, key: str, describe: Callable[[str], StreamHeader | str]) -> xdf.StreamWriter:
        """The stream whose source id ends in ``key``, begun at its first use."""
        if key not in self._streams:
            info = describe(self._id + key)
            stream = self._streams[key] = xdf.StreamWriter(next(self._ids))
            self._bytes.append(stream.header(info if isinstance(info, str) else info.as_xml()))
            if self._written:
                self._bytes.append(stream.clock_offset(*self._written))
        return self._streams[key]


def _text_header(name: str, kind: str, source_id: str) -> StreamHeader:
    return StreamHeader(name, kind, 1, "string", source_id, {})


def _as_recorded(header: str, source_id: str, about: Mapping[str, Any]) -> str:
    """A tracker's own description, which claims no more than the tracker did."""
    info = ElementTree.fromstring(header)
    own = {"type": "Gaze", "channel_format": "double64", "nominal_srate": 0, "source_id": source_id}
    for name, value in own.items():
        next(info.iter(name)).text = str(value)
    noted = ElementTree.SubElement(next(info.iter("desc")), "streamgaze")
    for name, value in about.items():
        ElementTree.SubElement(noted, name).text = printable(str(value))
    return ElementTree.tostring(info, "unicode")
