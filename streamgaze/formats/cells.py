"""The cells of a table as people and trackers write them."""

import csv
import re
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from streamgaze.gaze import Floats

if TYPE_CHECKING:
    import pandas as pd

MISSING = ("", ".", "-", "?", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "missing")
_GROUPED = re.compile(r"[-+]?\d{1,3}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def read_csv(text: IO, **options: Any) -> "pd.DataFrame":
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
    if text.lower() in MISSING:
        return np.nan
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


def floats(column: "pd.Series", decimal: str | None) -> tuple[Floats, Any]:
    """A column's values, and the rows that hold something other than a number."""
    import pandas as pd

    if column.dtype.kind in "fiu":
        return column.to_numpy(float), np.empty(0, int)
    codes, distinct = pd.factorize(column)
    values, faulty = np.full(len(distinct) + 1, np.nan), np.zeros(len(distinct) + 1, bool)
    for number, cell in enumerate(map(str, distinct.to_numpy(object))):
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
