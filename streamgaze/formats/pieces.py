"""Work through a long text file, gzipped or not, in pieces of whole lines, on several cores."""

import codecs
import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

import numpy as np

from streamgaze.devices.mapped import WORKERS
from streamgaze.errors import StreamgazeError
from streamgaze.threads import map_ahead

PIECE_BYTES = (2**21, 2**22)
"""The least that is worth a thread, and the most that is held as text."""
GZIP = b"\x1f\x8b"
_LINES_A_CELL = 100

Result = TypeVar("Result")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """A file's content, unpacked if it is gzipped."""
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == GZIP else file  # type: ignore[misc]
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise StreamgazeError(
                f"{path.name} is cut off or damaged. Copy it again, or unpack what is left with "
                "gzip -dc."
            ) from None


def decoded(data: bytes) -> str:
    return data.decode(errors="replace")


def _piece(file: IO[bytes], size: int) -> bytes:
    piece, more = file.read(size), [file.readline()]
    quotes = more[0].count(b'"')
    if b'"' in piece:
        quotes += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord('"')))
    while quotes % 2 and len(more) < _LINES_A_CELL:  # inside a quoted cell with line breaks
        more.append(file.readline())
        quotes += more[-1].count(b'"')
    return b"".join([piece, *more])


def map_pieces(path: Path, skip: int, work: Callable[[bytes], Result]) -> Iterator[Result]:
    """``work`` on each piece after the first ``skip`` lines, in order."""
    total = path.stat().st_size
    size = min(max(total // WORKERS, PIECE_BYTES[0]), PIECE_BYTES[1])
    with open_bytes(path) as file:
        start = rb"(?:%b)?(?:[^\r\n]*(?:\r\n?|\n|$)){%d}" % (codecs.BOM_UTF8, skip)
        skipped = re.match(start, file.read(2**20))
        file.seek(skipped.end() if skipped else 0)
        if total <= size and not isinstance(file, gzip.GzipFile):
            yield work(file.read())
            return
        yield from map_ahead(work, iter(lambda: _piece(file, size), b""), WORKERS)
