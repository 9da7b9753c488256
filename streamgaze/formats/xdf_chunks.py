"""Find the intact chunks of an XDF file.

pyxdf trusts every length it reads, so a file that was cut off or damaged can crash it, stall it, or
come back with a made-up last sample. It is therefore shown only chunks that passed here.
"""

import io
import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from streamgaze.devices.streams import Stream

MAGIC = b"XDF:"
FILE_HEADER, STREAM_HEADER, SAMPLES, CLOCK_OFFSET, BOUNDARY, FOOTER = range(1, 7)
"""The tags of chunks."""
BOUNDARY_MARK = bytes.fromhex("43A546DCCBF5410FB30ED5467383CBE4")
_WIDTHS = {"double64": 8, "int64": 8, "float32": 4, "int32": 4, "int16": 2, "int8": 1, "string": 2}
_MAX_HEADER = 2**24

ByteRange = tuple[int, int]


@dataclass
class Located:
    """One stream, and where its header and samples lie in the file."""

    stream: Stream
    spans: list[ByteRange]
    offsets: list[tuple[float, float]] = field(default_factory=list)
    """When, on the stream's clock, what had to be added to reach the recorder's."""


def _varlen(data: bytes, at: int) -> tuple[int, int]:
    width = data[at]
    if width not in (1, 4, 8) or at + width >= len(data):
        raise ValueError("not a length")
    return int.from_bytes(data[at + 1 : at + 1 + width], "little"), at + 1 + width


def scan(file: BinaryIO) -> tuple[dict[int, Located], int]:
    """The streams by id, and how many bytes were unreadable."""
    size = file.seek(0, io.SEEK_END)
    entries: dict[int, Located] = {}
    start, lost = len(MAGIC), 0
    while start < size:
        try:
            start = _take(file, start, size, entries)
        except (ValueError, LookupError, struct.error):
            resume = _after_boundary(file, start) or size
            start, lost = resume, lost + resume - start
    return entries, lost


def date_of(file: BinaryIO) -> str | None:
    """The ``datetime`` in the file's header, which comes first."""
    file.seek(0)
    header = file.read(2**16).partition(b"</info>")[0]
    found = re.search(rb"<datetime>\s*(\d[ -;A-Z]{7,39})</datetime>", header)
    return found[1].decode() if found else None


def _take(file: BinaryIO, start: int, size: int, entries: dict[int, Located]) -> int:
    """Note the chunk at ``start`` and return its end."""
    file.seek(start)
    data = file.read(32)
    length, at = _varlen(data, 0)
    end, tag = start + at + length, struct.unpack_from("<H", data, at)[0]
    if end > size or length < 2 or not 1 <= tag < 256:
        raise ValueError("not a chunk")
    if tag not in (STREAM_HEADER, SAMPLES, CLOCK_OFFSET):
        return end
    (number,) = struct.unpack_from("<I", data, at + 2)
    if tag == CLOCK_OFFSET:
        entries[number].offsets.append(struct.unpack_from("<dd", data, at + 6))
    elif tag == SAMPLES:
        count, first = _varlen(data, at + 6)
        stream = entries[number].stream
        stamps = end - start - first - count * (1 + stream.count * _WIDTHS[stream.format])
        if stamps < 0 or (stream.format != "string" and (stamps % 8 or stamps > count * 8)):
            raise ValueError("samples that do not fill their chunk")
        entries[number].spans += [(start, end)] if count else []
    else:
        file.seek(start + at + 6)
        xml = file.read(min(max(length - 6, 0), _MAX_HEADER)).decode(errors="replace")
        entry = entries.setdefault(number, Located(Stream.from_xml(xml), [(start, end)]))
        entry.stream.number = str(number)
    return end


def _after_boundary(file: BinaryIO, start: int) -> int | None:
    while True:
        file.seek(start)
        block = file.read(2**16)
        if (found := block.find(BOUNDARY_MARK)) >= 0:
            return start + found + len(BOUNDARY_MARK)
        if len(block) < 2**16:
            return None
        start += len(block) - len(BOUNDARY_MARK)


class Excerpt(io.RawIOBase):
    """An XDF file that holds only some chunks of another."""

    def __init__(self, file: BinaryIO, spans: Iterable[ByteRange]) -> None:
        self._file, self._position = file, 0
        self._spans = [*sorted(spans, reverse=True), (0, len(MAGIC))]

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if not self._spans:
            return 0
        start, end = self._spans.pop()
        while self._spans and self._spans[-1][0] == end:
            end = self._spans.pop()[1]
        self._file.seek(start)
        data = self._file.read(min(len(buffer), end - start))
        if data and start + len(data) < end:
            self._spans.append((start + len(data), end))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
