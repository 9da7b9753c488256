"""The cells of a table as people and trackers write them."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from streamgaze.gaze import Floats

if TYPE_CHECKING:
    import pandas as pd

MISSING = ("", ".", "-", "?", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "missing")
TUPLE_TYPE = "S128"
"""Bytes of a fixed width, which pandas reads three times as fast as strings."""
WINDOWS_NAN = ("-1.#IND0", "-nan(ind)")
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


def tuples(column: "pd.Series") -> "pd.DataFrame":
    """The three parts of cells such as ``(0.5, 0.2)``, as columns."""
    cells = np.array(column, TUPLE_TYPE)
    first = next(filter(is_tuple, (cell.decode(errors="replace") for cell in cells)), ",")
    lines = cells.view(np.uint8).reshape(len(cells), cells.itemsize)
    width = next((n for n in range(16, cells.itemsize, 8) if not lines[:, n].any()), -1)
    lines[:, width] = ord("\n")
    text = b"x,y,z\n" + lines[:, : width + 1 or None].tobytes()
    if re.search(r"\d,\d", first) and re.search(", |;", first):  # decimal commas
        text = re.sub(rb"(?<=\d),(?=\d)", b".", text)
    if not re.search("[,;]", first):
        text = re.sub(rb"(?<=[\w.]) +(?=[-\w.])", b",", text)
    text = text.translate(bytes.maketrans(b";", b","), b'()[] "\0')
    options = {"usecols": range(3), "index_col": False, "skip_blank_lines": False}
    return read_csv(io.BytesIO(text), low_memory=False, encoding_errors="replace", **options)


def has_thousands(columns: Sequence[Floats]) -> bool:
    """Whether whole numbers in the hundreds neighbour what must be thousands, read as 1.021."""
    highest = [np.fmax.reduce(values, initial=0) for values in columns]
    if max(highest) < 100 or not any(((v > 1) & (v < 10)).any() for v in columns):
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
    codes, distinct = pd.factorize(column)
    values, faulty = np.full(len(distinct) + 1, np.nan), np.zeros(len(distinct) + 1, bool)
    for number, cell in enumerate(map(str, distinct.to_numpy(object))):
        if truth and (word := _FLAG_WORDS.get(cell.strip().lower())) is not None:
            values[number] = truth[not word]
            continue
        simple = decimal != "," and cell.removeprefix("-").replace(".", "", 1).isdecimal()
        try:
            values[number] = float(cell) if simple else parse_number(cell, decimal)
        except ValueError:
            faulty[number] = True
    return values[codes], np.flatnonzero(faulty[codes])


def strings(column: "pd.Series") -> Any:
    """A column as an array of objects. Categories come stripped, and share their strings."""
    if column.dtype != "category":
        return column.to_numpy(object)
    texts = [str(text).strip() for text in column.array.categories.to_numpy(object)]
    return np.array([*texts, ""], object)[column.array.codes]


def codes(column: "pd.Series") -> "pd.Categorical":
    """A column of categories, stripped, with empty text for missing cells."""
    import pandas as pd

    texts = [str(text).strip() for text in column.array.categories.to_numpy(object)]
    renumbered, distinct = pd.factorize(np.array([*texts, ""], object))
    return pd.Categorical.from_codes(
        renumbered[column.array.codes], pd.Index(distinct, object), validate=False
    )
