"""Plain tables on the way out."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from streamgaze.devices.survey import Survey
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import CHANNELS, Gaze

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"'*(?![-+]?[\d.]+$)\s*[=+\-@]|'*[\t\r]")


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will show, and not run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def escaped(table: "pd.DataFrame", *first: Callable[[str], str]) -> "pd.DataFrame":
    """With text that a spreadsheet will not run as a formula, after ``first`` was applied to it."""

    def escape(cell: Any) -> Any:
        for change in (*first, spreadsheet_text) if isinstance(cell, str) else ():
            cell = change(cell)
        return cell

    safe = table.rename(columns=escape)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(escape)
    return safe


def write_csv(table: "pd.DataFrame", file: TextIO) -> None:
    """A table of results, in which text stays text."""
    escaped(table).to_csv(file, index=False, lineterminator="\n")


def unescaped(cell: str) -> str:
    """The text that ``spreadsheet_text`` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_table(gaze: Gaze, path: str | Path, *, force: bool = False) -> None:
    """Write gaze as a plain table, with its labels if it has any.

    Headers end in ``_deg`` where the values alone would not show that they are degrees.

    Args:
        gaze: Its times, samples and labels are written. A table holds no markers.
        path: The ``.csv`` file.
        force: Replace that file if it exists.
    """
    if Path(path).is_file() and not force:
        raise StreamgazeError(f"{path} exists. Use another name, or pass --force to replace it.")

    import pandas as pd

    survey = Survey()
    survey.add(
        *np.where(np.isnan(gaze.samples[:, :1]), gaze.samples[:, 3:5], gaze.samples[:, :2]).T
    )
    unit = "" if not survey.count or survey.unit() == "deg" else "_deg"
    names = [name if name.endswith("pupil") else name + unit for name in CHANNELS]
    table = pd.DataFrame(gaze.samples, columns=names)
    table.insert(0, "time", gaze.time)
    if gaze.labels is not None:
        table["label"] = pd.Categorical(gaze.labels).rename_categories(spreadsheet_text)
    table.to_csv(path, index=False, encoding="utf-8", lineterminator="\n")
