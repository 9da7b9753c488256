"""Delimited text as people and trackers save it: any separator, decimal mark, title or gaps."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from streamgaze.devices.channels import plain
from streamgaze.errors import StreamgazeError
from streamgaze.formats.cells import MISSING, floats, read_csv, split, strings
from streamgaze.formats.pieces import map_pieces

if TYPE_CHECKING:
    import pandas as pd

HEAD_CHARACTERS = 2**17
HEAD_LINES = 200
"""The header has to lie this near the start."""
SEPARATORS = ("\t", ";", ",", "|", " ")
NOT_UTF8 = "is not UTF-8 text. Save it as 'CSV UTF-8'."

Cells = dict[Any, Any]


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def head(path: Path) -> list[str]:
    """The first lines of a file."""
    with open_text(path) as file:
        return file.read(HEAD_CHARACTERS).split("\n", HEAD_LINES)[:HEAD_LINES]


@dataclass
class Sheet:
    """A table in a text file, whose header is line ``top``, counting from 0."""

    path: Path
    lines: list[str]
    top: int
    separator: str
    names: list[str]

    @classmethod
    def candidates(cls, path: Path, lines: list[str], holding: str = "") -> Iterator["Sheet"]:
        """Each way of taking one of ``lines`` as the header, from the top."""
        for top, line in enumerate(lines):
            marks = [mark for mark in SEPARATORS if mark in line and holding in line.lower()]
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

    @cached_property
    def index(self) -> dict[str, int]:
        """Column numbers by name, without case, spaces or punctuation."""
        return {plain(name): number for number, name in reversed(list(enumerate(self.names)))}

    def has(self, *names: str) -> bool:
        return all(plain(name) in self.index for name in names)

    def locate(self, choices: Mapping[Any, str | Sequence[str]]) -> dict[Any, int]:
        """For each key, the number of the first of its names that the table has."""
        found: dict[Any, int] = {}
        for key, names in choices.items():
            for name in [names] if isinstance(names, str) else names:
                if plain(name) in self.index:
                    found.setdefault(key, self.index[plain(name)])
        return found

    def read(self, numbers: Mapping[Any, int], texts: Mapping[Any, int] = {}) -> Cells:
        """Whole columns by key: floats for ``numbers``, and objects for ``texts``."""
        blocks = list(self.blocks(Columns(numbers, texts)))
        if len(blocks) == 1:
            return blocks[0]
        return {key: np.concatenate([[], *(b[key] for b in blocks)]) for key in [*numbers, *texts]}

    def blocks(self, columns: "Columns") -> Iterator[Cells]:
        """The columns, some rows at a time. Rows with no number, such as comments, are left out."""
        line = self.top + 2
        try:
            for block, rows in map_pieces(self.path, self.top + 1, _Parser(self, columns).parse):
                yield block
                line += rows
        except _Fault as fault:
            raise StreamgazeError(f"line {line + fault.row}{fault}") from None


@dataclass
class Columns:
    """Which columns to read, as their numbers by any key, and how."""

    numbers: Mapping[Any, int]
    texts: Mapping[Any, int]
    strict: bool = False
    """Refuse rows that are longer than the header."""
    remarks: bool = False
    """Text may stand among the numbers. It counts as missing."""
    unique: bool = False
    """The texts hardly repeat, so sharing them would only cost time."""


class _Fault(Exception):
    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


_LONG_ROW = (
    " has more cells than the header. If commas are both the separator and the decimal mark, "
    "save the table with semicolons or tabs."
)


class _Parser:
    """Parses any piece of a sheet's rows in the manner that its first rows show."""

    def __init__(self, sheet: Sheet, columns: Columns) -> None:
        self._names, self._separator, self._columns = sheet.names, sheet.separator, columns
        lines = sheet.lines[sheet.top + 1 :]
        widest = max(lines, key=lambda line: line.count(sheet.separator), default="")
        width = max(len(sheet.names), len(split(widest, sheet.separator)))
        self._header = f"{sheet.separator.join(map(str, range(width)))}\n".encode()
        self._spare = [str(column) for column in range(len(sheet.names), width) if columns.strict]
        numbers, texts = ([*map(str, some.values())] for some in (columns.numbers, columns.texts))
        rows = [split(line, sheet.separator) for line in lines[:: len(lines) // 12 + 1]]
        cells = " ".join(row[c] for row in rows for c in columns.numbers.values() if c < len(row))
        points, commas = (len(re.findall(rf"[{mark}]\d+(?![\d.,])", cells)) for mark in ".,")
        self._decimal = "," if commas > points else "." if points else None
        missing = [*MISSING, *map(str.upper, MISSING), "NaN", "None"]
        self._options = {
            "sep": r"\s+" if sheet.separator == " " else sheet.separator,
            "decimal": self._decimal or ".",
            "usecols": None if columns.strict else list({*numbers, *texts}),
            "index_col": None if columns.strict else False,
            "dtype": dict.fromkeys(texts, object if columns.unique else "category"),
            "na_values": dict.fromkeys(numbers + self._spare, missing),
            "keep_default_na": False,
            "skipinitialspace": any(f"{sheet.separator} " in line for line in lines),
            "comment": "#" if columns.remarks else None,
            "skip_blank_lines": False,
            "encoding_errors": "replace",
            "low_memory": False,
        }

    def parse(self, piece: bytes) -> tuple[Cells, int]:
        frame = self._frame(self._whole_rows(piece))
        block, faults = {}, {}
        for key, column in self._columns.numbers.items():
            block[key], faults[column] = floats(frame[str(column)], self._decimal)
        data = np.zeros(len(frame), bool)
        for values in block.values():
            if not data.all():
                data |= ~np.isnan(values)
        for column, rows in () if self._columns.remarks else faults.items():
            for row in rows[data[rows]]:
                raise _Fault(
                    row,
                    f": {str(frame[str(column)].iloc[row])[:40]!r} in column "
                    f"{self._names[column]!r} is not a plain number. Write it like the others, or "
                    "leave the cell empty.",
                )
        block |= {key: strings(frame[str(column)]) for key, column in self._columns.texts.items()}
        return block if data.all() else {key: v[data] for key, v in block.items()}, len(frame)

    def _whole_rows(self, piece: bytes) -> bytes:
        """Less a last row that stops short, as when its writer was killed."""
        if piece.endswith((b"\n", b"\r")):
            return piece
        *_, before, last = b"", self._header, *piece[-(2**15) :].splitlines()
        cells = [
            len(split(row.decode(errors="replace"), self._separator)) for row in (last, before)
        ]
        return piece[: -len(last)] if cells[0] < min(cells[1], len(self._names)) else piece

    def _frame(self, piece: bytes) -> "pd.DataFrame":
        import pandas as pd

        try:
            frame = read_csv(io.BytesIO(self._header + piece), **self._options)
        except (ValueError, IndexError) as error:
            if long := re.search(r"fields in line (\d+)", str(error)):
                raise _Fault(int(long[1]) - 2, _LONG_ROW) from None
            raise _Fault(0, " or a later one is irregular. Look for an unclosed quote.") from None
        if not isinstance(frame.index, pd.RangeIndex):  # pandas took surplus cells for an index
            raise _Fault(0, _LONG_ROW)
        for column in self._spare:
            if (row := frame[column].first_valid_index()) is not None:
                raise _Fault(row, _LONG_ROW)
        return frame
