"""A study: a table of recordings and people, read into labelled trials."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamgaze import formats
from streamgaze.devices import Layout
from streamgaze.errors import StreamgazeError
from streamgaze.gaze import MAX_GAP, Floats, Gaze, Tracker
from streamgaze.labels import (
    Labelling,
    Stretch,
    experiment_markers,
    rows_between,
    stretches,
)

MAX_CLASSES = 100
SAME_TRIAL = 0.1
"""Seconds. Rows of one label and task that are no further apart are not independent."""


@dataclass(frozen=True, eq=False)
class Trial:
    """Gaze of one person under one label. No window reaches outside it."""

    path: str
    participant: str
    labels: tuple[str, ...]
    task: str
    time: Floats
    samples: NDArray[np.float32]
    tracker: Tracker
    group: int = 0
    """Trials of one group are not independent, and are never split between training and test."""

    @property
    def seconds(self) -> float:
        steps = np.diff(self.time)
        return float(steps[(steps > 0) & (steps <= MAX_GAP)].sum())


@dataclass
class Study:
    trials: list[Trial]
    markers: dict[str, dict[str, object]] = field(default_factory=dict)
    """How often each marker was found, and the class that it starts."""
    warnings: list[str] = field(default_factory=list)
    conflict: str | None = None
    """Why any score from it would be misleading."""
    files: list[Path] = field(default_factory=list)

    def holds(self, path: Path) -> bool:
        """Whether ``path`` is the study's table, one of its recordings, or inside one."""
        path = path.resolve()
        return path.exists() and any(own == path or own in path.parents for own in self.files)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({label for trial in self.trials for label in trial.labels}))

    @cached_property
    def multilabel(self) -> bool:
        return any(len(trial.labels) > 1 for trial in self.trials)

    @cached_property
    def people(self) -> NDArray[np.str_]:
        """The participant of each trial."""
        return np.array([trial.participant for trial in self.trials])

    @cached_property
    def groups(self) -> NDArray[np.int64]:
        return np.array([trial.group for trial in self.trials])

    def truth(self, classes: tuple[str, ...]) -> NDArray[np.bool_]:
        """(trials, classes): which apply."""
        return np.array([[name in trial.labels for name in classes] for trial in self.trials])


class _Row(NamedTuple):
    path: str
    participant: str
    label: str
    task: str
    start: float
    end: float


def read_study(
    path: str | Path, layout: Layout | None = None, labelling: Labelling | None = None
) -> Study:
    """Read a study table and every recording that it lists, each once.

    A single recording is a study of one participant, who is named after the file.
    """
    path, labelling = Path(path), labelling or Labelling()
    study, spelling = Study([], files=[path.resolve()]), _Spelling()
    markers: Counter[str] = Counter()
    for place, rows in _rows_by_recording(path).items():
        gaze = _read(place, layout or Layout(), listed=place != path.resolve())
        study.files.append(place)
        markers.update(marker.label for marker in experiment_markers(gaze))
        try:
            trials = list(_trials(gaze, rows, labelling, spelling))
        except StreamgazeError as error:
            raise StreamgazeError(f"{rows[0].path}: {error}") from None
        study.conflict = study.conflict or _conflict(trials)
        study.trials += _grouped(trials, first=len(study.trials))
        study.warnings += [f"{rows[0].path}: {text}" for text in dict.fromkeys(gaze.warnings)]
    for name, count in markers.most_common():
        meaning = labelling.meaning(name)
        study.markers[name] = {"count": count, "class": meaning[0] if meaning else None}
    study.warnings += [
        f"no marker starts a trial by the pattern {rule.pattern!r}"
        for rule in labelling.rules
        if not any(Labelling((rule,)).meaning(name) for name in markers)
    ]
    study.warnings += filter(None, [study.conflict])
    _check_labels(study, path)
    return study


class _Spelling:
    """Names that differ in letter case alone are one name: P01 is not a stranger to p01."""

    def __init__(self) -> None:
        self._first = {("label", name): name for name in ("external", "internal")}

    def __call__(self, kind: str, name: str) -> str:
        return self._first.setdefault((kind, name.strip().casefold()), name.strip())

    def labels(self, text: str) -> tuple[str, ...]:
        return tuple(sorted({self("label", name) for name in text.split("|") if name.strip()}))


def _read(path: Path, layout: Layout, listed: bool) -> Gaze:
    try:
        return formats.read_with(path, layout)
    except StreamgazeError as error:
        hint = "" if listed else " Nor is it a study, which has the columns path and participant."
        raise StreamgazeError(f"{error}{hint}") from None


def _rows_by_recording(path: Path) -> dict[Path, list[_Row]]:
    if not formats.is_study(path):
        return {path.resolve(): [_Row(path.name, path.resolve().stem, "", "", -math.inf, math.inf)]}
    table = formats.read_table(path, expected=("path", "participant"))
    recordings = defaultdict(list)
    for number, cells in enumerate(table.to_dict("records"), 1):
        try:
            row = _parse_row(cells)
            place = path.parent / row.path.replace("\\", "/")
            if not place.exists():
                raise StreamgazeError(f"there is no {place}. Paths are relative to the study file.")
        except StreamgazeError as error:
            raise StreamgazeError(f"{path}, data row {number}: {error}") from None
        recordings[place.resolve()].append(row)
    if not recordings:
        raise StreamgazeError(f"{path} lists no recordings. Add a row for each.")
    return recordings


