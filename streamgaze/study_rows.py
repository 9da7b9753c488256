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
    fit = Fit.of(gaze, rows)
    if fit is None:
        return 0.0
    if fit.stated not in ([], ["clock"], ["first"]):
        raise StreamgazeError(f"the origin is {' and '.join(fit.stated)}. {_ORIGINS}")
    if fit.neither:
        raise StreamgazeError(f"{fit.spans}, so they fit neither way. Correct them. {_ORIGINS}")
    origin = fit.first if fit.from_first else 0.0
    if fit.inferred and fit.from_first:
        gaze.warnings.append(f"{what} are taken as seconds from the first sample")
    elif fit.inferred and fit.outside(fit.first) <= _SLACK:
        gaze.warnings.append(
            f"{what} are taken on its clock, which starts at {fit.first:g} s, though they "
            f"would also fit from the first sample. {_ORIGINS}"
        )
    if (beyond := fit.latest + origin - fit.last) > _SLACK:
        gaze.warnings.append(f"a row ends {beyond:g} s after the recording, and is cut there")
    return origin


def require_origin(doubtful: "Fit", study: Sequence["Fit"]) -> None:
    """Refuse rows that fit both ways, if their study as a whole counts from first samples."""
    telling = [fit for fit in study if fit.stated or fit.inferred]
    first = sum(fit.from_first for fit in telling)
    clock = sum(not (fit.from_first or fit.doubtful) for fit in telling)
    ending = sum(fit.doubtful and fit.ends_from_first for fit in telling)
    if first > clock:
        sign = "other rows of the study count from their first sample"
    elif 2 * (first + ending) > len(telling):
        sign = "the study's rows end where their recording does if they count from its first sample"
    else:
        return
    raise StreamgazeError(
        f"{doubtful.spans}. They could be on that clock, but {sign}. {_ORIGINS} "
        "Fill it in on every row."
    )


@dataclass(frozen=True)
class Fit:
    """How the times in a recording's rows lie against its first and last sample."""

    first: float
    last: float
    earliest: float
    latest: float
    stated: list[str]
    """What the rows have in the column ``origin``."""

    @classmethod
    def of(cls, gaze: Gaze, rows: Sequence[Row]) -> "Fit | None":
        """None for rows without times."""
        edges = [edge for row in rows for edge in (row.start, row.end) if math.isfinite(edge)]
        if not edges:
            return None
        stated = sorted({row.columns.get("origin", "").lower() for row in rows} - {""})
        return cls(float(gaze.time.min()), float(gaze.time.max()), min(edges), max(edges), stated)

    def outside(self, origin: float) -> float:
        """Seconds by which the rows stick out of the recording, if they count from ``origin``."""
        before, after = self.first - origin - self.earliest, self.latest + origin - self.last
        return max(before, 0) + max(after, 0)

    @property
    def inferred(self) -> bool:
        """Whether the origin matters, and is not stated."""
        return not self.stated and abs(self.first) > _SLACK

    @property
    def from_first(self) -> bool:
        if not self.inferred:
            return self.stated == ["first"]
        on_clock, from_first = self.outside(0), self.outside(self.first)
        if on_clock <= _SLACK and (on_clock <= from_first or self.earliest > _SLACK):
            return False
        return from_first <= _SLACK or self.latest < self.first

    @property
    def neither(self) -> bool:
        """Whether the rows begin before the clock, and nothing shows that they are on it."""
        early = self.earliest < self.first - _SLACK and self.earliest <= self.last - self.first
        return self.inferred and early and not (self.from_first or self._ends_with_it(0))

    @property
    def doubtful(self) -> bool:
        """Whether the rows would be taken on the clock, though they fit the other way as well."""
        if not self.inferred or self.from_first or self.earliest >= self.last - self.first:
            return False
        flush = abs(self.earliest - self.first) <= self._near or self._ends_with_it(0)
        return not flush and self.outside(self.first) <= self.outside(0) + abs(self.first) / 2

    @property
    def ends_from_first(self) -> bool:
        """Whether the rows end with the recording if they count from its first sample."""
        return self._ends_with_it(self.first)

    @property
    def spans(self) -> str:
        return (
            f"its rows run from {self.earliest:g} s to {self.latest:g} s, and its clock from "
            f"{self.first:g} s to {self.last:g} s"
        )

    @property
    def _near(self) -> float:
        """Seconds that are too few, beside those between the two origins, to be chance."""
        return min(_SLACK, abs(self.first) / 20)

    def _ends_with_it(self, origin: float) -> bool:
        return abs(self.latest + origin - self.last) <= self._near
