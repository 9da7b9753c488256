"""Turn a piece of a table's text into columns of numbers and texts."""

import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from streamgaze.formats import cells, dates
from streamgaze.formats.cells import WINDOWS_NAN, Coded, split
from streamgaze.formats.header import Header

if TYPE_CHECKING:
    import pandas as pd

_SUMMARY = re.compile(rb'[\s,;|"]*(grand )?(totals?|summe|sum|mean|average)\b', re.IGNORECASE)

Cells = dict[Any, Any]


@dataclass
class ColumnRequest:
    """Which columns to read, as their numbers by any key, and how."""

    numbers: Mapping[Any, int]
    texts: Mapping[Any, int] = field(default_factory=dict)
    coded: Mapping[Any, int] = field(default_factory=dict)
    """Texts to be given as ``Coded``, which is quick to compare."""
    raw: Mapping[Any, int] = field(default_factory=dict)
    """Short texts that hardly repeat, to be given as (n, width) characters padded with zeros."""
    strict: bool = False
    """Refuse rows that are longer than the header."""
    remarks: bool = False
    """Text may stand among the numbers. It counts as missing."""
    every_row: bool = False
    """Keep rows with no number, where only their count gives the time."""
    flags: Collection[Any] = ()
    """Keys of numbers that may be words, such as True or Invalid."""
    truth: tuple[float, float] = (1, 0)
    """What those words count as."""
    dates: Collection[Any] = ()
    """Keys of numbers that are dates or times of day, to be given as seconds."""


class RowFault(Exception):
    """What is wrong with a row, counted from the start of its piece."""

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


class Parser:
    """Parses any piece of a sheet's rows in the manner that its first rows show."""

    def __init__(self, sheet: Header, columns: ColumnRequest) -> None:
        self._names, self._separator, self._columns = sheet.names, sheet.separator, columns
        lines, self._loose = sheet.body, sheet.has_loose_vectors
        widest = max(lines, key=lambda line: line.count(sheet.separator), default="")
        width = max(len(sheet.names), len(split(widest, sheet.separator)))
        self._header = f"{sheet.separator.join(map(str, range(width)))}\n".encode()
        self._spare = [str(column) for column in range(len(sheet.names), width) if columns.strict]
        self._places = {key: sheet.place(number) for key, number in columns.numbers.items()}
        worded = {
            str(column)
            for key, (column, place) in self._places.items()
            if place is not None or key in columns.dates
        }
        self._parted = {str(column) for column, place in self._places.values() if place is not None}
        self._fixed = {*self._parted, *map(str, columns.raw.values())}
        lengths = [len(cell) for column in self._fixed for cell in sheet.cells(int(column))]
        self._width = min(max(lengths, default=0) + 6, cells.TUPLE_BYTES)
        plainly = {column for column, _ in self._places.values() if str(column) not in worded}
        numbers, texts = [*map(str, plainly)], [*map(str, columns.texts.values())]
        texts += map(str, columns.coded.values())
        flags = {self._places[key][0] for key in columns.flags}
        words = [
            str(column) for column in flags if not all(map(cells.is_value, sheet.cells(column)))
        ]
        sample = " ".join(cell for column in plainly for cell in sheet.cells(column))
        points, commas = (len(re.findall(rf"[{mark}]\d+(?![\d.,])", sample)) for mark in ".,")
        self._decimal = "," if commas > points else "." if points else None
        # The commonest marks for missing. Others are found too, but cell by cell.
        missing = ["", ".", "-", "nan", "NaN", "NA", "n/a", "#N/A", *WINDOWS_NAN]
        self._types = dict.fromkeys([*texts, *words], "category") | dict.fromkeys(worded, "object")
        self._options = {
            "sep": r"\s+" if sheet.separator == " " else sheet.separator,
            "decimal": self._decimal or ".",
            "usecols": None if columns.strict else list({*numbers, *texts, *worded, *self._fixed}),
            "index_col": None if columns.strict else False,
            "na_values": dict.fromkeys([*numbers, *worded], missing)
            | dict.fromkeys(self._spare, cells.MISSING),
            "keep_default_na": False,
            "skipinitialspace": any(f"{sheet.separator} " in line for line in lines),
            "comment": "#" if columns.remarks else None,
            "skip_blank_lines": False,
            "low_memory": False,
        }

    def parse(self, piece: bytes) -> tuple[Cells, int]:
        piece = cells.join_vectors(piece) if self._loose else piece
        frame, lines = self._with_bytes(_without_summary(self._whole_rows(piece)))
        parts = {int(column): cells.tuples(lines[column]) for column in self._parted}
        block, faults = {}, {}
        for key, (column, place) in self._places.items():
            texts = frame[str(column)] if place is None else parts[column].iloc[:, place]
            if key in self._columns.dates:
                block[key] = dates.seconds(texts)
                faults[column] = np.flatnonzero(np.isnan(block[key]) & texts.notna())
            else:
                truth = self._columns.truth if key in self._columns.flags else None
                block[key], faults[column] = cells.floats(texts, self._decimal, truth)
        data = np.zeros(len(frame), bool)
        for values in block.values():
            if not data.all():
                data |= ~np.isnan(values)
        if not self._columns.strict:  # a maker's flag may have words that mean neither
            for key in self._columns.flags:
                faults.pop(self._places[key][0], None)
        for column, rows in () if self._columns.remarks else faults.items():
            for row in rows[data[rows]]:
                raise RowFault(
                    row,
                    f": {str(frame[str(column)].iloc[row])[:40]!r} in column "
                    f"{self._names[column]!r} is not a plain number. Write it like the others, or "
                    "leave the cell empty.",
                )
        block |= {key: Coded.of(frame[str(n)]).texts() for key, n in self._columns.texts.items()}
        block |= {key: Coded.of(frame[str(n)]) for key, n in self._columns.coded.items()}
        block |= {key: lines[str(n)] for key, n in self._columns.raw.items()}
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

    def _with_bytes(self, piece: bytes) -> tuple["pd.DataFrame", dict[str, Any]]:
        """The cells, and the characters of the columns that are read at a fixed width."""
        frame = self._frame(piece, width := self._width)
        lines = {column: cells.fixed_bytes(frame[column], width) for column in self._fixed}
        if width < cells.TUPLE_BYTES and any(part[:, -1].any() for part in lines.values()):
            self._width = min(width * 3 // 2, cells.TUPLE_BYTES)  # a longer cell than any so far
            return self._with_bytes(piece)
        return frame, lines

    def _frame(self, piece: bytes, width: int) -> "pd.DataFrame":
        import pandas as pd

        errors = "strict" if piece.isascii() else "replace"  # the same, but the first is quicker
        try:
            text = io.BytesIO(self._header + piece)
            types = self._types | dict.fromkeys(self._fixed, f"S{width}")
            frame = cells.read_csv(text, encoding_errors=errors, dtype=types, **self._options)
        except (ValueError, IndexError) as error:
            if long := re.search(r"fields in line (\d+)", str(error)):
                raise RowFault(int(long[1]) - 2, _LONG_ROW) from None
            raise RowFault(0, " or a later one is irregular. Look for an unclosed quote.") from None
        if not isinstance(frame.index, pd.RangeIndex):  # pandas took surplus cells for an index
            raise RowFault(0, _LONG_ROW)
        for column in self._spare:
            if (row := frame[column].first_valid_index()) is not None:
                raise RowFault(row, _LONG_ROW)
        return frame
