"""Dates and times of day in a table's cells, as seconds."""

import re
from typing import TYPE_CHECKING

import numpy as np

from streamgaze.gaze import Floats

if TYPE_CHECKING:
    import pandas as pd

_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)?")
_COMPACT = re.compile(
    r"(?P<day>20[0-3]\d[01]\d[0-3]\d)[-_T ]?(?P<hour>[0-2]\d)(?P<minute>[0-5]\d)"
    r"(?P<second>[0-5]\d)[-_.,]?(?P<fraction>\d*)Z?"
)
_CLOCK = re.compile(
    r"(?:(?:(?P<day>\d{4}[-/._]\d\d[-/._]\d\d)|\d\d?[-/.]\d\d?[-/.]\d{2,4}),?[T _-]+|(?=\d+:))"
    r"(?:(?P<hour>\d\d?)[-:_])?(?P<minute>\d\d?)[-:_](?P<second>\d\d?)"
    r"(?:[.,](?P<fraction>\d+)|[-:_](?P<milli>\d{1,3}))? ?(?P<half>[AaPp][Mm])?"
    r"(?:Z|[-+]\d\d:?\d\d)?"
)
_DAY = 86_400


def is_date(cell: str) -> bool:
    return any(form.fullmatch(cell.strip()) for form in (_ISO, _COMPACT, _CLOCK))


def seconds(column: "pd.Series") -> Floats:
    """Unix time where the year comes first; else seconds since midnight. NaN for other text.

    A date such as 01/02/2024 is passed over, since its day and month cannot be told apart.
    """
    import pandas as pd

    cells = column.astype("string").str.strip()
    first = next(filter(is_date, cells.dropna()), "")
    if _ISO.fullmatch(first):
        return _unix(pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce"))
    form = _COMPACT if _COMPACT.fullmatch(first) else _CLOCK
    parts = cells.str.extract(f"^{form.pattern}$")

    def number(texts: "pd.Series") -> Floats:
        return pd.to_numeric(texts).to_numpy(float, na_value=np.nan)

    hour = np.nan_to_num(number(parts["hour"]))
    total = 60 * number(parts["minute"]) + number(parts["second"])
    total += np.nan_to_num(number("0." + parts["fraction"]))
    if form is _CLOCK:
        total += np.nan_to_num(number(parts["milli"])) / 1e3
        half = parts["half"].str.lower().fillna("").to_numpy(object)
        hour = np.where(half == "", hour, hour % 12 + 12 * (half == "pm"))
    day = parts["day"].str.replace(r"\D", "", regex=True)
    midnight = _unix(pd.to_datetime(day, format="%Y%m%d", utc=True, errors="coerce"))
    return np.nan_to_num(midnight) + 3600 * hour + total


def _unix(dates: "pd.Series") -> Floats:
    import pandas as pd

    return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)


def pass_midnight(time: Floats) -> None:
    """Let times of day count on, in place."""
    dated = np.flatnonzero(np.isfinite(time))
    time[dated[1:]] += _DAY * np.cumsum(np.diff(time[dated]) < -0.9 * _DAY)
