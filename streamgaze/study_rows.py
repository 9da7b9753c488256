"""A row of a study, and the clock that its times are on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from streamgaze import formats
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Gaze

_STUDY_COLUMNS = ("path", "participant", "label", "task", "start", "end")
_SLACK = 1.0
"""Seconds by which a row may stick out of its recording and still fit."""
_ORIGINS = (
    "A column named origin says what start and end count from: clock for the recording's own, "
    "first for its first sample."
)


@dataclass(frozen=True)
class Row:
    """A row of a study. A recording that is given alone has one, which spans all of it."""

    path: str
    participant: str
    label: str = ""
    task: str = ""
    start: float = -math.inf
    end: float = math.inf
    columns: Mapping[str, str] = field(default_factory=dict)
    """The study's own columns, by their names in lower case."""

    @property
    def is_whole(self) -> bool:
        return math.isinf(self.start) and math.isinf(self.end)


def parse_row(cells: dict[str, str]) -> Row:
    for name in ("path", "participant"):
        if not cells[name]:
            raise StreamgazeError(f"the {name} is empty. Fill it in on every row.")
    start, end = seconds_in(cells, "start", -math.inf), seconds_in(cells, "end", math.inf)
    if start >= end:
        raise StreamgazeError(f"the end ({end:g}) must come after the start ({start:g}).")
    label, task = cells.get("label", ""), cells.get("task", "")
    own = {name: cell for name, cell in cells.items() if name not in _STUDY_COLUMNS}
    return Row(cells["path"], cells["participant"], label, task, start, end, own)


def seconds_in(cells: Mapping[str, str], name: str, default: float) -> float:
    """The seconds in a study's cell, or ``default`` where it is empty."""
    if not cells.get(name):
        return default
    try:
        seconds = formats.parse_number(cells[name])
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise StreamgazeError(f"the {name} is {cells[name]!r}. Give it as a number of seconds.")
    return seconds


def origin_of(gaze: Gaze, rows: Sequence[Row], what: str = "start and end") -> float:
    """The time that starts and ends count from: 0 on the recording's clock, or its first sample.

    It is the clock, unless the ``origin`` column says otherwise or the rows fit only the other.
    """
    first, last = float(gaze.time.min()), float(gaze.time.max())
    edges = [edge for row in rows for edge in (row.start, row.end) if math.isfinite(edge)]
    if not edges:
        return 0.0
    stated = {row.columns.get("origin", "").lower() for row in rows} - {""}
    if len(stated) > 1 or stated - {"clock", "first"}:
        raise StreamgazeError(f"the origin is {' and '.join(sorted(stated))}. {_ORIGINS}")
    # Seconds by which the rows stick out of the recording, counted in each way.
    on_clock, from_first = (
        max(first - origin - min(edges), 0) + max(max(edges) + origin - last, 0)
        for origin in (0, first)
    )
    if stated or abs(first) <= _SLACK:
        origin = first if "first" in stated else 0.0
    elif on_clock <= min(_SLACK, from_first) or (on_clock <= _SLACK and min(edges) > _SLACK):
        origin = 0.0
        if from_first <= _SLACK:
            gaze.warnings.append(
                f"{what} are taken on its clock, which starts at {first:g} s, though they "
                f"would also fit from the first sample. {_ORIGINS}"
            )
    elif from_first <= _SLACK or max(edges) < first:
        origin = first
        gaze.warnings.append(f"{what} are taken as seconds from the first sample")
    elif min(edges) > last - first:
        origin = 0.0
    else:
        raise StreamgazeError(
            f"its rows run from {min(edges):g} s to {max(edges):g} s, and its clock from "
            f"{first:g} s to {last:g} s, so they fit neither way. Correct them. {_ORIGINS}"
        )
    if (beyond := max(edges) + origin - last) > _SLACK:
        gaze.warnings.append(f"a row ends {beyond:g} s after the recording, and is cut there")
    return origin
