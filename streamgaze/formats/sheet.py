"""Delimited text as people and trackers save it: any separator, decimal mark, title or gaps."""

import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from streamgaze.devices.channels import plain, split_unit
from streamgaze.errors import StreamgazeError
from streamgaze.formats import cells, dates
from streamgaze.formats.cells import WINDOWS_NAN, split
from streamgaze.formats.pieces import map_pieces, open_bytes

if TYPE_CHECKING:
    import pandas as pd

HEAD_CHARACTERS = 2**17
HEAD_LINES = 200
"""The header has to lie this near the start."""
SEPARATORS = ("\t", ";", ",", "|", " ")
NOT_UTF8 = "is not UTF-8 text. Save it as 'CSV UTF-8'."

_VECTOR_NAME = re.compile(r"(forward|direction|area|gaze|point)\W*$", re.IGNORECASE)
_SUMMARY = re.compile(rb'[\s,;|"]*(grand )?(totals?|summe|sum|mean|average)\b', re.IGNORECASE)

Cells = dict[Any, Any]


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with open_bytes(path) as file:
        yield io.TextIOWrapper(file, "utf-8-sig", "replace")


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

    @cached_property
    def index(self) -> dict[str, int]:
        """Column numbers by name, without case, spaces or punctuation."""
        return {plain(name): number for number, name in reversed(list(enumerate(self.names)))}

    @cached_property
    def first_rows(self) -> list[list[str]]:
        """The cells of a dozen rows from near the top."""
        lines = self.lines[self.top + 1 :]
        return [split(line, self.separator) for line in lines[:: len(lines) // 12 + 1]]

    def cells(self, column: int) -> list[str]:
        """A column's cells in ``first_rows``."""
        return [row[column] for row in self.first_rows if column < len(row)]

    @cached_property
    def parts(self) -> list[tuple[int, int]]:
        """For each number in cells such as (x, y): its column, and its place in the cell."""
        lines = self.lines[self.top + 1 :]
        vectors = [n for n, name in enumerate(self.names) if _VECTOR_NAME.search(name)]
        if any(mark in line for line in lines[:20] for mark in "(["):
            vectors = list(range(len(self.names)))
        texts = {column: list(filter(str.strip, self.cells(column))) for column in vectors}
        return [
            (column, place)
            for column, found in texts.items()
            if any(map(cells.is_tuple, found))
            or (not found and _VECTOR_NAME.search(self.names[column]))
            for place in range(3)
        ]

    @cached_property
    def fields(self) -> list[str]:
        """The names, then one for each of ``parts``: ``gaze`` gives ``gaze_x`` and so on."""
        named = []
        for column, place in self.parts:
            stem = split_unit(name := self.names[column])[0]
            named.append(f"{stem}_{'xyz'[place]}{name.removeprefix(stem)}")
        return self.names + named

    def place(self, field: int) -> tuple[int, int | None]:
        """The column of one of ``fields``, and the place in its cell if it is a part."""
        return (field, None) if field < len(self.names) else self.parts[field - len(self.names)]

    def is_there(self, field: int) -> bool:
        """Whether one of ``fields`` is a column, or a part of cells that were seen."""
        column, place = self.place(field)
        return place is None or any(map(cells.is_tuple, self.cells(column)))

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
    every_row: bool = False
    """Keep rows with no number, where only their count gives the time."""
    coded: bool = False
    """Give the texts as pandas Categoricals, which are quick to compare."""
    flags: Collection[Any] = ()
    """Keys of numbers that may be words, such as True or Invalid."""
    dates: Collection[Any] = ()
    """Keys of numbers that are dates or times of day, to be given as seconds."""


class _Fault(Exception):
    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


_LONG_ROW = (
    " has more cells than the header. If commas are both the separator and the decimal mark, "
    "save the table with semicolons or tabs."
)


def _without_summary(piece: bytes) -> bytes:
    """Less a last row of totals, as a spreadsheet's user adds it."""
    tail = piece[-(2**15) :]
    *_, before, last = b"", b"", *tail.rstrip().splitlines()
    if _SUMMARY.match(last) and not _SUMMARY.match(before):
        return piece[: len(piece) - len(tail) + tail.rindex(last)]
    return piece


class _Parser:
    """Parses any piece of a sheet's rows in the manner that its first rows show."""

    def __init__(self, sheet: Sheet, columns: Columns) -> None:
        self._names, self._separator, self._columns = sheet.names, sheet.separator, columns
        lines = sheet.lines[sheet.top + 1 :]
        widest = max(lines, key=lambda line: line.count(sheet.separator), default="")
        width = max(len(sheet.names), len(split(widest, sheet.separator)))
        self._header = f"{sheet.separator.join(map(str, range(width)))}\n".encode()
        self._spare = [str(column) for column in range(len(sheet.names), width) if columns.strict]
        self._places = {key: sheet.place(field) for key, field in columns.numbers.items()}
        worded = {
            str(column)
            for key, (column, place) in self._places.items()
            if place is not None or key in columns.dates
        }
        self._parted = {str(column) for column, place in self._places.values() if place is not None}
        plainly = {column for column, _ in self._places.values() if str(column) not in worded}
        numbers, texts = [*map(str, plainly)], [*map(str, columns.texts.values())]
        flags = {self._places[key][0] for key in columns.flags}
        words = [
            str(column) for column in flags if not all(map(cells.is_value, sheet.cells(column)))
        ]
        sample = " ".join(cell for column in plainly for cell in sheet.cells(column))
        points, commas = (len(re.findall(rf"[{mark}]\d+(?![\d.,])", sample)) for mark in ".,")
        self._decimal = "," if commas > points else "." if points else None
        # The commonest marks for missing. Others are found too, but cell by cell.
        missing = ["", ".", "-", "nan", "NaN", "NA", "n/a", "#N/A", *WINDOWS_NAN]
        self._options = {
            "sep": r"\s+" if sheet.separator == " " else sheet.separator,
            "decimal": self._decimal or ".",
            "usecols": None if columns.strict else list({*numbers, *texts, *worded}),
            "index_col": None if columns.strict else False,
            "dtype": dict.fromkeys(texts, object if columns.unique else "category")
            | dict.fromkeys(words, "category")
            | dict.fromkeys(worded, object)
            | dict.fromkeys(self._parted, cells.TUPLE_TYPE),
            "na_values": dict.fromkeys([*numbers, *worded], missing)
            | dict.fromkeys(self._spare, cells.MISSING),
            "keep_default_na": False,
            "skipinitialspace": any(f"{sheet.separator} " in line for line in lines),
            "comment": "#" if columns.remarks else None,
            "skip_blank_lines": False,
            "low_memory": False,
        }

    def parse(self, piece: bytes) -> tuple[Cells, int]:
        frame = self._frame(_without_summary(self._whole_rows(piece)))
        block, faults = {}, {}
        parts = {int(column): cells.tuples(frame[column]) for column in self._parted}
        for key, (column, place) in self._places.items():
            texts = frame[str(column)] if place is None else parts[column].iloc[:, place]
            if key in self._columns.dates:
                block[key] = dates.seconds(texts)
                faults[column] = np.flatnonzero(np.isnan(block[key]) & texts.notna())
            else:
                flag = key in self._columns.flags
                block[key], faults[column] = cells.floats(texts, self._decimal, flag=flag)
        data = np.zeros(len(frame), bool)
        for values in block.values():
            if not data.all():
                data |= ~np.isnan(values)
        if not self._columns.strict:  # a maker's flag may have words that mean neither
            for key in self._columns.flags:
                faults.pop(self._places[key][0], None)
        for column, rows in () if self._columns.remarks else faults.items():
            for row in rows[data[rows]]:
                raise _Fault(
                    row,
                    f": {str(frame[str(column)].iloc[row])[:40]!r} in column "
                    f"{self._names[column]!r} is not a plain number. Write it like the others, or "
                    "leave the cell empty.",
                )
        convert = cells.codes if self._columns.coded else cells.strings
        block |= {key: convert(frame[str(column)]) for key, column in self._columns.texts.items()}
        data |= self._columns.every_row
        return block if data.all() else {key: v[data] for key, v in block.items()}, len(frame)

    def _whole_rows(self, piece: bytes) -> bytes:
        """Less a last row that stops short, as when its writer was killed."""
        if piece.endswith((b"\n", b"\r")):
            return piece
        *_, before, last = b"", self._header, *piece[-(2**15) :].splitlines()
        counts = [
            len(split(row.decode(errors="replace"), self._separator)) for row in (last, before)
        ]
        return piece[: -len(last)] if counts[0] < min(counts[1], len(self._names)) else piece

    def _frame(self, piece: bytes) -> "pd.DataFrame":
        import pandas as pd

        errors = "strict" if piece.isascii() else "replace"  # the same, but the first is quicker
        try:
            text = io.BytesIO(self._header + piece)
            frame = cells.read_csv(text, encoding_errors=errors, **self._options)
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
