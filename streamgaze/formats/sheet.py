"""Delimited text as people and trackers save it: any separator, decimal mark, title or gaps."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from streamgaze.devices.channels import listing, plain
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats

if TYPE_CHECKING:
    import pandas as pd

HEAD_CHARACTERS = 2**18
HEAD_LINES = 200
"""The header has to lie this near the start."""
MAX_TABLE_BYTES = 100 * 10**6
"""For tables read whole, such as studies."""
SEPARATORS = ("\t", ";", ",", "|", " ")
MISSING = ("", ".", "-", "?", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "missing")
NOT_UTF8 = "is not UTF-8 text. Save it as 'CSV UTF-8'."

_CELLS_A_BLOCK = 2_000_000
_MISSING_AS_TYPED = [*MISSING, *map(str.upper, MISSING), "NaN", "None"]

Block = dict[Any, Any]


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")


def head(path: Path) -> list[str]:
    """The first lines of a file."""
    with open_text(path) as file:
        return file.read(HEAD_CHARACTERS).split("\n", HEAD_LINES)[:HEAD_LINES]


def split(line: str, separator: str) -> list[str]:
    try:
        text = line.strip() if separator == " " else line
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def parse_number(cell: str, decimal: str | None = None) -> float:
    """A number as typed anywhere; NaN for an empty cell. ``decimal`` is the file's mark, if known.

    Raises ValueError for text, and for 1,234 in a file whose other numbers have a decimal point.
    """
    if decimal != "," and cell.replace(".", "", 1).isdecimal():
        return float(cell)
    text = re.sub(r"[\s'’]", "", cell).replace("−", "-")
    if text.lower() in MISSING:
        return np.nan
    marks = re.findall("[.,]", text)
    if len(set(marks)) == 2 or len(marks) > 1:
        grouped = re.fullmatch(r"[-+]?\d{1,3}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?", text)
        text = text.replace(grouped[1], "") if grouped else text
    elif (
        marks
        and decimal not in (None, marks[0])
        and re.fullmatch(r"[-+]?[1-9]\d{0,2}\D\d{3}", text)
    ):
        raise ValueError(f"{cell!r} is ambiguous")
    return float(text.replace(",", "."))


def is_number(cell: str) -> bool:
    try:
        return not np.isnan(parse_number(cell))
    except ValueError:
        return False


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

    def read(self, numbers: Mapping[Any, int], texts: Mapping[Any, int] = {}, **how: bool) -> Block:
        """Whole columns by key: floats for ``numbers``, and objects for ``texts``."""
        blocks = list(self.blocks(numbers, texts, **how))
        if len(blocks) == 1:
            return blocks[0]
        return {key: np.concatenate([[], *(b[key] for b in blocks)]) for key in [*numbers, *texts]}

    def blocks(
        self,
        numbers: Mapping[Any, int],
        texts: Mapping[Any, int] = {},
        *,
        strict: bool = False,
        lenient: bool = False,
    ) -> Iterator[Block]:
        """The columns, some rows at a time. Rows with no number, such as comments, are left out.

        ``strict`` refuses rows that are longer than the header; ``lenient`` takes text as missing.
        """
        decimal = self._decimal(list(numbers.values()))
        for frame in self._frames(list(numbers.values()), list(texts.values()), decimal, strict):
            block, faults = {}, {}
            for key, column in numbers.items():
                block[key], faults[column] = _floats(frame[column], decimal)
            data = np.zeros(len(frame), bool)
            for values in block.values():
                data |= ~np.isnan(values)
                if data.all():
                    break
            if not lenient:
                self._refuse_text(frame, {c: rows[data[rows]] for c, rows in faults.items()})
            block |= {key: _strings(frame[column]) for key, column in texts.items()}
            yield block if data.all() else {key: values[data] for key, values in block.items()}

    def _decimal(self, columns: list[int]) -> str | None:
        rows = (split(line, self.separator) for line in self.lines[self.top + 1 :][:40])
        cells = " ".join(row[column] for row in rows for column in columns if column < len(row))
        points, commas = (len(re.findall(rf"\d[{mark}]\d+(?![\d.,])", cells)) for mark in ".,")
        return "," if commas > points else "." if points else None

    def _frames(
        self, numbers: list[int], texts: list[int], decimal: str | None, strict: bool
    ) -> Iterator["pd.DataFrame"]:
        """Rows indexed from the line after the header, less a last one that was cut off."""
        import pandas as pd

        width = len(self.names)
        rows = self.lines[self.top + 1 :][:5]
        spare = max([width, *(len(split(line, self.separator)) for line in rows)]) + 1
        wanted = sorted({*numbers, *texts})
        shape = (
            {"header": None, "names": range(spare), "skiprows": self.top + 1}
            if strict
            else {"header": 0, "usecols": wanted, "skiprows": self.top}
        )
        with self.path.open("rb") as file:
            frames = pd.read_csv(
                file,
                sep=r"\s+" if self.separator == " " else self.separator,
                decimal=decimal or ".",
                encoding_errors="replace",
                dtype=dict.fromkeys(texts, "category"),
                keep_default_na=False,
                na_values=dict.fromkeys({*numbers, *range(width, spare)}, _MISSING_AS_TYPED),
                skipinitialspace=True,
                skip_blank_lines=False,
                index_col=None if strict else False,
                low_memory=False,
                chunksize=_CELLS_A_BLOCK // width + 1,
                **shape,
            )
            held = None
            for frame in frames:
                if strict:
                    self._refuse_long_rows(frame, width)
                else:
                    frame.columns = wanted
                if held is not None:
                    yield held
                held = frame
        if held is not None:
            yield held[:-1] if self._cut_off() else held

    def _cut_off(self) -> bool:
        """Whether the file ends in mid-row, as when its writer was killed."""
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - 2**15))
            tail = file.read()
        *_, before, last = ["", "", *tail.decode(errors="replace").rsplit("\n", 2)]
        cells = min(len(self.names), len(split(before, self.separator)))
        return 0 < len(split(last, self.separator)) < cells

    def _refuse_long_rows(self, frame: "pd.DataFrame", width: int) -> None:
        for column in frame.columns[width:]:
            if (row := frame[column].first_valid_index()) is not None:
                raise StreamgazeError(
                    f"line {self.top + 2 + row} has more cells than the header. If commas are both "
                    "the separator and the decimal mark, save the table with semicolons or tabs."
                )

    def _refuse_text(self, frame: "pd.DataFrame", faults: Mapping[int, Any]) -> None:
        for column, rows in faults.items():
            if len(rows):
                raise StreamgazeError(
                    f"line {self.top + 2 + frame.index[rows[0]]}: "
                    f"{str(frame[column].iloc[rows[0]])[:40]!r} in column {self.names[column]!r} "
                    "is not a plain number. Write it like the others, or leave the cell empty."
                )


def _floats(column: "pd.Series", decimal: str | None) -> tuple[Floats, Any]:
    """A column's values, and the rows that hold something other than a number."""
    import pandas as pd

    if column.dtype.kind in "fiu":
        return column.to_numpy(float), np.empty(0, int)
    codes, cells = pd.factorize(column)
    values, faulty = np.full(len(cells) + 1, np.nan), np.zeros(len(cells) + 1, bool)
    for number, cell in enumerate(map(str, cells.to_numpy(object))):
        try:
            values[number] = parse_number(cell, decimal)
        except ValueError:
            faulty[number] = True
    return values[codes], np.flatnonzero(faulty[codes])