def _parse_row(cells: dict[str, str]) -> _Row:
    for name in ("path", "participant"):
        if not cells[name]:
            raise StreamgazeError(f"the {name} is empty. Fill it in on every row.")
    start, end = _seconds(cells, "start", -math.inf), _seconds(cells, "end", math.inf)
    if start >= end:
        raise StreamgazeError(f"the end ({end:g}) must come after the start ({start:g}).")
    label, task = cells.get("label", ""), cells.get("task", "")
    return _Row(cells["path"], cells["participant"], label, task, start, end)


def _seconds(cells: dict[str, str], name: str, default: float) -> float:
    if not cells.get(name):
        return default
    try:
        seconds = formats.parse_number(cells[name])
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise StreamgazeError(f"the {name} is {cells[name]!r}. Give it as a number of seconds.")
    return seconds


def _trials(
    gaze: Gaze, rows: list[_Row], labelling: Labelling, spelling: _Spelling
) -> Iterator[Trial]:
    found = [] if all(row.label for row in rows) else stretches(gaze, labelling)
    origin = _origin(gaze, rows)
    for row in rows:
        within = rows_between(gaze.time, origin + row.start, origin + row.end)
        if within is None:
            raise StreamgazeError(
                f"no samples from {row.start:g} s to {row.end:g} s; it runs from "
                f"{gaze.time.min():g} s to {gaze.time.max():g} s. Correct start and end."
            )
        parts = [Stretch(within, row.label)] if row.label else list(_clipped(found, within))
        if not parts:
            gaze.warnings.append(
                "a row has no label in the study or the recording, and is left out"
            )
        for part in parts:
            if labels := spelling.labels(part.label):
                yield Trial(
                    row.path,
                    spelling("person", row.participant),
                    labels,
                    spelling("task", row.task or part.task),
                    gaze.time[part.rows].copy(),
                    gaze.samples[part.rows].astype(np.float32),
                    gaze.tracker,
                )


def _origin(gaze: Gaze, rows: list[_Row]) -> float:
    """Starts and ends are on the recording's clock, unless they only fit from its first sample."""
    first = float(gaze.time.min())
    edges = [edge for row in rows for edge in (row.start, row.end) if math.isfinite(edge)]
    latest = max(edges, default=math.inf)
    if latest < first - 1 or (
        any(row.end <= first for row in rows) and latest <= gaze.duration + 1
    ):
        gaze.warnings.append("start and end are taken as seconds from the first sample")
        return first
    return 0.0


def _clipped(found: Iterable[Stretch], within: slice) -> Iterator[Stretch]:
    for stretch in found:
        rows = slice(max(stretch.rows.start, within.start), min(stretch.rows.stop, within.stop))
        if rows.start < rows.stop:
            yield stretch._replace(rows=rows)


def _conflict(trials: list[Trial]) -> str | None:
    """Whether the same samples of one recording are listed for two people, or with two labels."""
    latest: Trial | None = None
    for trial in sorted(trials, key=lambda trial: trial.time[0]):
        if latest and np.array_equal(
            trial.samples[:1], latest.samples[latest.time == trial.time[0]], equal_nan=True
        ):
            where = f"{trial.path} is listed twice at {trial.time[0]:g} s"
            if trial.participant != latest.participant:
                return f"{where}, for {latest.participant} and for {trial.participant}."
            if trial.labels != latest.labels:
                return f"{where}, with different labels. Join labels that apply together with |."
        if latest is None or trial.time[-1] > latest.time[-1]:
            latest = trial
    return None


def _grouped(trials: list[Trial], first: int) -> list[Trial]:
    """Group one recording's trials.

    A recording with one label is one group, or its calibration and light would give that away.
    """
    trials = sorted(trials, key=lambda trial: (trial.participant, trial.time[0]))
    uniform = len({trial.labels for trial in trials}) == 1
    grouped: list[Trial] = []
    reach = -math.inf
    for index, trial in enumerate(trials):
        last = grouped[-1] if grouped else None
        gap = trial.time[0] - reach
        joined = (
            last is not None
            and last.participant == trial.participant
            and (
                uniform
                or gap <= 0
                or (gap <= SAME_TRIAL and (last.labels, last.task) == (trial.labels, trial.task))
            )
        )
        grouped.append(replace(trial, group=last.group if last and joined else first + index))
        reach = max(reach, trial.time[-1]) if joined else trial.time[-1]
    return grouped


def _check_labels(study: Study, path: Path) -> None:
    if not study.trials:
        names = ", ".join(list(study.markers)[:12])
        raise StreamgazeError(
            f"Nothing in {path} has a label. Add a label column, or map markers to classes with "
            f"--marker PATTERN=CLASS. Markers found: {names or 'none'}."
        )
    if len(study.classes) > MAX_CLASSES:
        raise StreamgazeError(
            f"{path} has {len(study.classes)} different labels, and the limit is {MAX_CLASSES}. "
            "A label names a class, not a trial."
        )
