"""Small tables of text, such as studies, read whole."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from streamgaze.devices.channels import listing, plain
from streamgaze.errors import StreamgazeError
from streamgaze.formats.pieces import open_bytes
from streamgaze.formats.sheet import NOT_UTF8, Sheet, head

if TYPE_CHECKING:
    import pandas as pd

MAX_TABLE_BYTES = 100 * 10**6


def read_table(path: str | Path, expected: Sequence[str]) -> "pd.DataFrame":
    """A small table, such as a study, that has the ``expected`` columns.

    Cells are stripped strings, headers are in lower case, empty rows are left out, and the index
    is the line number.
    """
    import pandas as pd

    path = Path(path)
    try:
        with open_bytes(path) as file:
            text = io.TextIOWrapper(file, "utf-8-sig").read(MAX_TABLE_BYTES + 1)
    except UnicodeDecodeError:
        raise StreamgazeError(f"{path} {NOT_UTF8}") from None
    if len(text) > MAX_TABLE_BYTES:
        raise StreamgazeError(f"{path} is over the {MAX_TABLE_BYTES // 10**6} MB limit for a list.")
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
