"""Work through a long text file in pieces of whole lines, on several cores."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

from streamgaze.threads import map_ahead

PIECE_BYTES = (2**21, 2**22)
"""The least that is worth a thread, and the most that is held as text."""
_WORKERS = min(4, os.cpu_count() or 1)
_LINES_A_CELL = 100

Result = TypeVar("Result")


def _piece(file: BinaryIO, size: int) -> bytes:
    piece = file.read(size) + file.readline()
    quotes = piece.count(b'"') if b'"' in piece else 0
    more: list[bytes] = []
    while quotes % 2 and len(more) < _LINES_A_CELL:  # inside a quoted cell with line breaks
        more.append(file.readline())
        quotes += more[-1].count(b'"')
    return piece + b"".join(more)


def map_pieces(path: Path, skip: int, work: Callable[[bytes], Result]) -> Iterator[Result]:
    """``work`` on each piece after the first ``skip`` lines, in order."""
    total = path.stat().st_size
    size = min(max(total // _WORKERS, PIECE_BYTES[0]), PIECE_BYTES[1])
    with path.open("rb") as file:
        skipped = re.match(rb"(?:[^\r\n]*(?:\r\n?|\n|$)){%d}" % skip, file.read(2**20))
        file.seek(skipped.end() if skipped else 0)
        if total <= size:
            yield work(file.read())
            return
        yield from map_ahead(work, iter(lambda: _piece(file, size), b""), _WORKERS)