def _strings(column: "pd.Series") -> Any:
    texts = [str(text).strip() for text in column.cat.categories.to_numpy(object)]
    return np.array([*texts, ""], object)[column.cat.codes.to_numpy()]


def read_table(path: str | Path, expected: Sequence[str]) -> "pd.DataFrame":
    """A small table, such as a study, that has the ``expected`` columns.

    Cells are stripped strings, headers are in lower case, empty rows are left out, and the index
    is the line number.
    """
    import pandas as pd

    path = Path(path)
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise StreamgazeError(f"{path} is over the {MAX_TABLE_BYTES // 10**6} MB limit for a list.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise StreamgazeError(f"{path} {NOT_UTF8}") from None
    sheet = Sheet.find(path, *expected)
    if sheet is None:
        first = next(Sheet.candidates(path, head(path)), None)
        has = f" It starts with {listing(first.names)}." if first else ""
        raise StreamgazeError(f"{path} needs a header with {', '.join(expected)}.{has}")
    spelling = {plain(name): name for name in expected}
    names = [spelling.get(plain(name), name.lower()) for name in sheet.names]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise StreamgazeError(f"{path} has two columns named {twice[0]!r}. Remove or rename one.")
    rows = dict(_rows(sheet, text))
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=names, dtype=str)
    return table[[name for name in names if name]]


def _rows(sheet: Sheet, text: str) -> Iterator[tuple[int, list[str]]]:
    lines = text.split("\n")[sheet.top + 1 :]
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=sheet.separator, skipinitialspace=True
    )
    width = len(sheet.names)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row] + [""] * width
            if any(cells[width:]):
                raise csv.Error("more cells than the header. Quote a cell that holds the separator")
            comment = cells[0].startswith("#") and not any(cells[1:])
            if any(cells) and not comment and cells[:width] != sheet.names:
                yield sheet.top + 1 + reader.line_num, cells[:width]
    except csv.Error as error:
        line = sheet.top + 1 + reader.line_num
        raise StreamgazeError(f"{sheet.path}, line {line}: {error}.") from None
