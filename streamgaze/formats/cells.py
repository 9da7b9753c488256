"""The cells of a table as people and trackers write them."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from streamgaze.gaze import Floats

if TYPE_CHECKING:
    import pandas as pd

MISSING = ("", ".", "-", "?", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "missing")
TUPLE_BYTES = 128
"""Such cells are read as bytes of a fixed width, which is three times as fast as strings."""
WINDOWS_NAN = ("-1.#IND0", "-nan(ind)", "1.#INF", "-1.#INF")
_NOT_FINITE = re.compile(r"[-+]?(1[.,]#(inf|ind|qnan|snan|j|io)0*|nan\(\w*\)|∞)")
_FLAG_WORDS = {
    **dict.fromkeys(
        ("true", "wahr", "vrai", "yes", "valid", "tracked", "ok", "good", "blink"), True
    ),
    **dict.fromkeys(("false", "falsch", "faux", "no", "invalid", "bad"), False),
    **dict.fromkeys(("fixation", "saccade", "visual intake", "separator"), False),
}
"""The last are BeGaze's categories, which serve as a flag for blinks."""
_TUPLE = re.compile(r"[(\[]\s*(-?[\d.]|nan)[^()\[\]]*[,; ][^()\[\]]+[)\]]", re.IGNORECASE)
_BARE_VECTOR = re.compile(r"(-?\d[\d.,]*(e[-+]?\d+)?(, |$)){3}", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?\d{1,3}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def read_csv(text: IO | Path, **options: Any) -> "pd.DataFrame":
    import pandas as pd

    if pd.__version__.startswith("2."):  # its default parser crashes on a very long exponent
        options["float_precision"] = "round_trip"
    return pd.read_csv(text, **options)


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
    text = re.sub(r"[\s'’]", "", cell).replace("−", "-")
    if text.lower() in MISSING or _NOT_FINITE.fullmatch(text.lower()):
        return np.nan
    if "_" in text:  # which float() would pass over
        raise ValueError(f"{cell!r} is not a number")
    if text.startswith("(") != text.endswith(")"):  # the end of a vector that commas have split
        text = text.strip("()")
    marks = re.findall("[.,]", text)
    if len(marks) > 1 and (grouped := _GROUPED.fullmatch(text)):
        text = text.replace(grouped[1], "")
    elif marks and decimal not in (None, marks[0]) and _AMBIGUOUS.fullmatch(text):
        raise ValueError(f"{cell!r} is ambiguous")
    return float(text.replace(",", "."))


def is_number(cell: str) -> bool:
    try:
        return not np.isnan(parse_number(cell))
    except ValueError:
        return False


def is_value(cell: str) -> bool:
    """Whether this is a number, or stands for a missing one."""
    return (
        is_number(cell)
        or cell.strip().lower() in MISSING
        or bool(_NOT_FINITE.fullmatch(cell.lower()))
    )


def is_tuple(cell: str) -> bool:
    """Whether this is several numbers in brackets, such as ``(0.5, 0.2)``, or three without."""
    return bool(_TUPLE.fullmatch(cell.strip()) or _BARE_VECTOR.fullmatch(cell.strip()))


def join_vectors(text: bytes) -> bytes:
    """Comma-separated rows with semicolons in place of the commas within round brackets."""
    return re.sub(rb"\([^()\r\n]*\)", lambda found: found[0].replace(b",", b";"), text)


def fixed_bytes(column: "pd.Series", width: int) -> Any:
    """(n, width) characters, padded with zeros."""
    return np.require(column, f"S{width}", ["C", "W"]).view(np.uint8).reshape(-1, width)


def tuples(lines: Any) -> "pd.DataFrame":
    """The three parts of cells such as ``(0.5, 0.2)``, as columns. It changes ``lines``."""
    texts = (line.tobytes().rstrip(b"\0").decode(errors="replace") for line in lines)
    first = next(filter(is_tuple, texts), ",")
    lines[:, -1] = 0x1E  # which ends the row, as a line break within a cell must not
    text = b"x,y,z\x1e" + lines.tobytes()
    if re.search(r"\d,\d", first) and re.search(", |;", first):  # decimal commas
        text = re.sub(rb"(?<=\d),(?=\d)", b".", text)
    if not re.search("[,;]", first):
        text = re.sub(rb"(?<=[\w.]) +(?=[-\w.])", b",", text)
    text = text.translate(bytes.maketrans(b";\x1e", b",\n"), b'()[] "\0\r\n')
    options = {"usecols": range(3), "index_col": False, "skip_blank_lines": False}
    return read_csv(io.BytesIO(text), low_memory=False, encoding_errors="replace", **options)


def has_thousands(columns: Sequence[Floats]) -> bool:
    """Whether whole numbers in the hundreds neighbour what must be thousands, read as 1.021."""
    if not any((v >= 100).any() for v in columns):
        return False
    if not any(((v > 1) & (v < 10)).any() for v in columns):
        return False
    sizes = np.abs(np.column_stack(columns).ravel())
    sizes = sizes[sizes > 0]
    whole = sizes == sizes.round()
    hundreds, broken = whole & (sizes >= 100) & (sizes < 1000), sizes[~whole][:200]
    return bool(
        len(broken)
        and ((broken > 1) & (broken < 10) & (np.abs(broken - broken.round(3)) < 1e-9)).all()
        and ((hundreds[1:] & (sizes[:-1] < 10)) | (hundreds[:-1] & (sizes[1:] < 10))).any()
        and len(np.unique(sizes[hundreds])) >= 3
    )


def floats(
    column: "pd.Series", decimal: str | None, truth: tuple[float, float] | None = None
) -> tuple[Floats, Any]:
    """A column's values, and the rows that hold something else.

    A flag may be in words; ``truth`` then gives the values for true and for false.
    """
    import pandas as pd

    if column.dtype.kind in "fiu":
        return column.to_numpy(float), np.empty(0, int)
    if column.dtype.kind == "b" and truth:
        return np.where(column.to_numpy(), *map(float, truth)), np.empty(0, int)
    if column.dtype == "category":
        codes, distinct = column.array.codes, column.array.categories
    else:
        codes, distinct = pd.factorize(column)
    values, faulty = np.full(len(distinct) + 1, np.nan), np.zeros(len(distinct) + 1, bool)
    for number, cell in enumerate(map(str, distinct.tolist())):
        if truth and (word := _FLAG_WORDS.get(cell.strip().lower())) is not None:
            values[number] = truth[not word]
            continue
        simple = decimal != "," and cell.removeprefix("-").replace(".", "", 1).isdecimal()
        try:
            values[number] = float(cell) if simple else parse_number(cell, decimal)
        except ValueError:
            faulty[number] = True
    return values.take(codes), np.flatnonzero(faulty.take(codes) if faulty.any() else [])


@dataclass(frozen=True)
class Coded:
    """A column of texts that repeat: the different ones, and each row's number among them."""

    categories: Any
    codes: Any

    @classmethod
    def of(cls, column: "pd.Series") -> "Coded":
        """From a column of categories: stripped, and with empty text for missing cells."""
        texts = [*(str(text).strip() for text in column.array.categories.tolist()), ""]
        numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        codes = column.array.codes
        if len(numbers) < len(texts) or (codes < 0).any():
            codes = np.array([numbers[text] for text in texts], codes.dtype).take(codes)
        return cls(np.array(list(numbers), object), codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> "Coded":
        return Coded(self.categories, self.codes[rows])

    def among(self, *texts: str) -> Any:
        """Which rows hold one of these texts."""
        found = np.zeros(len(self), bool)
        for code in np.flatnonzero(np.isin(self.categories, texts)).tolist():
            found |= self.codes == code
        return found

    def starts(self) -> Any:
        """The rows at which a text begins."""
        return np.flatnonzero(np.append(len(self) > 0, self.codes[1:] != self.codes[:-1]))

    def texts(self) -> Any:
        """An array of objects, which share their strings."""
        return self.categories.take(self.codes)
