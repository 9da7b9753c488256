"""Delimited text as people and trackers save it: any separator, decimal mark, title or gaps."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from streamgaze.devices.channels import plain
from streamgaze.errors import StreamgazeError
from streamgaze.formats.assembly import Shelf
from streamgaze.formats.cells import split
from streamgaze.formats.header import Header
from streamgaze.formats.parsing import Cells, ColumnRequest, Parser, RowFault
from streamgaze.formats.pieces import map_pieces, open_bytes

HEAD_CHARACTERS = 2**17
HEAD_LINES = 200
"""The header has to lie this near the start."""
SEPARATORS = ("\t", ";", ",", "|", " ")
NOT_UTF8 = "is not UTF-8 text. Save it as 'CSV UTF-8'."


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with open_bytes(path) as file:
        yield io.TextIOWrapper(file, "utf-8-sig", "replace")


def head(path: Path) -> list[str]:
    """The first lines of a file."""
    with open_text(path) as file:
        return file.read(HEAD_CHARACTERS).split("\n", HEAD_LINES)[:HEAD_LINES]


def joined(blocks: Iterable[Cells], keys: Sequence[Any]) -> Cells:
    """Blocks of rows as whole columns."""
    blocks = list(blocks)
    if len(blocks) == 1:
        return blocks[0]
    return {key: np.concatenate([[], *(block[key] for block in blocks)]) for key in keys}


class Sheet(Header):
    """A table in a text file: finding its header, and reading its columns."""

    @classmethod
    def candidates(cls, path: Path, lines: list[str], holding: str = "") -> Iterator["Sheet"]:
        """Each way of taking one of ``lines`` as the header, from the top."""
        for top, line in enumerate(lines):
            marks = [mark for mark in SEPARATORS if mark in line and holding in line.lower()]
            if " " in marks and any(line.count(mark) > 2 for mark in SEPARATORS[1:-1]):
                marks.remove(" ")  # those are the spaces within its names
            for separator in sorted(marks, key=lambda mark: (mark == " ", -line.count(mark))):
                names = [name.strip() for name in split(line.lstrip("#"), separator)]
                if any(names):
                    yield cls(path, lines, top, separator, names)

    @classmethod
    def find(cls, path: Path, *needed: str) -> "Sheet | None":
        """The table with these columns, if the file exists and has one."""
        lines = head(path) if path.is_file() else []
        sheets = cls.candidates(path, lines, holding=plain(needed[0])[:4])
        return next((sheet for sheet in sheets if sheet.has(*needed)), None)

    def read(self, numbers: Mapping[Any, int], texts: Mapping[Any, int] = {}) -> Cells:
        """Whole columns by key: floats for ``numbers``, and objects for ``texts``."""
        return joined(self.blocks(ColumnRequest(numbers, texts)), [*numbers, *texts])

    def blocks(self, columns: ColumnRequest) -> Iterator[Cells]:
        """The columns, some rows at a time. Rows with no number, such as comments, are left out."""
        line, shelf = self.top + 2, Shelf()
        try:
            for block, rows in map_pieces(self.path, self.top + 1, Parser(self, columns).parse):
                is_first = line == self.top + 2  # and so perhaps the only one
                yield block if is_first else {key: shelf.keep(v) for key, v in block.items()}
                line += rows
        except RowFault as fault:
            raise StreamgazeError(f"line {line + fault.row}{fault}") from None
