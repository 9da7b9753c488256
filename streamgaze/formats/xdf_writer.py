"""XDF chunks as bytes."""

import struct
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

import numpy as np

from streamgaze.formats.xdf_chunks import (
    BOUNDARY,
    BOUNDARY_MARK,
    CLOCK_OFFSET,
    FILE_HEADER,
    FOOTER,
    MAGIC,
    SAMPLES,
    STREAM_HEADER,
)
from streamgaze.gaze import Floats

_HAS_STAMP = 8


def _sized(size: int) -> bytes:
    return struct.pack("<BB", 1, size) if size < 256 else struct.pack("<BI", 4, size)


def _chunk(tag: int, content: bytes) -> bytes:
    return _sized(len(content) + 2) + struct.pack("<H", tag) + content


def _xml(
    fields: Mapping[str, object], offsets: Sequence[tuple[float, float]] | None = None
) -> bytes:
    info = ElementTree.Element("info")
    for name, value in fields.items():
        ElementTree.SubElement(info, name).text = str(value)
    if offsets is not None:
        listed = ElementTree.SubElement(info, "clock_offsets")
        for pair in offsets:
            offset = ElementTree.SubElement(listed, "offset")
            for name, number in zip(("time", "value"), pair):
                ElementTree.SubElement(offset, name).text = str(float(number))
    return ElementTree.tostring(info, xml_declaration=True)


def file_header(fields: Mapping[str, object]) -> bytes:
    return MAGIC + _chunk(FILE_HEADER, _xml({"version": "1.0", **fields}))


def boundary() -> bytes:
    """A point from which readers recover after damage."""
    return _chunk(BOUNDARY, BOUNDARY_MARK)


class StreamWriter:
    """Makes the chunks of one stream, and keeps the counts for its footer."""

    def __init__(self, number: int) -> None:
        self._id = struct.pack("<I", number)
        self._count = 0
        self._first = self._last = 0.0
        self._offsets: list[tuple[float, float]] = []

    def header(self, xml: str) -> bytes:
        return _chunk(STREAM_HEADER, self._id + xml.encode())

    def numbers(self, time: Floats, values: Floats) -> bytes:
        layout = [("mark", "u1"), ("time", "<f8"), ("values", "<f8", values.shape[1:])]
        rows = np.empty(len(time), layout)
        rows["mark"], rows["time"], rows["values"] = _HAS_STAMP, time, values
        return self._samples(time[0], time[-1], len(time), rows.tobytes())

    def strings(self, time: float, values: Sequence[str]) -> bytes:
        encoded = (value.encode(errors="replace") for value in values)
        row = struct.pack("<Bd", _HAS_STAMP, time) + b"".join(_sized(len(v)) + v for v in encoded)
        return self._samples(time, time, 1, row)

    def clock_offset(self, time: float, offset: float) -> bytes:
        """At ``time`` on the stream's clock, the recorder's clock read ``time + offset``."""
        self._offsets.append((time, offset))
        return _chunk(CLOCK_OFFSET, self._id + struct.pack("<dd", time, offset))

    def footer(self) -> bytes:
        stamps = {"first_timestamp": self._first, "last_timestamp": self._last}
        xml = _xml({**stamps, "sample_count": self._count}, self._offsets)
        return _chunk(FOOTER, self._id + xml)

    def _samples(self, first: float, last: float, count: int, rows: bytes) -> bytes:
        if not self._count:
            self._first = float(first)
        self._last = float(last)
        self._count += count
        return _chunk(SAMPLES, self._id + _sized(count) + rows)
